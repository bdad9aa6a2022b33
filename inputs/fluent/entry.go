package fluent

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/internal/transcode"
)

// maxDepth is how many arrays and maps may be within each other in a record.
const maxDepth = 256

// Fluent Bit marks the start and the end of a group of entries with these times. Neither is an event.
const (
	groupStart = math.MaxUint32
	groupEnd   = math.MaxUint32 - 1
)

// transcoder writes an entry as JSON.
type transcoder struct {
	reader
	w *transcode.Writer
	// untidy says that a key may come twice or have a meaning, so that the event has to be parsed.
	untidy bool
}

// entry reads [time, record]. Fluent Bit sends [time, metadata] in place of the time.
func (t *transcoder) entry() {
	if h := t.next(); h.kind != kindArray || h.length != 2 {
		t.fail(errors.New("an entry is not an array of a time and a record"))
	}
	t.timeAndRecord()
}

func (t *transcoder) timeAndRecord() {
	h := t.next()
	hasMetadata := h.kind == kindArray && h.length == 2
	if hasMetadata {
		h = t.next()
	}
	occurred := t.time(h)
	metadata := t.reader
	if hasMetadata {
		t.skip(t.next())
	}
	record := t.next()
	if second := occurred.Unix(); record.kind == kindNil || second == groupStart || second == groupEnd {
		t.skip(record)
		return
	}
	if record.kind != kindMap {
		t.fail(errors.New("a record is not a map"))
		return
	}

	// Of two members with one key the later wins, so a record's own "@timestamp" does.
	t.w.Open('{')
	stamped := occurred.Unix() > 0
	if stamped {
		t.w.Literal(`"@timestamp":`)
		t.w.Time(occurred)
	}
	if hasMetadata {
		t.metadata(metadata)
	}
	t.members(record.length, 1)
	t.w.Byte('}')
	if !t.untidy {
		t.w.Vouch(stamped)
	}
}

func (t *transcoder) metadata(from reader) {
	inner := transcoder{reader: from, w: t.w}
	if h := inner.next(); h.kind == kindMap && h.length > 0 {
		t.untidy = true
		t.w.Key("@metadata")
		t.w.Literal(`{"fluent":`)
		inner.value(h, 0)
		t.w.Byte('}')
	}
	if inner.err != nil {
		t.fail(inner.err)
	}
}

// time returns the zero time if the client gives none.
func (t *transcoder) time(h head) (occurred time.Time) {
	switch h.kind {
	case kindNil:
	case kindInt, kindUint:
		occurred = time.Unix(int64(h.bits), 0)
		if h.bits >= 1e11 { // a unit smaller than the second
			occurred, _ = event.ParseTime(event.Int(int64(h.bits)))
		}
	case kindFloat:
		occurred, _ = event.ParseTime(event.Float(math.Float64frombits(h.bits)))
	case kindExtension:
		if isEventTime(h) {
			return eventTime(t.payload(h))
		}
		fallthrough
	default:
		t.fail(errors.New("a time is neither a number nor an EventTime"))
	}
	return occurred
}

func isEventTime(h head) bool { return h.bits == 0 && h.length == 8 }

func eventTime(payload []byte) time.Time {
	if len(payload) < 8 {
		return time.Time{}
	}
	return time.Unix(int64(binary.BigEndian.Uint32(payload)), int64(binary.BigEndian.Uint32(payload[4:])))
}

func (t *transcoder) members(count int64, depth int) {
	var keys transcode.Keys
	w := t.w
	for ; count > 0 && t.err == nil; count-- {
		w.Next()
		key, isShort := t.shortString()
		if isShort {
			w.String(key)
		} else {
			key = t.otherKey()
		}
		if !keys.Add(key) || depth == 1 && len(key) > 0 && key[0] == '@' {
			t.untidy = true
		}
		w.Byte(':')
		if text, isShort := t.shortString(); isShort {
			w.String(text)
		} else {
			t.value(t.next(), depth)
		}
	}
}

// otherKey writes a key that is not a short string, and returns it if it is a string at all.
func (t *transcoder) otherKey() (key []byte) {
	switch h := t.next(); h.kind {
	case kindString:
		key = t.payload(h)
		t.w.String(key)
	case kindArray, kindMap, kindExtension:
		t.fail(errors.New("a key is not a string, a number, a boolean or nil"))
	default:
		t.untidy = true
		t.w.Byte('"')
		t.value(h, 0)
		t.w.Byte('"')
	}
	return key
}

func (t *transcoder) value(h head, depth int) {
	if depth > maxDepth {
		t.fail(fmt.Errorf("a record is nested more than %d levels deep", maxDepth))
		return
	}
	switch w := t.w; h.kind {
	case kindString:
		w.String(t.payload(h))
	case kindInt:
		w.Int(int64(h.bits))
	case kindUint:
		w.Uint(h.bits)
	case kindFloat:
		w.Float(math.Float64frombits(h.bits))
	case kindBool:
		w.Literal(strconv.FormatBool(h.bits != 0))
	case kindNil:
		w.Literal("null")
	case kindMap:
		w.Open('{')
		t.members(h.length, depth+1)
		w.Byte('}')
	case kindArray:
		w.Open('[')
		for left := h.length; left > 0 && t.err == nil; left-- {
			w.Next()
			t.value(t.next(), depth+1)
		}
		w.Byte(']')
	case kindExtension:
		if isEventTime(h) {
			w.Time(eventTime(t.payload(h)))
		} else {
			w.Base64(t.payload(h))
		}
	case kindInvalid:
	}
}
