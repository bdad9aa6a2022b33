// Package jsonencode turns a field into JSON text.
package jsonencode

import (
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/compat"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type config struct {
	Field  event.Path `toml:"field" required:"true" help:"The field to encode. An event without it is left alone."`
	Target event.Path `toml:"target" help:"The field that gets the text. Default: the one that is encoded."`
	edit.SuccessSettings
	TagOnFailure []string `toml:"tag_on_failure" default:"_jsongeneratefailure" help:"The tags of an event whose target cannot be set."`
	compat.Logstash
}

// Spec describes the json_encode filter.
func Spec() sdk.Spec[sdk.Filter] {
	return sdk.NewSpec("json_encode", "Turns a field of any type into JSON text.", build)
}

func build(c config) (sdk.Filter, error) {
	if c.Target.IsZero() {
		c.Target = c.Field
	}
	success, err := c.Success()
	return edit.Func(func(e *event.Event, s *edit.Scratch) {
		v := e.Get(c.Field)
		if !v.Exists() && !c.FollowsLogstash() || !edit.Fits(e, v.Bytes()) {
			return
		}
		s.Text = v.AppendJSON(s.Text[:0])
		if e.Set(c.Target, event.TextBytes(s.Text)) {
			success.Apply(e, s)
		} else {
			edit.FailToSet(e, c.Target, c.TagOnFailure)
		}
	}), err
}
