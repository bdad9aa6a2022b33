package forwarding

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pipeline/pipeline/core/event"
)

const (
	writerHeader   = "Pipeline-Writer"
	epochHeader    = "Pipeline-Epoch"
	sequenceHeader = "Pipeline-Sequence"
	timeHeader     = "Pipeline-Time"
	frontierHeader = "Pipeline-Frontier"

	maxNameLength = 255
)

// CheckName says what is wrong with a writer's name.
func CheckName(name string) error {
	switch {
	case name == "":
		return errors.New("is empty")
	case len(name) > maxNameLength:
		return fmt.Errorf("is longer than %d bytes", maxNameLength)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) || name != strings.TrimSpace(name):
		return errors.New("must be UTF-8 with no control characters and no space at either end")
	}
	return nil
}

// Header returns the headers that carry a stamp.
func Header(stamp event.Stamp) http.Header {
	timeKey := timeHeader
	if stamp.Frontier {
		timeKey = frontierHeader
	}
	return http.Header{
		writerHeader:   {stamp.Writer},
		epochHeader:    {strconv.FormatUint(stamp.Epoch, 10)},
		sequenceHeader: {strconv.FormatUint(stamp.Sequence, 10)},
		timeKey:        {strconv.FormatInt(stamp.Time, 10)},
	}
}

// ParseStamp reads a request's stamp, which is zero if the sender is not a writer.
func ParseStamp(header http.Header) (stamp event.Stamp, err error) {
	names := header[writerHeader]
	for _, key := range [...]string{writerHeader, epochHeader, sequenceHeader, timeHeader, frontierHeader} {
		if count := len(header[key]); count > 1 {
			return event.Stamp{}, fmt.Errorf("%s is given %d times: send it once", key, count)
		} else if count == 1 && len(names) == 0 {
			return event.Stamp{}, fmt.Errorf("%s needs %s, the sender's name", key, writerHeader)
		}
	}
	if len(names) == 0 {
		return event.Stamp{}, nil
	}
	if err := CheckName(names[0]); err != nil {
		return event.Stamp{}, fmt.Errorf("%s %w", writerHeader, err)
	}

	number := func(key, meaning string, bits int) uint64 {
		n, fault := strconv.ParseUint(header.Get(key), 10, bits)
		switch {
		case err != nil || fault == nil:
		case len(header[key]) == 0:
			err = fmt.Errorf("%s is missing: a writer must send %s", key, meaning)
		default:
			err = fmt.Errorf("%s is %.40q, but must be %s, in decimal from 0 to 2^%d-1", key, header.Get(key), meaning, bits)
		}
		return n
	}
	stamp = event.Stamp{Writer: names[0], Frontier: len(header[frontierHeader]) > 0}
	stamp.Sequence = number(sequenceHeader, "a number that rises with each request", 64)
	if len(header[epochHeader]) > 0 {
		stamp.Epoch = number(epochHeader, "a number that changes when the sequence restarts", 64)
	}
	const nanoseconds = "a time in Unix nanoseconds"
	if !stamp.Frontier || len(header[timeHeader]) > 0 {
		stamp.Time = int64(number(timeHeader, nanoseconds, 63))
	}
	if stamp.Frontier {
		stamp.Time = int64(number(frontierHeader, nanoseconds, 63))
	}
	if err != nil {
		return event.Stamp{}, err
	}
	return stamp, nil
}
