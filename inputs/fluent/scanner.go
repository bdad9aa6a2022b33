package fluent

import (
	"fmt"

	"github.com/pipeline/pipeline/plugins/sdk"
)

// scanner finds where values end that arrive in pieces. It counts what is still due, so nesting costs it nothing.
type scanner struct {
	most int64 // the largest size

	start [maxHead]byte // of a head that is not whole yet
	have  int

	values, bytes int64 // still due
	size          int64 // so far
}

// idle reports whether the scanner is between values.
func (s *scanner) idle() bool { return s.size == 0 }

// head reads on in a head. If that is not whole at the end of data, ok is false.
func (s *scanner) head(data []byte) (h head, taken int, ok bool) {
	before := s.have
	have := before + copy(s.start[before:], data)
	h, size := readHead(s.start[:have])
	if size == 0 {
		s.have = have
		return h, len(data), false
	}
	s.have = 0
	return h, size - before, true
}

// scan reads on in count values, and reports whether they have ended. data is not empty.
func (s *scanner) scan(data []byte, count int64) (taken int, ended bool, err error) {
	if s.idle() {
		s.values = count
	}
	for taken < len(data) && (s.values > 0 || s.bytes > 0) {
		if s.bytes > 0 {
			n := min(s.bytes, int64(len(data)-taken))
			s.bytes -= n
			taken += int(n)
			continue
		}
		h, n, ok := s.head(data[taken:])
		taken += n
		if !ok {
			break
		}
		if h.kind == kindInvalid {
			return 0, false, errInvalid
		}
		bytes, values := h.contents()
		s.bytes = bytes
		s.values += values - 1
		if least := s.size + int64(taken) + s.bytes + s.values; least > s.most {
			return 0, false, &tooLarge{least, s.most}
		}
	}
	s.size += int64(taken)
	ended = s.values == 0 && s.bytes == 0
	if ended {
		s.size = 0
	}
	return taken, ended, nil
}

// tooLarge is the error of a value that is past a limit, or that says that it will be.
type tooLarge struct{ size, most int64 }

func (e *tooLarge) Error() string {
	return fmt.Sprintf("at least %s are sent or announced where %s are allowed", sdk.Size(e.size), sdk.Size(e.most))
}
