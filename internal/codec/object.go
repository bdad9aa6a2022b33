package codec

import (
	"sync"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/codec/syslog"
)

const (
	truncatedTag = "_truncated"
	// keptScratch is the most working space that stays on the heap.
	keptScratch = 128 << 10
	// escapeGrowth is what JSON makes of a control character.
	escapeGrowth = len(`\u0000`)
)

// scratch is working space for one event. It is shared, so that idle streams hold none.
type scratch struct {
	bytes  []byte
	syslog syslog.Parser
	slab   *accounting.Buffer
}

var idleScratch = sync.Pool{New: func() any { return new(scratch) }}

func borrow() *scratch { return idleScratch.Get().(*scratch) }

func (s *scratch) giveBack() {
	s.slab.Free()
	if s.bytes, s.slab = s.bytes[:0], nil; cap(s.bytes) > keptScratch {
		s.bytes = nil
	}
	idleScratch.Put(s)
}

// startObject returns the opening of an object that will hold text. A large one is built in the
// batch's account, since the heap would keep its garbage.
func (s *scratch) startObject(batch *event.Batch, text []byte) []byte {
	if len(text) <= keptScratch/escapeGrowth || batch.Buffer() == nil {
		return append(s.bytes, '{')
	}
	size := len(text) + 4*syslog.Overhead
	for _, c := range text {
		if c < ' ' || c == '"' || c == '\\' {
			size += escapeGrowth - 1
		}
	}
	s.slab, _ = batch.Buffer().Account().Alloc(size, accounting.Overdraft)
	return append(s.slab.Bytes()[:0], '{')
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
	if batch.AppendJSON(object); s.slab == nil {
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
	s.finishObject(d.batch, s.syslog.AppendFields(s.startObject(d.batch, message)),
		tagIf(faults&event.Truncated != 0, truncatedTag), tagIf(!s.syslog.Recognised(), syslog.FailureTag))
}
