// Package host presents plugin processes to the engine as inputs, filters and outputs.
//
// A supervisor keeps one instance of the plugin running. Each instance has one session, which
// speaks on the stream of its kind, and which settles all that it owes the engine before the next
// instance starts. Whatever goes wrong, the remedy is the same: the instance ends, with a cause.
package host

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pipeline/pipeline/internal/plugin/host/process"
	"github.com/pipeline/pipeline/internal/plugin/wire"
	"github.com/pipeline/pipeline/internal/plugin/wire/pb"
	"github.com/pipeline/pipeline/internal/settings"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type config struct {
	Command      []string              `toml:"command" required:"true" help:"The plugin's program and its arguments. No shell is involved. A relative program is looked for in the config file's folder, and a bare name on the PATH too."`
	Config       map[string]any        `toml:"config" help:"The plugin's own settings, which are checked against those that it declares."`
	Env          map[string]sdk.Secret `toml:"env" help:"Environment variables for the plugin. Of the daemon's own it gets only PATH, TMPDIR, TZ, LANG, LC_ALL, SSL_CERT_FILE and SSL_CERT_DIR."`
	SHA256       string                `toml:"sha256" help:"The program's checksum in hexadecimal, verified before each start."`
	MaxMemory    sdk.Size              `toml:"max_memory" help:"The resident memory of the plugin and its children past which it is killed and started again. Plugins are outside memory.limit, and by default have no limit."`
	Timeout      time.Duration         `toml:"timeout" default:"30s" min:"100ms" help:"How long the plugin may take over one batch, or over a health check, before it is killed and started again."`
	StartTimeout time.Duration         `toml:"start_timeout" default:"10s" min:"100ms" help:"How long the plugin may take to start and open."`
	Dir          sdk.ConfigDir
}

// InputSpec describes the input of type "plugin".
func InputSpec() sdk.Spec[sdk.Input] {
	return newSpec(pb.Kind_KIND_INPUT, "Takes events from a program of your own, run as a supervised child process.", newInput)
}

// FilterSpec describes the filter of type "plugin".
func FilterSpec() sdk.Spec[sdk.Filter] {
	spec := newSpec(pb.Kind_KIND_FILTER, "Passes events through a program of your own, run as a supervised child process.", newFilter)
	spec.Blocking = true
	return spec
}

// OutputSpec describes the output of type "plugin".
func OutputSpec() sdk.Spec[sdk.Output] {
	spec := newSpec(pb.Kind_KIND_OUTPUT, "Delivers events to a program of your own, run as a supervised child process.", newOutput)
	// Nothing else would notice a plugin that is alive but has forgotten a deferred delivery.
	spec.Defaults = map[string]string{"ack_timeout": "5m"}
	return spec
}

func newSpec[C any](kind pb.Kind, summary string, wrap func(*program) C) sdk.Spec[C] {
	return sdk.NewSpec("plugin", summary, func(c config) (component C, err error) {
		if err := c.check(); err != nil {
			return component, err
		}
		p := &program{config: c, kind: kind}
		if err := p.probe(); err != nil {
			return component, err
		}
		return wrap(p), nil
	})
}

func (c config) check() error {
	var faults []error
	for i, arg := range c.Command {
		if i == 0 && arg == "" || strings.ContainsRune(arg, 0) {
			faults = append(faults, sdk.Invalid("command."+strconv.Itoa(i), "cannot be empty or hold a NUL character"))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.ContainsRune(string(c.Env[name]), 0) {
			faults = append(faults, sdk.Invalid(settings.Join("env", name), `a variable needs a name without "=", and cannot hold a NUL character`))
		}
	}
	if sum, err := hex.DecodeString(c.SHA256); c.SHA256 != "" && (err != nil || len(sum) != 32) {
		faults = append(faults, sdk.Invalid("sha256", "must be 64 hexadecimal digits, as sha256sum prints them"))
	}
	if c.MaxMemory != 0 && c.MaxMemory < 1<<20 {
		faults = append(faults, sdk.Invalid("max_memory", `is %v, which is too little for any program: write a size such as "256MiB"`, c.MaxMemory))
	}
	return errors.Join(faults...)
}

// program is a plugin as configured.
type program struct {
	config
	kind pb.Kind

	// What it said of itself when it was probed.
	name     string
	defaults map[string]string
	fixed    []string
	awaits   bool
}

// Defaults returns those that the plugin has for the keys that every component of its kind takes.
func (p *program) Defaults() (defaults map[string]string, fixed []string) { return p.defaults, p.fixed }

// probe runs the plugin just long enough to have it check its settings.
func (p *program) probe() error {
	ctx, cancel := context.WithTimeout(context.Background(), p.StartTimeout)
	defer cancel()
	running, description, err := p.launch(ctx, slog.New(slog.DiscardHandler), smallestPiece)
	switch {
	case err == nil:
		running.Kill()
		p.name = wire.Text(description.GetName())
		p.defaults = description.GetDefaults()
		p.fixed = description.GetFixed()
		p.awaits = slices.Contains(description.GetCapabilities(), wire.CanAwait)
		return nil
	case errors.As(err, new(*sdk.SettingError)):
		return err
	case errors.Is(err, process.ErrChecksum):
		return sdk.Invalid("sha256", "%w", err)
	}
	return sdk.Invalid("command", "%w", err)
}

// launch starts and configures the plugin.
func (p *program) launch(ctx context.Context, logger *slog.Logger, bufferSize int) (*process.Process, *pb.DescribeResponse, error) {
	command := process.Command{Args: p.Command, Dir: string(p.Dir), SHA256: p.SHA256}
	for name, value := range p.Env {
		command.Env = append(command.Env, name+"="+string(value))
	}
	running, err := process.Start(ctx, process.Options{Command: command, Log: logger, BufferSize: bufferSize})
	if err != nil {
		return nil, nil, err
	}
	description, err := running.Describe(ctx, &pb.DescribeRequest{})
	switch {
	case err != nil:
		err = fmt.Errorf("%q is not a pipeline plugin, or could not describe itself: %w", p.Command[0], running.Explain(ctx, err))
	case description.GetKind() != p.kind:
		err = fmt.Errorf("%q is a plugin of the kind %q, so it cannot be used in [[pipeline.%s]]",
			p.Command[0], wire.KindName(description.GetKind()), wire.KindName(p.kind))
	default:
		err = running.SetUp(ctx, description, p.Config)
	}
	if err != nil {
		running.Kill()
		return nil, nil, err
	}
	return running, description, nil
}
