package filter

import (
	"bytes"
	"slices"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/lang/field"
)

type jsonParser struct {
	source, target, metadata field.Ref
	skipInvalid              bool
	failureTags              []string
	stamps                   field.Stamps
}

func jsonFilter(o *plugin.Options) plugin.Filter {
	o.Require("source")
	p := &jsonParser{
		source:      o.Field("source", ""),
		target:      o.Field("target", ""),
		metadata:    field.Of("@metadata"),
		skipInvalid: o.Bool("skip_on_invalid_json", false),
		failureTags: o.Strings("tag_on_failure", "_jsonparsefailure"),
		stamps:      field.NewStamps(),
	}
	return eachEventTagging(p.failureTags, p.apply)
}

func (p *jsonParser) apply(e *event.Event, s *edit.Scratch) bool {
	source := p.source.Get(e)
	if !field.Truthy(source) {
		return false
	}
	text := source.Bytes()
	if source.Kind() == event.String && p.target.IsZero() && !mayHaveBracketInKey(text) {
		if timestamp, metadata, ok := e.MergeJSON(text); ok {
			p.setReserved(e, timestamp, metadata, s)
			return true
		}
	}
	var parsed event.Value
	switch {
	case source.Kind() != event.String:
	case len(bytes.TrimSpace(text)) == 0:
		parsed = event.Nil()
	default:
		s.List = slices.Grow(s.List[:0], len(text))
		parsed = event.ParseJSONWith(s.List, text)
	}
	if p.target.Set(e, parsed) || p.target.IsZero() && p.setEach(e, parsed, s) {
		return true
	}
	if parsed.Exists() || !p.skipInvalid {
		fail(e, func() string { return p.whyNot(e, source) }, p.failureTags...)
	}
	return false
}

func (p *jsonParser) whyNot(e *event.Event, source event.Value) string {
	if source.Kind() != event.String {
		return p.source.String() + " is " + edit.Describe(source) + ", not text"
	}
	return edit.WhyNotStoredJSON(e, p.source.String(), source.Bytes(), p.target.Path())
}

// mayHaveBracketInKey is false for most JSON: it looks for a bracket whose next quote ends a key.
func mayHaveBracketInKey(text []byte) bool {
	for {
		bracket := bytes.IndexByte(text, '[')
		if bracket < 0 {
			return false
		}
		quote := bytes.IndexByte(text[bracket:], '"')
		if quote < 0 {
			return false
		}
		text = bytes.TrimLeft(text[bracket+quote+1:], " ")
		if len(text) > 0 && text[0] == ':' {
			return true
		}
	}
}

// setEach sets the members of an object one by one, and reads each key as a field reference.
func (p *jsonParser) setEach(e *event.Event, object event.Value, s *edit.Scratch) bool {
	if object.Kind() != event.Object || !edit.Reserve(e, object, object) {
		return false
	}
	var timestamp, metadata event.Value
	for key, value := range object.Members() {
		switch string(key) {
		case "@timestamp":
			timestamp = value
		case "@metadata":
			metadata = value
		default:
			if !field.SetNamed(e, key, value) {
				return false
			}
		}
	}
	p.setReserved(e, timestamp, metadata, s)
	return true
}

func (p *jsonParser) setReserved(e *event.Event, timestamp, metadata event.Value, s *edit.Scratch) {
	switch {
	case timestamp.Kind() == event.String:
		p.stamps.SetTimestamp(e, timestamp)
	case field.Truthy(timestamp):
		s.Text = field.AppendString(s.Text[:0], timestamp)
		p.stamps.Reject(e, event.TextBytes(s.Text))
	}
	if metadata.Exists() && !p.metadata.Set(e, metadata) {
		edit.SetSent(e, event.Path{}, []byte("@metadata"), metadata)
	}
}
