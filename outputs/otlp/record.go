package otlp

import (
	"bytes"
	"encoding/hex"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/transport/otlp"
)

// record is one event as a LogRecord.
type record struct {
	fields message
	// resource and scope are the event's fields of those names, which the record does not hold.
	resource, scope event.Value

	whole   event.Value
	time    uint64
	untimed bool            // the event's time is not the record's own
	taken   map[string]bool // the keys within the event's "attributes"
	looked  bool            // for those
}

func (r *record) read(e *event.Event) {
	*r = record{fields: r.fields[:0], whole: e.Get(event.Path{})}
	for key, v := range r.whole.Members() {
		if !r.readKnown(key, v) {
			r.addAttribute(key, v)
		}
	}
	if r.time != 0 && !r.untimed {
		r.fields.fixed64(otlp.RecordTime, r.time)
	}
}

// readKnown reports whether a field is one of the record's own, with the type that it should have.
func (r *record) readKnown(key []byte, v event.Value) (ok bool) {
	m := &r.fields
	switch string(key) {
	case "message":
		m.value(otlp.RecordBody, v, 0)
		return true
	case "@timestamp":
		r.time, ok = unixNano(v)
		return ok
	case "timestamp_source":
		r.untimed = string(v.Bytes()) == "observed" || string(v.Bytes()) == "received"
		return r.untimed
	case "observed_timestamp":
		at, ok := unixNano(v)
		if ok {
			m.fixed64(otlp.RecordObservedTime, at)
		}
		return ok
	case "severity_text":
		return m.stringField(otlp.RecordSeverityText, v)
	case "event_name":
		return m.stringField(otlp.RecordEventName, v)
	case "severity_number":
		return m.intField(otlp.RecordSeverityNumber, v, math.MinInt32, math.MaxInt32)
	case "dropped_attributes_count":
		return m.intField(otlp.RecordDroppedAttributes, v, 0, math.MaxUint32)
	case "flags":
		n, ok := v.Int()
		if !ok || n < 0 || n > math.MaxUint32 {
			return false
		}
		*m = protowire.AppendFixed32(protowire.AppendTag(*m, otlp.RecordFlags, protowire.Fixed32Type), uint32(n))
		return true
	case "trace_id":
		return m.idField(otlp.RecordTraceID, v, 16)
	case "span_id":
		return m.idField(otlp.RecordSpanID, v, 8)
	case "attributes":
		return m.attributesField(otlp.RecordAttributes, v)
	case "resource":
		r.resource = v
		return true
	case "scope":
		r.scope = v
		return true
	}
	return false
}

// addAttribute keeps keys unique, as a record must: one that "attributes" has too gets a prefix.
func (r *record) addAttribute(key []byte, v event.Value) {
	if !r.looked && bytes.Contains(r.whole.Bytes(), []byte(`"attributes"`)) {
		r.taken = keysWithin(r.whole, "attributes")
	}
	r.looked = true
	for r.taken[string(key)] {
		key = append([]byte("event."), key...)
	}
	r.fields.keyValue(otlp.RecordAttributes, key, v, 0)
}

// keysWithin returns the keys of an object's member.
func keysWithin(object event.Value, member string) map[string]bool {
	keys := map[string]bool{}
	for name, v := range object.Members() {
		if string(name) != member {
			continue
		}
		for key := range v.Members() {
			keys[string(key)] = true
		}
	}
	return keys
}

// unixNano reads a time from 1970 to 2554, which is what a record can hold.
func unixNano(v event.Value) (nanoseconds uint64, ok bool) {
	t, ok := event.ParseTime(v)
	if !ok || t.Unix() < 0 {
		return 0, false
	}
	seconds, fraction := uint64(t.Unix()), uint64(t.Nanosecond())
	if seconds > (math.MaxUint64-fraction)/1e9 {
		return 0, false
	}
	return seconds*1e9 + fraction, true
}

// The methods below write a field if the value has its type, and report whether it has.

func (m *message) stringField(field protowire.Number, v event.Value) bool {
	if v.Kind() == event.String {
		m.text(field, v.Bytes())
	}
	return v.Kind() == event.String
}

func (m *message) intField(field protowire.Number, v event.Value, least, most int64) bool {
	n, ok := v.Int()
	if !ok || n < least || n > most {
		return false
	}
	m.varint(field, uint64(n))
	return true
}

func (m *message) idField(field protowire.Number, v event.Value, size int) bool {
	var id [16]byte
	if v.Kind() != event.String || len(v.Bytes()) != 2*size {
		return false
	}
	if _, err := hex.Decode(id[:], v.Bytes()); err != nil {
		return false
	}
	m.bytes(field, id[:size])
	return true
}

func (m *message) attributesField(field protowire.Number, v event.Value) bool {
	for key, member := range v.Members() {
		m.keyValue(field, key, member, 0)
	}
	return v.Kind() == event.Object
}
