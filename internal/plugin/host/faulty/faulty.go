// Package faulty is the plugin of the tests: it works, until it meets the event "trip" and goes
// wrong in the way that its command line names.
//
//	PROGRAM input|filter|counter|output [FAULT [always]]
//
// Without "always" it goes wrong once, and then leaves the file "tripped" in its working directory.
package faulty

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/plugin/wire"
	"github.com/pipeline/pipeline/plugins/sdk"
	"github.com/pipeline/pipeline/plugins/sdk/serve"
)

// Trip is the message of the event that sets off the fault.
const Trip = "trip"

const marker = "tripped"

type config struct {
	Path       sdk.FilePath  `toml:"path" default:"lines" help:"Where an output's lines go, or an input's progress."`
	Checkpoint time.Duration `toml:"checkpoint" help:"How long an output defers its answers."`
	Count      int           `toml:"count" min:"0" help:"How many events an input emits."`
	Size       int           `toml:"size" help:"How long those are, at least."`
	Refuse     string        `toml:"refuse" enum:"build,open" help:"The step at which to fail."`
}

// fault is how the plugin goes wrong.
type fault struct {
	name   string
	always bool
}

// MainIfPlugin runs the plugin if the daemon started this program. It lets a test binary be its own.
func MainIfPlugin() {
	if os.Getenv(wire.CookieKey) != "" {
		Main()
	}
}

// Main runs the plugin, and does not return.
func Main() {
	args := append(os.Args[1:], "", "", "")
	kind, f := args[0], fault{name: args[1], always: args[2] == "always"}
	if breach, ok := strings.CutPrefix(f.name, "raw-"); ok && f.armed() {
		serveRaw(kind, breach, f)
	}
	switch kind {
	case "input":
		serve.Input(spec(func(c config) sdk.Input { return &input{base: base{c, f}} }))
	case "filter":
		serve.Filter(spec(func(c config) sdk.Filter { return &filter{base{c, f}} }))
	case "counter":
		serve.Filter(spec(func(c config) sdk.Filter { return &counter{filter: filter{base{c, f}}} }))
	default:
		serve.Output(spec(func(c config) sdk.Output { return &output{base: base{c, f}} }))
	}
}

func spec[C any](build func(config) C) sdk.Spec[C] {
	return sdk.NewSpec("faulty", "Goes wrong on request.", func(c config) (component C, err error) {
		if c.Refuse == "build" {
			return component, sdk.Invalid("refuse", "was asked to")
		}
		return build(c), nil
	})
}

func (f fault) armed() bool {
	_, err := os.Stat(marker)
	return f.name != "" && (f.always || err != nil)
}

// trips reports whether the event sets off the fault, and notes that it has.
func (f fault) trips(message event.Value) bool {
	return string(message.Bytes()) == Trip && f.armed() && os.WriteFile(marker, nil, 0o600) == nil
}

func (f fault) strike(message event.Value) error {
	if !f.trips(message) {
		return nil
	}
	switch f.name {
	case "error":
		return errors.New("not just now")
	case "panic":
		go panic("tripped") // where nothing can recover it
	case "recoverable":
		panic("tripped")
	case "print":
		fmt.Println("1|1|unix|/nowhere|grpc\n" + strings.Repeat("long", 1<<18))
		for i := range 100000 {
			fmt.Println("noise", i)
		}
		return nil
	case "kill":
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	case "stop":
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
	case "leak":
		defer runtime.KeepAlive(strings.Repeat("leak", 160<<20/4))
	case "child":
		child := exec.Command("sleep", "600")
		if err := child.Start(); err != nil {
			return err
		}
		return os.WriteFile("child", fmt.Append(nil, child.Process.Pid), 0o600)
	}
	time.Sleep(10 * time.Minute) // "hang"
	return nil
}

// base is what the three kinds share.
type base struct {
	config
	fault
}

func (b *base) Open(_ context.Context, env sdk.Env) error {
	if b.Refuse == "open" {
		return errors.New("it was asked not to open")
	}
	env.Log.Warn("opened", "as", env.Pipeline+"/"+env.Name, "environment", os.Environ())
	return os.WriteFile("pid", fmt.Append(nil, os.Getpid()), 0o600)
}

// Measure returns a good sample, two bad ones, and more than a message can hold.
func (*base) Measure() []sdk.Metric {
	metrics := []sdk.Metric{{Name: "answer", Help: "What it all comes to.", Value: 42}, {Name: "not a name"}, {Name: "answer"}}
	for i := range 500 {
		metrics = append(metrics, sdk.Metric{Name: "surplus", Labels: map[string]string{"n": fmt.Sprintf("%0300d", i)}, Value: 1})
	}
	return metrics
}

func (*base) Reload() error { return errors.New("it was reloaded") }

func (*base) Close() error { return os.WriteFile("closed", nil, 0o600) }
