// Package truncate shortens long strings.
package truncate

import (
	"unicode/utf8"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/filters/internal/rewrite"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type config struct {
	Fields []event.Path `toml:"fields" help:"The fields to shorten, with all that their lists and objects hold. Default: every field."`
	Length sdk.Size     `toml:"length" required:"true" help:"The most bytes that a string keeps."`
	edit.SuccessSettings
}

// Spec describes the truncate filter.
func Spec() sdk.Spec[sdk.Filter] {
	return sdk.NewSpec("truncate", "Shortens long strings, and never cuts a character in two. It succeeds if it has shortened one.", build)
}

func build(c config) (sdk.Filter, error) {
	if c.Fields == nil {
		c.Fields = []event.Path{{}}
	}
	shorten := rewrite.Func(func(text []byte, _ *edit.Scratch) ([]byte, bool) {
		if len(text) <= int(c.Length) {
			return text, false
		}
		end := int(c.Length)
		for end > max(int(c.Length)-utf8.UTFMax+1, 0) && !utf8.RuneStart(text[end]) {
			end--
		}
		return text[:end], true
	})
	success, err := c.Success()
	return edit.Func(func(e *event.Event, s *edit.Scratch) {
		changed := false
		for _, path := range c.Fields {
			changed = shorten.Field(e, path, s) || changed
		}
		if changed {
			success.Apply(e, s)
		}
	}), err
}
