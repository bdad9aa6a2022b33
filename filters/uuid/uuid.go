// Package uuid gives each event a random ID.
package uuid

import (
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/edit/digest"
	"github.com/pipeline/pipeline/internal/lang/field"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type config struct {
	Target    event.Path `toml:"target" required:"true" help:"The field that gets the ID."`
	Overwrite bool       `toml:"overwrite" help:"Whether a value that is there already is replaced."`
	edit.SuccessSettings
	TagOnFailure []string `toml:"tag_on_failure" default:"_uuidfailure" help:"The tags of an event whose target cannot be set."`
}

// Spec describes the uuid filter.
func Spec() sdk.Spec[sdk.Filter] {
	return sdk.NewSpec("uuid", "Gives each event a random UUID, which stays the same when an output sends the event again.", build)
}

func build(c config) (sdk.Filter, error) {
	success, err := c.Success()
	return edit.Func(func(e *event.Event, s *edit.Scratch) {
		keeps := !c.Overwrite && field.Truthy(e.Get(c.Target))
		if keeps || e.Set(c.Target, digest.UUID(event.Nil(), s)) {
			success.Apply(e, s)
		} else {
			edit.FailToSet(e, c.Target, c.TagOnFailure)
		}
	}), err
}
