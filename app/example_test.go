package app_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/pipeline/pipeline/app"
	"github.com/pipeline/pipeline/app/builtin"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// lines is an input that emits its `lines` setting, and ends.
type lines struct {
	Lines []string `toml:"lines" help:"The text of each event."`
}

func (l lines) Run(ctx context.Context, sink sdk.Sink) error {
	batch, err := sink.NewBatch(ctx, 0)
	if err != nil {
		return err
	}
	for _, line := range l.Lines {
		batch.AppendLine([]byte(line), 0)
	}
	sink.Emit(batch, nil)
	return nil
}

// printer is an output that prints one field of each event.
type printer struct {
	Field event.Path `toml:"field" help:"The field to print."`
}

func (p printer) Write(_ context.Context, d *sdk.Delivery) error {
	for e := range d.Events() {
		fmt.Println(e.Get(p.Field))
	}
	return nil
}

// This program feeds a built-in filter from an input of its own, and takes the result in an output
// of its own.
func ExampleRun() {
	components := builtin.All()
	components.Inputs = append(components.Inputs,
		sdk.NewSpec("lines", "Emits fixed lines.", func(l lines) (sdk.Input, error) { return l, nil }))
	components.Outputs = append(components.Outputs,
		sdk.NewSpec("print", "Prints a field.", func(p printer) (sdk.Output, error) { return p, nil }))

	dataDir, err := os.MkdirTemp("", "example")
	if err != nil {
		fmt.Println(err)
		return
	}
	defer os.RemoveAll(dataDir)

	config := fmt.Sprintf(`
data_dir = %q
admin.listen = ""

[[pipeline]]
name = "logins"
input = { type = "lines", lines = ["user=ada ok=true", "user=lin ok=false"] }
filter = { type = "kv" }
output = { type = "print", field = "user" }
`, dataDir)
	err = app.Run(context.Background(), components, app.Options{Config: config, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		fmt.Println(err)
	}
	// Output:
	// ada
	// lin
}
