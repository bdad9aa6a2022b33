// Package ruby runs a script on each event.
package ruby

import (
	"context"
	"errors"
	"log/slog"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/lang/ruby"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type config struct {
	Code                    string         `toml:"code" help:"Ruby that runs for each event, which it knows as event. Give either this or path."`
	Init                    string         `toml:"init" help:"With code: Ruby that runs once, at the start."`
	Path                    sdk.FilePath   `toml:"path" help:"A file of Ruby that defines filter(event), and perhaps register(params)."`
	ScriptParams            map[string]any `toml:"script_params" help:"With path: the hash that register gets."`
	TagOnException          string         `toml:"tag_on_exception" default:"_rubyexception" help:"The tag of an event on which the script raises an exception or passes a limit."`
	TagWithExceptionMessage bool           `toml:"tag_with_exception_message" help:"Whether such an event also gets that tag followed by the message."`
	MaxSteps                int            `toml:"max_steps" default:"2000000" min:"1000" max:"1000000000" help:"The most steps for one event. A call or a round of a loop is a step."`
	MaxBytes                sdk.Size       `toml:"max_bytes" default:"32MiB" min:"64KiB" max:"256MiB" help:"The most that the script may allocate for one event. The filters' scratch memory bounds it too."`
	MaxState                sdk.Size       `toml:"max_state" default:"32MiB" min:"64KiB" max:"1GiB" help:"The most that the script may keep between events. The pipeline's share of memory bounds it too."`
	edit.SuccessSettings
	ruby.Locator

	checked bool
	params  event.Value
}

// UseLogstash says that the Logstash front end has checked the scripts by its own rules. It gives the
// params too, since a Go map would lose their order.
func (c *config) UseLogstash(params event.Value) {
	c.checked = true
	c.params = params
}

// Spec describes the ruby filter.
func Spec() sdk.Spec[sdk.Filter] {
	return sdk.NewSpec("ruby", "Runs a Ruby script on each event, within limits on its steps and memory.", build)
}

type filter struct {
	edit.Func
	config
	success *edit.Success
	program *ruby.Program
	script  *ruby.Script
	logger  *slog.Logger
}

func build(c config) (sdk.Filter, error) {
	switch {
	case (c.Code == "") == (c.Path == ""):
		return nil, errors.New("needs exactly one of code and path")
	case c.Path != "" && c.Init != "":
		return nil, sdk.Invalid("init", "works only with code: in a script file, define register instead")
	case c.Path == "" && c.ScriptParams != nil:
		return nil, sdk.Invalid("script_params", "goes with path")
	}
	success, err := c.Success()
	if err != nil {
		return nil, err
	}
	f := &filter{config: c, success: success}
	f.Func = f.apply
	f.program = ruby.NewProgram(ruby.Limits{Steps: c.MaxSteps, Bytes: int(c.MaxBytes), State: int(c.MaxState)})
	if err := f.compile(); err != nil {
		return nil, err
	}
	var faults []error
	for _, fault := range f.program.Check() {
		if !c.checked || fault.Severity == ruby.Invalid {
			faults = append(faults, fault)
		}
	}
	return f, errors.Join(faults...)
}

func (f *filter) compile() error {
	if f.Path == "" {
		f.program.CompileInit(f.InlineSource("init", f.Init))
		f.script = f.program.Compile(f.InlineSource("code", f.Code), "event")
		return nil
	}
	source, err := ruby.ReadSource(string(f.Path))
	if err != nil {
		return sdk.Invalid("path", "%w", err)
	}
	if !f.params.Exists() {
		f.params = paramsValue(f.ScriptParams)
	}
	f.script = f.program.CompileFile(source, f.params)
	return nil
}

// Assets implements sdk.AssetHolder.
func (f *filter) Assets() []sdk.Asset { return f.program.Assets() }

// Open implements sdk.Opener.
func (f *filter) Open(_ context.Context, env sdk.Env) error {
	f.logger = env.Log
	return f.program.Open(env)
}

// Close implements io.Closer.
func (f *filter) Close() error {
	f.program.Close()
	return nil
}

// Serial implements sdk.SerialFilter. The engine asks as it puts the filter into force, and so never
// during a reload that fails.
func (f *filter) Serial() bool {
	f.program.Commit()
	return f.program.Serial()
}

// Outdated has a reload replace the filter if its script, or a file that the script has read, has changed.
func (f *filter) Outdated() bool { return f.program.Outdated() }

// RunTests runs the script file's test blocks.
func (f *filter) RunTests() ([]ruby.Expectation, error) { return f.script.Test() }

func (f *filter) apply(e *event.Event, s *edit.Scratch) {
	keep, err := f.script.Filter(e)
	failure, failed := errors.AsType[*ruby.Error](err)
	// Logstash looks at what a script file returns only after it has applied the options for success.
	if keep && (!failed || failure.Message == ruby.NoEventsMessage) {
		f.success.Apply(e, s)
	}
	if failed {
		f.report(e, failure)
	}
	if !keep {
		e.Drop()
	}
}

func (f *filter) report(e *event.Event, failure *ruby.Error) {
	e.Fail(failure.Error)
	if f.TagWithExceptionMessage {
		e.Tag(f.TagOnException + ": " + failure.Message)
	}
	if f.TagOnException != "" {
		e.Fail(nil, f.TagOnException)
	}
	f.logger.Warn("a Ruby script failed; the event continues with a failure tag",
		"reason", failure.Class, "file", failure.File, "line", failure.Line, "error", failure.Message)
}
