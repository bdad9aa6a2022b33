// Package json parses a field that holds JSON text.
package json

import (
	"slices"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type config struct {
	Field             event.Path `toml:"field" default:"message" help:"The field that holds the text. An event without it is left alone."`
	Target            event.Path `toml:"target" help:"The field to replace with the value. Default: the members of an object become fields of the event."`
	SkipOnInvalidJSON bool       `toml:"skip_on_invalid_json" help:"Whether text that is not JSON passes without a tag."`
	edit.SuccessSettings
	TagOnFailure []string `toml:"tag_on_failure" default:"_jsonparsefailure" help:"The tags of an event whose text is not JSON, or is no object and has no target."`
}

// Spec describes the json filter.
func Spec() sdk.Spec[sdk.Filter] {
	return sdk.NewSpec("json", "Parses a field that holds JSON text. Types and the digits of large numbers survive.", build)
}

func build(c config) (sdk.Filter, error) {
	success, err := c.Success()
	return edit.Func(func(e *event.Event, s *edit.Scratch) {
		source := e.Get(c.Field)
		if source.Kind() <= event.Null {
			return
		}
		switch text := source.Bytes(); {
		case store(e, c.Target, text, s):
			success.Apply(e, s)
		case !c.SkipOnInvalidJSON || parse(text, s).Exists():
			e.Fail(func() string { return edit.WhyNotStoredJSON(e, c.Field.String(), text, c.Target) }, c.TagOnFailure...)
		}
	}), err
}

func parse(text []byte, s *edit.Scratch) event.Value {
	s.Text = slices.Grow(s.Text[:0], len(text))
	return event.ParseJSONWith(s.Text, text)
}

func store(e *event.Event, target event.Path, text []byte, s *edit.Scratch) bool {
	if !target.IsZero() {
		return e.Set(target, parse(text, s))
	}
	timestamp, metadata, ok := e.MergeJSON(text)
	if timestamp.Kind() > event.Null {
		edit.SetSent(e, target, []byte("@timestamp"), timestamp)
	}
	if metadata.Exists() {
		edit.SetSent(e, target, []byte("@metadata"), metadata)
	}
	return ok
}
