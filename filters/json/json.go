// Package json parses a field that holds JSON text.
package json

import (
	"slices"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/filters/internal/edit"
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
		text := source.Bytes()
		s.Text = slices.Grow(s.Text[:0], len(text))
		switch v := event.ParseJSONWith(s.Text, text); {
		case !v.Exists() && c.SkipOnInvalidJSON:
		case store(e, c.Target, v):
			success.Apply(e, s)
		default:
			edit.Tag(e, c.TagOnFailure)
		}
	}), err
}

func store(e *event.Event, target event.Path, v event.Value) bool {
	if !target.IsZero() {
		return e.Set(target, v)
	}
	for key, member := range v.Members() {
		edit.SetSent(e, target, key, member)
	}
	return v.Kind() == event.Object
}
