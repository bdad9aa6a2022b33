package gelf

import (
	"bytes"
	"slices"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/internal/codec"
	"github.com/pipeline/pipeline/inputs/internal/spool"
	"github.com/pipeline/pipeline/inputs/internal/transcode"
	"github.com/pipeline/pipeline/internal/intake"
)

// message collects one message after another, and makes an event of each.
type message struct {
	transcode.Record
	remap bool
	// notJSON is set if the message that was last written is no object.
	notJSON bool
}

func (in *input) newMessage(held spool.Frame) message {
	return message{Record: transcode.NewRecord(held, transcode.Writer{Limit: in.maxEventSize, Truncate: true}), remap: in.settings.Remap}
}

// deliver follows the last piece. It reports false if there is no room, and may then be called again.
func (m *message) deliver(to codec.Target, sink intake.Sink) bool {
	m.notJSON = false
	outcome, _ := m.Deliver(to, m.write) // which never fails
	if outcome == transcode.Oversized {
		sink.Dropped(intake.Truncated, 1)
	}
	if m.notJSON && outcome != transcode.NoRoom {
		sink.CodecFailed(1)
	}
	return outcome != transcode.NoRoom
}

func (m *message) write(sent []byte) error {
	text := transcode.Trim(bytes.TrimRight(sent, "\x00"))
	switch {
	case len(text) == 0:
	case m.Partial():
		m.Raw(text)
	case !transcode.IsObject(text):
		m.notJSON = true
		m.Literal(`{"message":`)
		m.String(text)
		m.Literal(`,"tags":["_jsonparsefailure"]}`)
	case m.remap:
		m.writeRemapped(text)
	default:
		m.Raw(text)
	}
	return nil
}

// ownFields are those of the format. An additional field that would replace one keeps its underscore.
var ownFields = [...]string{"version", "host", "message", "short_message", "full_message", "timestamp", "level", "facility", "line", "file"}

// writeRemapped gives an object's fields the names that they have in other events.
func (m *message) writeRemapped(object []byte) {
	var has [len(ownFields)]bool
	for key := range transcode.Members(object) {
		if i := slices.Index(ownFields[:], string(key)); i >= 0 {
			has[i] = true
		}
	}
	sent := func(name string) bool {
		i := slices.Index(ownFields[:], name)
		return i >= 0 && has[i]
	}
	m.Open('{')
	for key, value := range transcode.Members(object) {
		name, additional := bytes.CutPrefix(key, []byte("_"))
		switch {
		case string(key) == "timestamp" && m.writeTime(value):
			continue
		case string(key) == "short_message" && !sent("message"):
			name = key[len("short_"):]
		case additional && (len(name) == 0 || name[0] == '@' || string(name) == "message" || sent(string(name))):
			name = key
		}
		m.Next()
		m.Byte('"')
		m.Raw(name)
		m.Literal(`":`)
		m.Raw(value)
	}
	m.Byte('}')
}

// writeTime writes "@timestamp", if value is seconds since 1970. Some senders put those in a string.
func (m *message) writeTime(value []byte) bool {
	t, ok := event.ParseTime(event.ParseJSON(bytes.Trim(value, `"`)))
	if ok && t.Unix() > 0 {
		m.Key("@timestamp")
		m.Time(t)
	}
	return ok
}
