package serve_test

import (
	"bufio"
	"context"
	"os"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/plugins/sdk"
	"github.com/pipeline/pipeline/plugins/sdk/serve"
)

type journal struct{ path string }

func (j journal) Write(_ context.Context, d *sdk.Delivery) error {
	file, err := os.OpenFile(j.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND|os.O_SYNC, 0o600)
	if err != nil {
		return err // the daemon tries again, with a backoff
	}
	defer func() { _ = file.Close() }()
	lines := bufio.NewWriterSize(file, 1<<20)
	for e := range d.Events() {
		_, _ = lines.Write(append(e.AppendJSON(lines.AvailableBuffer()), '\n')) // Flush reports any error
	}
	return lines.Flush()
}

// This is the main function of a plugin.
func ExampleOutput() {
	type config struct {
		Path sdk.FilePath `toml:"path" required:"true" help:"The file to append to."`
	}
	serve.Output(sdk.NewSpec("journal", "Appends events to a file.", func(c config) (sdk.Output, error) {
		return journal{string(c.Path)}, nil
	}))
}

type require struct {
	Field event.Path `toml:"field" required:"true" help:"The field that an event must have."`
}

func (r require) Filter(_ context.Context, events []*event.Event) error {
	for _, e := range events {
		if !e.Get(r.Field).Exists() {
			e.Drop()
		}
	}
	return nil
}

// A component with no state but its settings can be its own config struct.
func ExampleFilter() {
	serve.Filter(sdk.NewSpec("require", "Drops events that lack a field.", func(r require) (sdk.Filter, error) {
		return r, nil
	}))
}
