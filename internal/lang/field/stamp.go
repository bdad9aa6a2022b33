package field

import (
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
)

// Stamps holds the fields that every Logstash event has. Its zero value is not ready: use [NewStamps].
type Stamps struct{ timestamp, rejected, version event.Path }

// NewStamps returns the fields.
func NewStamps() Stamps {
	return Stamps{event.PathOf("@timestamp"), event.PathOf("_@timestamp"), event.PathOf("@version")}
}

// AddVersion sets "@version" unless the event has one.
func (s Stamps) AddVersion(e *event.Event) {
	if !e.Get(s.version).Exists() {
		e.Set(s.version, event.Text("1"))
	}
}

// Normalize rewrites a sender's "@timestamp" as Logstash prints it.
func (s Stamps) Normalize(e *event.Event) {
	const printed = "2006-01-02T15:04:05.000Z"
	v := e.Get(s.timestamp)
	if text := v.Bytes(); len(text) != len(printed) || text[10] != 'T' || text[23] != 'Z' {
		s.SetTimestamp(e, v)
	}
}

// SetTimestamp sets "@timestamp" to the time in v, or to the present if v is null. It rejects any other value.
func (s Stamps) SetTimestamp(e *event.Event, v event.Value) {
	t, ok := event.ParseTime(v)
	switch {
	case v.Kind() <= event.Null:
		s.set(e, time.Now())
	case ok && v.Kind() == event.String:
		s.set(e, t)
	default:
		s.Reject(e, v)
	}
}

// Reject puts a value that was meant for "@timestamp" in "_@timestamp", and gives the event the present
// time and a tag.
func (s Stamps) Reject(e *event.Event, v event.Value) {
	e.Set(s.rejected, v)
	e.Fail(func() string { return "@timestamp would be " + edit.Describe(v) + ", which is not a time" }, "_timestampparsefailure")
	s.set(e, time.Now())
}

func (s Stamps) set(e *event.Event, t time.Time) {
	var scratch [40]byte
	e.Set(s.timestamp, event.Timestamp(scratch[:], t))
}

// Timestamp returns the time in a value that Logstash would hold as a Timestamp. Events here have no
// such type, so that is any text in the very form that Logstash prints one.
func Timestamp(v event.Value) (time.Time, bool) {
	const shortest = len("2006-01-02T15:04:05.000Z")
	if v.Kind() != event.String {
		return time.Time{}, false
	}
	text := v.Bytes()
	if len(text) < shortest || text[10] != 'T' || text[19] != '.' || text[len(text)-1] != 'Z' {
		return time.Time{}, false
	}
	return event.ParseTime(v)
}
