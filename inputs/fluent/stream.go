package fluent

import (
	"errors"
	"fmt"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/inputs/internal/codec"
	"github.com/pipeline/pipeline/inputs/internal/spool"
	"github.com/pipeline/pipeline/inputs/internal/transcode"
)

type limits struct {
	event   int
	message int64
}

// receiver takes what a stream decodes.
type receiver interface {
	codec.Target
	SetMetadata(members []byte)
	pinged(ping []byte) error
	// acknowledge follows a successful Room, and gives the answer that is due once the events are safe.
	acknowledge(answer []byte)
	truncated()
	// skipped follows a message of something other than logs.
	skipped()
}

// place is what a stream reads next.
type place uint8

const (
	atMessage place = iota
	atPing
	atTag
	atEntries    // what follows the tag, which tells the modes apart
	atRecord     // the time and the record of a Message
	inForward    // left counts entries
	atPacked     // from here on, left counts bytes
	inPacked     // entries
	inCompressed // entries in gzip
	inOther      // not entries
	atOptions
)

// stream decodes what one client sends, in pieces of any size. It must be closed.
type stream struct {
	to     receiver
	limits limits
	memory *accounting.Account

	place    place
	elements int64 // of the message, after the one being read
	left     int64
	tag      []byte // as it was sent
	notLogs  bool   // the message holds something other than entries
	broken   bool

	scanner    scanner
	record     transcode.Record // the value being scanned
	compressed spool.Frame

	// What is due before anything more is read, in this order.
	owesEvent bool // record is a whole entry
	bare      bool // and has no array around it
	inflater  *inflater
	answer    []byte
}

func newStream(to receiver, limits limits, store *spool.Store, memory *accounting.Account) *stream {
	record := transcode.NewRecord(store.NewFrame(), transcode.Writer{Truncate: true})
	return &stream{to: to, limits: limits, memory: memory, record: record, compressed: store.NewFrame()}
}

func (s *stream) close() {
	s.stopInflating()
	s.record.Reset()
}

// errWait ends a call of decode for want of room, or to give other pipelines a turn.
var errWait = errors.New("not done")

// decode takes the next bytes. Unless it is done it must be called again with those that it did not
// take, even if there are none. After an error it ignores everything.
func (s *stream) decode(data []byte) (taken int, done bool, err error) {
	if s.broken {
		return len(data), true, nil
	}
	err = s.catchUp()
	for err == nil && taken < len(data) {
		var n int
		n, err = s.step(data[taken:])
		taken += n
		if err == nil {
			err = s.catchUp()
		}
	}
	if err == nil || err == errWait {
		return taken, err == nil, nil
	}
	s.broken = true
	s.close()
	if large, ok := errors.AsType[*tooLarge](err); ok && large.most == s.limits.message {
		err = fmt.Errorf("%w: raise max_message_size, or have the client send smaller chunks", err)
	}
	return len(data), true, err
}

// catchUp does what is due.
func (s *stream) catchUp() error {
	if err := s.deliverOwed(); err != nil {
		return err
	}
	if s.inflater != nil {
		if err := s.inflate(); err != nil {
			return err
		}
	}
	if s.answer != nil {
		if s.to.Room(0) == nil {
			return errWait
		}
		s.to.acknowledge(s.answer)
		s.answer = nil
	}
	return nil
}

// step reads some of data, which is not empty, or moves on to another place.
func (s *stream) step(data []byte) (taken int, err error) {
	switch s.place {
	case atMessage:
		return s.readMessageHead(data)
	case atPing:
		return s.readValue(data, s.readPing)
	case atTag:
		return s.readValue(data, s.readTag)
	case atEntries:
		return s.readEntriesHead(data)
	case atOptions:
		return s.readValue(data, s.readOptions)
	case atRecord, inForward:
		taken, ended, err := s.readEntry(data, s.place == atRecord)
		if ended {
			s.left--
		}
		return taken, s.endEntriesIfDone(err)
	default:
		taken, err = s.readPacked(data[:min(int64(len(data)), s.left)])
		s.left -= int64(taken)
		return taken, s.endEntriesIfDone(err)
	}
}

// expect moves on to a place, and sets the limits of what is read there.
func (s *stream) expect(next place) {
	const longestOptions = 64 << 10
	s.place = next
	switch next {
	case atPing, atTag:
		s.scanner.most = maxTag
		s.record.Limit = maxTag
	case atOptions:
		s.record.Limit = max(s.limits.event, longestOptions) // Fluent Bit puts a record's metadata there
		s.scanner.most = int64(s.record.Limit)
	default:
		s.scanner.most = s.limits.message
		s.record.Limit = s.limits.event
	}
}

// readValue reads on in a value that is not an entry, and calls use once that is whole.
func (s *stream) readValue(data []byte, use func(value []byte) error) (int, error) {
	taken, ended, err := s.collect(data, 1)
	if !ended {
		return taken, err
	}
	defer s.record.Reset()
	return taken, use(s.record.Bytes())
}

// collect reads on in so many values, into the record.
func (s *stream) collect(data []byte, values int64) (taken int, ended bool, err error) {
	taken, ended, err = s.scanner.scan(data, values)
	if ended {
		s.record.End(data[:taken])
	} else {
		s.record.Add(data[:taken])
	}
	return taken, ended, err
}

// readEntry reads on in an entry. One that data holds whole, as nearly all are, is read only once.
func (s *stream) readEntry(data []byte, bare bool) (taken int, ended bool, err error) {
	const likelySize = 256
	s.bare = bare
	if s.scanner.idle() {
		outcome, err := s.record.Append(s.to, likelySize, func() (err error) {
			taken, err = s.writeEntry(data)
			return err
		})
		if err != errShort {
			if err := s.settle(outcome, err); err != nil {
				return 0, false, err
			}
			return taken, true, nil
		}
	}
	values := int64(1)
	if bare {
		values = 2
	}
	taken, s.owesEvent, err = s.collect(data, values)
	return taken, s.owesEvent, err
}

// writeEntry writes the entry that data starts with, and returns its size.
func (s *stream) writeEntry(data []byte) (int, error) {
	t := transcoder{reader: reader{rest: data}, w: &s.record.Writer}
	if s.bare {
		t.timeAndRecord()
	} else {
		t.entry()
	}
	return len(data) - len(t.rest), t.err
}

func (s *stream) deliverOwed() error {
	if !s.owesEvent {
		return nil
	}
	s.record.Limit = s.limits.event // the place has moved on, and its limit with it
	defer s.expect(s.place)
	outcome, err := s.record.Deliver(s.to, func(entry []byte) error {
		if _, err := s.writeEntry(entry); err != errShort { // as the start of an oversized one is
			return err
		}
		return nil
	})
	s.owesEvent = outcome == transcode.NoRoom
	return s.settle(outcome, err)
}

func (s *stream) settle(outcome transcode.Outcome, err error) error {
	switch outcome {
	case transcode.NoRoom:
		return errWait
	case transcode.Oversized:
		s.to.truncated()
	case transcode.Taken:
	}
	return err
}
