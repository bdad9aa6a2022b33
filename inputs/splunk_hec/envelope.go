package splunkhec

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/internal/transcode"
)

// fault is why an event is invalid.
type fault struct {
	status, code int
	text, cause  string
}

func (f *fault) Error() string { return f.text + ": " + f.cause }

func badFormat(cause string) *fault {
	return &fault{http.StatusBadRequest, 6, "Invalid data format", cause}
}

// envelope is what surrounds an event. Each part is JSON, or nil.
type envelope struct {
	time, event []byte
	// described has the members of the event's "splunk", in the order of describedKeys.
	described [len(describedKeys)][]byte
}

var describedKeys = [...]string{"host", "source", "sourcetype", "index", "fields"}

const (
	fieldsIndex = len(describedKeys) - 1
	// maxDefaults bounds what a URL adds to each event.
	maxDefaults = 2 << 10
)

// envelopeOf returns what the query says for all of a request's events.
func envelopeOf(query url.Values) (e envelope, err error) {
	size := 0
	quote := func(key string) []byte {
		if query.Get(key) == "" {
			return nil
		}
		quoted := event.Text(query.Get(key)).AppendJSON(nil)
		size += len(quoted)
		return quoted
	}
	e.time = quote("time")
	for i, key := range describedKeys[:fieldsIndex] {
		e.described[i] = quote(key)
	}
	if size > maxDefaults {
		return e, fmt.Errorf("the query's values are longer than %d bytes", maxDefaults)
	}
	return e, nil
}

// read takes the members of an object, in place of the defaults.
func (e *envelope) read(object []byte) error {
	if !transcode.IsObject(object) {
		return badFormat("it is not valid JSON, or is nested too deeply")
	}
	for key, value := range transcode.Members(object) {
		switch {
		case string(key) == "event":
			e.event = value
		case value[0] == 'n':
		case string(key) == "time":
			e.time = value
		default:
			for i, known := range describedKeys {
				if string(key) == known {
					e.described[i] = value
				}
			}
		}
	}
	switch fields := e.described[fieldsIndex]; {
	case fields != nil && fields[0] != '{':
		return &fault{http.StatusBadRequest, 15, "Error in handling indexed fields", "fields must be an object"}
	case e.event == nil && fields != nil: // a metric has only fields
	case e.event == nil:
		return &fault{http.StatusBadRequest, 12, "Event field is required", `the object has no "event"`}
	case string(e.event) == `""`, e.event[0] == 'n':
		return &fault{http.StatusBadRequest, 13, "Event field cannot be blank", `"event" is empty or null`}
	}
	return nil
}

// write writes the event. A raw line, unless it is nil, is its message.
func (e *envelope) write(w *transcode.Writer, line []byte) error {
	w.Open('{')
	if err := e.writeTime(w); err != nil {
		return err
	}
	switch {
	case line != nil:
		w.Key("message")
		w.String(line)
	case e.event == nil:
	case e.event[0] != '{':
		w.Key("message")
		w.Raw(e.event)
	default:
		if members := transcode.Trim(e.event[1 : len(e.event)-1]); len(members) > 0 {
			w.Next()
			w.Raw(members)
		}
	}
	opened := false
	for i, value := range e.described {
		if value == nil {
			continue
		}
		if !opened {
			w.Key(e.describedField())
			w.Open('{')
			opened = true
		}
		w.Key(describedKeys[i])
		w.Raw(value)
	}
	if opened {
		w.Byte('}')
	}
	w.Byte('}')
	return nil
}

// describedField returns the field for what the envelope says of its event. An event keeps a "splunk" of its own.
func (e *envelope) describedField() string {
	if bytes.Contains(e.event, []byte(`"splunk"`)) {
		for key := range transcode.Members(e.event) {
			if string(key) == "splunk" {
				return "splunk_envelope"
			}
		}
	}
	return "splunk"
}

// writeTime reads seconds since 1970, as a number or in a string.
func (e *envelope) writeTime(w *transcode.Writer) error {
	text := bytes.Trim(e.time, `"`)
	if len(text) == 0 {
		return nil
	}
	t, ok := event.ParseTime(event.ParseJSON(text))
	if !ok {
		return badFormat("time must be a number of seconds since 1970")
	}
	if !t.Equal(time.Unix(0, 0)) {
		w.Key("@timestamp")
		w.Time(t)
	}
	return nil
}
