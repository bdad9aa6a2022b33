// Package null is the output that discards events.
package null

import (
	"context"

	"github.com/pipeline/pipeline/plugins/sdk"
)

// Spec describes the null output.
func Spec() sdk.Spec[sdk.Output] {
	return sdk.NewSpec("null", "Accepts events and discards them.", func(struct{}) (sdk.Output, error) { return output{}, nil })
}

type output struct{}

func (output) Write(context.Context, *sdk.Delivery) error { return nil }
