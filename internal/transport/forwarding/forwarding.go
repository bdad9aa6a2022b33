// Package forwarding is what a writer and the http input agree on: the headers that stamp a request,
// and the body that the forward output sends.
//
// That body has the type [ContentType], and is a series of entries. Integers are little-endian.
//
//	i64 time in Unix nanoseconds | u32 length | that many bytes of packed events, with their offsets
//
// An entry's sequence is one past its last offset. The receiver can therefore tell the repeats in an
// entry from its new events, however the sender cut its deliveries before and after a crash.
package forwarding

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/pipeline/pipeline/core/event"
)

const (
	// TypeFamily starts the content type of every version of the format.
	TypeFamily = "application/vnd.pipeline.entries"
	// ContentType names this version.
	ContentType = TypeFamily + ".v1"
	// HeadSize is the number of bytes before an entry's events.
	HeadSize = 12
)

// AppendHead appends all of a span's entry except its Records, which come next.
func AppendHead(dst []byte, span event.Span) []byte {
	dst = binary.LittleEndian.AppendUint64(dst, uint64(span.Time))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(span.PackedSize()))
	return span.AppendPreamble(dst)
}

// ParseHead reads the head of an entry from data, and checks it against the bytes that are left of
// the body, the head included. data has at least [HeadSize] of those, or all of them.
func ParseHead(data []byte, left int) (time int64, length int, err error) {
	if left < HeadSize {
		return 0, 0, errors.New("its header is incomplete")
	}
	time, size := int64(binary.LittleEndian.Uint64(data)), int64(binary.LittleEndian.Uint32(data[8:]))
	switch {
	case time < 0:
		return 0, 0, errors.New("its time is before 1970")
	case size > int64(left-HeadSize):
		return 0, 0, fmt.Errorf("it has %d of its %d bytes", left-HeadSize, size)
	}
	return time, int(size), nil
}

// Fill checks an entry's events, appends them to batch with their offsets, and returns the entry's
// sequence.
func Fill(batch *event.Batch, packed []byte) (sequence uint64, err error) {
	span, err := event.Unpack(packed)
	if err != nil {
		return 0, err
	}
	for e := range event.Events(span) {
		if e.Offset() < sequence || e.Offset() == math.MaxUint64 {
			return 0, errors.New("its offsets do not rise")
		}
		sequence = e.Offset() + 1
		batch.AppendNumbered(e)
	}
	if sequence == 0 {
		return 0, errors.New("it has no events")
	}
	return sequence, nil
}
