// Package clone makes copies of an event.
package clone

import (
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type config struct {
	Clones []string   `toml:"clones" help:"A name for each copy to make."`
	Target event.Path `toml:"target" help:"The field that gets a copy's name. Default: the name is added to its tags."`
	edit.SuccessSettings
}

// Spec describes the clone filter.
func Spec() sdk.Spec[sdk.Filter] {
	return sdk.NewSpec("clone", "Adds named copies after each event. Keys such as add_tags and add_fields apply only to the copies.", build)
}

func build(c config) (sdk.Filter, error) {
	if c.Clones == nil {
		return nil, sdk.Invalid("clones", "is required")
	}
	success, err := c.Success()
	return edit.Func(func(e *event.Event, s *edit.Scratch) {
		for _, name := range c.Clones {
			clone := e.Clone()
			if c.Target.IsZero() || !clone.Set(c.Target, event.Text(name)) {
				clone.Tag(name)
			}
			success.Apply(clone, s)
		}
	}), err
}
