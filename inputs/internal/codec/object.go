package codec

import (
	"slices"
	"sync"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/internal/codec/syslog"
	"github.com/pipeline/pipeline/inputs/internal/spool"
)

const (
	truncatedTag = "_truncated"
	// keptScratch is the most working space that stays on the heap.
	keptScratch = 128 << 10
	// escapeGrowth is what JSON makes of a control character.
	escapeGrowth = len(`\u0000`)
	// smallText fits in keptScratch however it is escaped.
	smallText = keptScratch / escapeGrowth
)

// scratch is working space for one event. It is shared, so that idle streams hold none.
type scratch struct {
	bytes  []byte
	syslog syslog.Parser
	slab   *accounting.Buffer
	// overdrawing is the format's lock, if the slab is an overdraft.
	overdrawing *sync.Mutex
}

var idleScratch = sync.Pool{New: func() any { return new(scratch) }}

func borrow() *scratch { return idleScratch.Get().(*scratch) }

func (s *scratch) giveBack() {
	s.slab.Free()
	if s.overdrawing != nil {
		s.overdrawing.Unlock()
		s.overdrawing = nil
	}
	s.bytes = s.bytes[:0]
	s.slab = nil
	if cap(s.bytes) > keptScratch {
		s.bytes = nil
	}
	idleScratch.Put(s)
}

// startObject returns the opening of an object that will hold text. A large one is built in the
// batch's account, since the heap would keep its garbage. If that is full, the input's decoders take
// turns to overdraw it.
func (s *scratch) startObject(f *Format, batch *event.Batch, text []byte) []byte {
	if len(text) <= smallText || batch.Buffer() == nil {
		return append(s.bytes, '{')
	}
	account, size := batch.Buffer().Account(), len(text)+escapes(text)+4*syslog.Overhead
	s.slab, _ = account.Alloc(size, accounting.Plain)
	if s.slab == nil {
		f.overdrawing.Lock()
		s.overdrawing = f.overdrawing
		s.slab, _ = account.Alloc(size, accounting.Overdraft)
	}
	return append(s.slab.Bytes()[:0], '{')
}

// escapes returns at least the bytes that JSON's escapes add to text.
func escapes(text []byte) (added int) {
	for _, c := range text {
		switch {
		case c == '"' || c == '\\' || c == '\n' || c == '\t':
			added++
		case c < ' ':
			added += escapeGrowth - 1
		}
	}
	return added
}

// conversionGrowth returns about the most bytes that conversion to UTF-8 adds to text.
func conversionGrowth(text []byte) (added int) {
	for _, c := range text {
		added += 2 * int(c>>7)
	}
	return added
}

// objectSize returns the room to wait for before held and part become a string in an object. Were
// the escapes of a large one left out, every event loop could overdraw by five times its size at once.
func (f *Format) objectSize(held *spool.Frame, part []byte) int {
	if size := held.Len() + len(part); size <= smallText {
		return size
	}
	return f.grownSize(held, part, escapes)
}

// grownSize returns the size of held and part, with what growth says will be added to them.
func (f *Format) grownSize(held *spool.Frame, part []byte, growth func([]byte) int) int {
	size, added := held.Len()+len(part), growth(part)
	if held.Len() > 0 {
		s := borrow()
		defer s.giveBack()
		const pieceSize = 4 << 10
		s.bytes = slices.Grow(s.bytes, pieceSize)[:pieceSize]
		for offset, n := 0, 1; n > 0; offset += n {
			n, _ = held.ReadAt(s.bytes, int64(offset)) // a failure is reported when the frame is used
			added += growth(s.bytes[:n])
		}
	}
	return max(size, min(size+added, f.largest))
}

// finishObject adds the tags that are not empty, and appends the object to the batch.
func (s *scratch) finishObject(batch *event.Batch, object []byte, tags ...string) {
	separator := `,"tags":[`
	for _, tag := range tags {
		if tag != "" {
			object, separator = event.Text(tag).AppendJSON(append(object, separator...)), ","
		}
	}
	if separator == "," {
		object = append(object, ']')
	}
	object = append(object, '}')
	batch.AppendJSON(object)
	if s.slab == nil {
		s.bytes = object
	}
}

func tagIf(condition bool, tag string) string {
	if condition {
		return tag
	}
	return ""
}

func (d *Decoder) appendSyslog(message []byte, faults event.Fault) {
	s := borrow()
	defer s.giveBack()
	defer s.syslog.Reset()
	s.syslog.Parse(message, time.Now(), d.format.zone)
	if !s.syslog.Recognised() {
		d.problems.Unrecognised++
	}
	s.finishObject(d.batch, s.syslog.AppendFields(s.startObject(d.format, d.batch, message)),
		tagIf(faults&event.Truncated != 0, truncatedTag), tagIf(!s.syslog.Recognised(), syslog.FailureTag))
}
