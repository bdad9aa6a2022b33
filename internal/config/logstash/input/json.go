package input

import (
	"bytes"
	"slices"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/lang/field"
)

const jsonFailureTag = "_jsonparsefailure"

// jsonDecoder is the codecs json and json_lines.
type jsonDecoder struct {
	target   field.Ref
	original bool
}

func (d *jsonDecoder) decode(e *event.Event, r *reading) {
	text, untagged := r.text(e)
	value := bytes.TrimSpace(text)
	switch {
	case len(value) == 0 && r.envelope != nil:
		r.deliver(e)
	case len(value) == 0:
		e.Drop()
	case !untagged:
		r.deliverFailed(e, jsonFailureTag)
	case value[0] == '{' && d.take(e, value, r):
		d.deliver(e, text, d.original, r)
	default:
		d.decodeSeveral(e, text, r)
	}
}

// take gives an event the fields of an object, in place of its own. It reports false if the text is no
// object that an event can be made of, and the event then has only its message.
func (d *jsonDecoder) take(e *event.Event, object []byte, r *reading) bool {
	if d.target.IsZero() {
		return r.become(e, object)
	}
	s := r.scratch
	s.Text = slices.Grow(s.Text[:0], len(object))
	parsed := event.ParseJSONWith(s.Text, object)
	return parsed.Kind() == event.Object && r.clear(e, object) && d.target.Set(e, parsed)
}

// deliver reports false if the event had to become a failure that holds the whole text.
func (d *jsonDecoder) deliver(e *event.Event, text []byte, original bool, r *reading) bool {
	if original {
		r.addOriginal(e, text)
	}
	// The sender's "event" may be in the way of [event][original].
	blocked := original && !e.Get(r.original).Exists() && e.Reserve(0)
	if !blocked && r.deliver(e) {
		return true
	}
	r.fail(e, text, jsonFailureTag)
	return false
}

// decodeSeveral makes a copy of the event for each object in text, and only then drops the event. So that
// is still whole if the copies find no room.
func (d *jsonDecoder) decodeSeveral(e *event.Event, text []byte, r *reading) {
	var rest []byte
	r.values, rest = splitObjects(r.values[:0], text, e.Room()/e.CloneSize())
	if len(r.values) == 0 && len(rest) > 0 {
		r.deliverFailed(e, jsonFailureTag)
		return
	}
	if len(rest) > 0 {
		r.values = append(r.values, rest)
	}
	for _, object := range r.values {
		c := e.Clone()
		goesOn := true
		if d.take(c, object, r) {
			goesOn = d.deliver(c, text, d.original && len(r.values) == 1, r)
		} else {
			r.fail(c, object, jsonFailureTag)
		}
		if !c.Reserve(0) {
			e.Reserve(e.Room() + 1) // a refusal discards the copies
			return
		}
		if !goesOn {
			break
		}
	}
	e.Drop()
}

// splitObjects appends the objects that text begins with, alone or in arrays, and returns what follows
// them. It stops early once there are more than most.
func splitObjects(objects [][]byte, text []byte, most int) (_ [][]byte, rest []byte) {
	for rest = bytes.TrimSpace(text); len(rest) > 0 && len(objects) <= most; {
		length := event.ValueLength(rest)
		switch {
		case length < 0:
			return objects, rest
		case rest[0] == '{':
			objects = append(objects, rest[:length])
		case rest[0] != '[':
			return objects, rest
		default:
			before := len(objects)
			for elements := bytes.TrimSpace(rest[1 : length-1]); len(elements) > 0 && len(objects) <= most; {
				if elements[0] != '{' {
					return objects[:before], rest
				}
				end := event.ValueLength(elements)
				objects = append(objects, elements[:end])
				elements = bytes.TrimLeft(elements[end:], ", \t\r\n")
			}
		}
		rest = bytes.TrimSpace(rest[length:])
	}
	return objects, rest
}

// become gives an event the fields of a JSON object, in place of its message. It reports false if the
// text is no object that an event can be made of, and the event then has its message again.
func (r *reading) become(e *event.Event, object []byte) bool {
	message := e.Message()
	if !e.Reserve(decodedSize(object)) {
		return false
	}
	onlyTimestamp := []event.Path{r.timestamp}
	e.Keep(onlyTimestamp)
	timestamp, metadata, ok := e.MergeJSON(object)
	if !ok || metadata.Kind() > event.Null && metadata.Kind() != event.Object {
		e.Keep(onlyTimestamp)
		e.Set(r.message, message)
		return false
	}
	r.checkTags(e)
	if timestamp.Kind() > event.Null {
		r.setTimestamp(e, timestamp)
	}
	for key, value := range metadata.Members() {
		if !e.Get(r.metadata.Child(string(key))).Exists() { // a sender cannot forge its own address
			e.SetMember(r.metadata, key, value)
		}
	}
	return true
}

// checkTags moves tags that are neither text nor a list of it to _tags.
func (r *reading) checkTags(e *event.Event) {
	tags := e.Get(r.tags)
	valid := !tags.Exists() || tags.Kind() == event.String || tags.Kind() == event.Array
	for tag := range tags.Elements() {
		valid = valid && tag.Kind() == event.String
	}
	if !valid && e.Set(event.PathOf("_tags"), event.ParseJSON(append(tags.AppendJSON([]byte("[")), ']'))) {
		e.Remove(r.tags)
		e.Tag("_tagsparsefailure")
	}
}
