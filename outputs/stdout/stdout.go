// Package stdout is the output that prints events.
package stdout

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/outputs/internal/encoder"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type settings struct {
	encoder.Settings
}

// standard is shared by every stdout output, as the descriptor is.
var standard = newConsole(os.Stdout)

// Spec describes the stdout output.
func Spec() sdk.Spec[sdk.Output] {
	return sdk.NewSpec("stdout", "Prints events to standard output, one per line.", func(s settings) (sdk.Output, error) {
		codec, err := s.Encoder()
		return &output{codec: codec, console: standard}, err
	})
}

type output struct {
	codec   encoder.Encoder
	console *console
	memory  *accounting.Account
}

func (o *output) Open(_ context.Context, env sdk.Env) error {
	o.memory = env.Memory
	return nil
}

func (o *output) Write(ctx context.Context, d *sdk.Delivery) error {
	err := o.write(ctx, d)
	if errors.Is(err, syscall.EPIPE) { // no other reader can come
		return fmt.Errorf("%w: the reader of standard output has closed it", intake.ErrUnwritable)
	}
	return err
}

func (o *output) write(ctx context.Context, d *sdk.Delivery) error {
	t, err := o.console.take(ctx)
	if err != nil {
		return err
	}
	defer t.end()
	err = o.codec.Write(ctx, t, o.memory, d)
	if err == nil {
		t.midLine = false // an encoding that ends no line did not break off
	}
	return err
}
