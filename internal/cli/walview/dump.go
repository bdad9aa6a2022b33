package walview

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"strconv"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/wal"
)

// From is where a dump starts. The zero value is the earliest event.
type From struct {
	offset uint64
	time   time.Time
}

// ParseFrom reads "earliest", an offset or an RFC 3339 time.
func ParseFrom(text string) (From, error) {
	if offset, err := strconv.ParseUint(text, 10, 64); err == nil || text == "earliest" {
		return From{offset: offset}, nil
	}
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return From{}, fmt.Errorf("%q is not earliest, an offset, or a time such as 2026-01-02T15:04:05Z", text)
	}
	return From{time: t}, nil
}

// nanoseconds is UnixNano, but for years outside its range it gives the nearest value.
func (f From) nanoseconds() int64 { return int64(f.time.Sub(time.Unix(0, 0))) }

func (f From) locate(log *wal.Log) (at wal.Mark, err error) {
	switch first := log.Status().First; {
	case !f.time.IsZero():
		return log.FindTime(f.nanoseconds())
	case f.offset <= first.Offset:
		return first, nil
	}
	at, err = log.FindOffset(f.offset)
	at.Offset = min(at.Offset, f.offset) // so that damage there is seen as a gap
	return at, err
}

// details is what the WAL knows of an event besides its fields.
type details struct {
	Writer   string    `json:"writer"`
	Epoch    uint64    `json:"epoch"`
	Sequence uint64    `json:"sequence"`
	Time     time.Time `json:"time"`
	Output   string    `json:"output,omitempty"`
}

// Dump writes a WAL's events as lines of JSON, in the order of the WAL. With detailed, each is
// wrapped in an object that also has its offset, its entry's stamp and its "@metadata".
func Dump(w io.Writer, dir string, from From, detailed bool, logger *slog.Logger) error {
	log, err := open(dir, logger)
	if err != nil {
		return err
	}
	defer log.Close()
	at, err := from.locate(log)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(w, 64<<10)
	metadata := event.PathOf("@metadata")
	gaps, err := walk(log, at, func(entry *wal.Entry, span event.Span) error {
		s := entry.Stamp
		if s.Time < from.nanoseconds() {
			return nil
		}
		stamp, err := json.Marshal(details{s.Writer, s.Epoch, s.Sequence, time.Unix(0, s.Time).UTC(), entry.Output})
		if err != nil {
			return err
		}
		for e := range event.Events(span) {
			if e.Offset() < from.offset {
				continue
			}
			line := out.AvailableBuffer()
			if detailed {
				line = fmt.Appendf(line, `{"offset":%d,%s`, e.Offset(), stamp[1:len(stamp)-1])
				if m := e.Get(metadata); m.Exists() {
					line = m.AppendJSON(append(line, `,"metadata":`...))
				}
				line = append(e.AppendJSON(append(line, `,"event":`...)), '}')
			} else {
				line = e.AppendJSON(line)
			}
			if _, err := out.Write(append(line, '\n')); err != nil {
				return err
			}
		}
		return nil
	})
	return cmp.Or(err, out.Flush(), Lost(dir, gaps))
}
