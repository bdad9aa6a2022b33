package splunkhec

import (
	"bytes"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/outputs/internal/encoder"
	"github.com/pipeline/pipeline/outputs/internal/httpclient"
)

// envelope writes the objects that the collector takes. An event's "splunk", which the splunk_hec input
// makes, gives what the settings do not.
type envelope struct {
	codec           encoder.Encoder
	line, hasFormat bool
	keys            []templated // host, source, sourcetype and index
	indexed         []templated
	hasOneIndex     bool

	splunk, fields event.Path
}

type templated struct {
	key      string
	value    event.Template
	fallback event.Path
}

func newEnvelope(s settings, codec encoder.Encoder) *envelope {
	splunk := event.PathOf("splunk")
	v := &envelope{codec: codec, line: s.Codec == "line", hasFormat: !s.Format.IsZero(), splunk: splunk, fields: splunk.Child("fields")}
	v.hasOneIndex = !s.Index.IsZero() && s.Index.IsLiteral()
	v.keys = []templated{{key: "host", value: s.Host}, {key: "source", value: s.Source}, {key: "sourcetype", value: s.SourceType}, {key: "index", value: s.Index}}
	for i := range v.keys {
		v.keys[i].fallback = splunk.Child(v.keys[i].key)
	}
	for _, key := range slices.Sorted(maps.Keys(s.Indexed)) {
		v.indexed = append(v.indexed, templated{key: key, value: s.Indexed[key]})
	}
	return v
}

func (v *envelope) writeAll(s *encoder.Stream, part httpclient.Part) error {
	var scratch []byte
	for _, e := range part.Events() {
		relayed := v.isRelayed(e)
		scratch = appendSeconds(append(scratch[:0], `{"time":`...), e.Time())
		_, _ = s.Write(scratch) // the stream keeps the error
		for _, k := range v.keys {
			var complete bool
			scratch, complete = encoder.Render(scratch[:0], k.value, e)
			if !complete || len(scratch) == 0 {
				scratch = scratch[:0]
				if relayed {
					scratch = append(scratch, e.Get(k.fallback).Bytes()...)
				}
			}
			if len(scratch) > 0 {
				s.Text(`,"` + k.key + `":`)
				s.Quote(scratch)
			}
		}
		scratch = v.writeFields(s, e, relayed, scratch)
		s.Text(`,"event":`)
		v.writeEvent(s, e, relayed)
		s.Text("}\n")
		if s.Err() != nil {
			break
		}
	}
	return s.Err()
}

// isRelayed reports whether the event has a "splunk" that holds an envelope and nothing else.
func (v *envelope) isRelayed(e *event.Event) bool {
	splunk := e.Get(v.splunk)
	for key, member := range splunk.Members() {
		switch string(key) {
		case "host", "source", "sourcetype", "index":
		case "fields":
			if member.Kind() != event.Object {
				return false
			}
		default:
			return false
		}
	}
	return splunk.Kind() == event.Object
}

// appendSeconds keeps every digit that the time has, and at least those of milliseconds. Splunk takes no
// time before 1970.
func appendSeconds(dst []byte, t time.Time) []byte {
	if t.Unix() < 0 {
		t = time.Unix(0, 0)
	}
	dst = strconv.AppendInt(dst, t.Unix(), 10)
	point := len(dst)
	dst = strconv.AppendInt(dst, 1e9+int64(t.Nanosecond()), 10)
	dst[point] = '.'
	return dst[:max(len(bytes.TrimRight(dst, "0")), point+4)]
}

func (v *envelope) writeFields(s *encoder.Stream, e *event.Event, relayed bool, scratch []byte) []byte {
	const opening = `,"fields":{`
	before := opening
	begin := func(key []byte) {
		s.Text(before)
		s.Quote(key)
		s.Text(":")
		before = ","
	}
	var written []string
	for _, f := range v.indexed {
		var complete bool
		scratch, complete = encoder.Render(scratch[:0], f.value, e)
		if complete {
			begin([]byte(f.key))
			s.Quote(scratch)
			written = append(written, f.key)
		}
	}
	if relayed {
		for key, value := range e.Get(v.fields).Members() {
			if !slices.Contains(written, string(key)) {
				begin(key)
				writeValue(s, value)
			}
		}
	}
	if before != opening {
		s.Text("}")
	}
	return scratch
}

func writeValue(s *encoder.Stream, v event.Value) {
	if v.Kind() == event.String {
		s.Quote(v.Bytes())
		return
	}
	_, _ = s.Write(bytes.ToValidUTF8(v.Bytes(), []byte("\uFFFD"))) // the stream keeps the error
}

// writeEvent writes JSON in place of an empty line, which the collector would refuse. Text that came
// from the splunk_hec input is sent as text again, unless a filter has added fields to it.
func (v *envelope) writeEvent(s *encoder.Stream, e *event.Event, relayed bool) {
	if v.line && (v.hasFormat || hasText(e)) {
		v.codec.EncodeString(s, e)
		return
	}
	if relayed {
		e.Remove(v.splunk)
		if message := e.Message(); message.Kind() == event.String && hasText(e) && hasOnlyMessage(e) {
			s.Quote(message.Bytes())
			return
		}
	}
	encoder.Encoder{}.Encode(s, e)
}

// hasText reports whether an event has a message that is not blank. It makes no copy of a large one, which
// each request would hold for as long as its connection blocks.
func hasText(e *event.Event) bool {
	var finder textFinder
	_, _ = e.WriteMessage(&finder) // a finder cannot fail
	return finder.found
}

// textFinder notes whether it is given anything but white space.
type textFinder struct{ found bool }

func (f *textFinder) Write(p []byte) (int, error) {
	f.found = f.found || len(bytes.TrimSpace(p)) > 0
	return len(p), nil
}

func hasOnlyMessage(e *event.Event) bool {
	for key := range e.Get(event.Path{}).Members() {
		if string(key) != "message" && string(key) != "@timestamp" {
			return false
		}
	}
	return true
}
