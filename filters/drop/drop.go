// Package drop takes events out of the stream.
package drop

import (
	"math/rand/v2"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type config struct {
	Percentage float64 `toml:"percentage" default:"100" min:"0" max:"100" help:"The share of events to drop, picked at random."`
}

// Spec describes the drop filter.
func Spec() sdk.Spec[sdk.Filter] {
	return sdk.NewSpec("drop", "Drops the events that its `when` selects, or a share of them.", func(c config) (sdk.Filter, error) {
		return edit.Func(func(e *event.Event, _ *edit.Scratch) {
			if rand.Float64() < c.Percentage/100 {
				e.Drop()
			}
		}), nil
	})
}
