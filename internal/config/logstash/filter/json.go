package filter

import (
	"bytes"
	"slices"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/lang/field"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type jsonParser struct {
	source, target field.Ref
	skipInvalid    bool
	failureTags    []string
	stamps         field.Stamps
	success        *plugin.Success
}

func jsonFilter(o *plugin.Options) plugin.Filter {
	o.Require("source")
	p := jsonParser{
		source:      o.Field("source", ""),
		target:      o.Field("target", ""),
		skipInvalid: o.Bool("skip_on_invalid_json", false),
		failureTags: o.Strings("tag_on_failure", "_jsonparsefailure"),
		stamps:      field.NewStamps(),
	}
	return plugin.Filter{Build: func(success *plugin.Success) (sdk.Filter, error) {
		built := p
		built.success = success
		return edit.Func(built.apply), nil
	}}
}

func (p *jsonParser) apply(e *event.Event, s *edit.Scratch) {
	source := p.source.Get(e)
	if source.Kind() <= event.Null || source.Kind() == event.Bool && !source.Bool() {
		return
	}
	text := source.Bytes()
	if source.Kind() == event.String && p.target.IsZero() && p.merge(e, text) {
		p.success.Apply(e, s)
		return
	}
	var parsed event.Value
	switch {
	case source.Kind() != event.String:
	case len(bytes.TrimSpace(text)) == 0:
		parsed = event.Nil()
	default:
		s.Text = slices.Grow(s.Text[:0], len(text))
		parsed = event.ParseJSONWith(s.Text, text)
	}
	switch {
	case !p.target.IsZero() && p.target.Set(e, parsed):
		p.success.Apply(e, s)
	case parsed.Exists() || !p.skipInvalid:
		edit.Tag(e, p.failureTags)
	}
}

// merge makes the members of the object in text fields of the event.
func (p *jsonParser) merge(e *event.Event, text []byte) bool {
	timestamp, metadata, ok := e.MergeJSON(text)
	if timestamp.Kind() > event.Null {
		p.stamps.SetTimestamp(e, timestamp)
	}
	if metadata.Exists() {
		edit.SetSent(e, event.Path{}, []byte("@metadata"), metadata)
	}
	return ok
}
