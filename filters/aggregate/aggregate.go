// Package aggregate gathers what the events of one task have to say, with Ruby.
package aggregate

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/compat"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/lang/ruby"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	defaultTimeout = 30 * time.Minute
	exceptionTag   = "_aggregateexception"
)

type config struct {
	TaskID    event.Template `toml:"task_id" required:"true" help:"A template that names an event's task. Filters of a pipeline with the same template share their maps."`
	Code      string         `toml:"code" required:"true" help:"Ruby that runs for each event, with event, the task's map, and map_meta."`
	MapAction string         `toml:"map_action" default:"create_or_update" enum:"create,update,create_or_update" help:"Whether the code runs only for a task that has no map yet, only for one that has, or for both."`
	EndOfTask bool           `toml:"end_of_task" help:"Whether the map is deleted after the code has run."`
	timeoutSettings
	MapsPath sdk.FilePath `toml:"maps_path" help:"A file in which all the pipeline's maps are saved at shutdown, for the next start."`
	edit.SuccessSettings
	compat.Logstash
	ruby.Locator
}

// timeoutSettings are given on one of the filters that share some maps.
type timeoutSettings struct {
	Timeout           *time.Duration `toml:"timeout" help:"How long after its first event a task expires. Default: 30m."`
	InactivityTimeout *time.Duration `toml:"inactivity_timeout" help:"How long after its latest event a task expires. Default: timeout."`
	TimestampField    event.Path     `toml:"timeout_timestamp_field" help:"A field with the event's time. A task then expires by the times of its events, which is useful for old log files."`
	PushOnTimeout     bool           `toml:"push_map_as_event_on_timeout" help:"Whether the map of a task that expires becomes an event."`
	PushPrevious      bool           `toml:"push_previous_map_as_event" help:"Whether a task's map also becomes an event as soon as another task begins."`
	TaskIDField       event.Path     `toml:"timeout_task_id_field" help:"The field that gets the task's name, in an event made from a map."`
	TimeoutTags       []string       `toml:"timeout_tags" help:"Its tags."`
	TimeoutCode       string         `toml:"timeout_code" help:"Ruby that runs on an event made from a map. The code sees it as event."`
}

func (t *timeoutSettings) given() bool {
	return t.Timeout != nil || t.InactivityTimeout != nil || t.pushes() || t.TimeoutCode != "" ||
		!t.TimestampField.IsZero() || !t.TaskIDField.IsZero() || len(t.TimeoutTags) > 0
}

func (t *timeoutSettings) pushes() bool { return t.PushOnTimeout || t.PushPrevious }

// limits returns the two timeouts. Neither is 0, by which a script ends a task.
func (t *timeoutSettings) limits() (timeout, inactivity time.Duration) {
	timeout = defaultTimeout
	if t.Timeout != nil {
		timeout = max(*t.Timeout, 1)
	}
	if t.InactivityTimeout == nil {
		return timeout, timeout
	}
	return timeout, max(*t.InactivityTimeout, 1)
}

// Spec describes the aggregate filter.
func Spec() sdk.Spec[sdk.Filter] {
	return sdk.NewSpec("aggregate", "Keeps a Ruby hash for each task, such as a request or a session, to gather what its events say.", build)
}

type filter struct {
	edit.Func
	config
	program             *ruby.Program
	script, timeoutCode *ruby.Script // timeoutCode may be nil
	success             *edit.Success

	logger  *slog.Logger
	inTrial bool
	store   *store
	table   *table
	// due are tasks that have ended, and ready the events that were made of some, both waiting for Emit.
	due   []*task
	ready []*event.Event
}

func build(c config) (sdk.Filter, error) {
	success, err := c.Success()
	f := &filter{config: c, success: success, program: ruby.NewProgram(ruby.DefaultLimits())}
	f.Func = f.apply
	errs := []error{err}
	if c.TaskID.IsLiteral() {
		errs = append(errs, sdk.Invalid("task_id", "must refer to a field, as %%{request.id} does"))
	}
	if timeout, inactivity := c.limits(); inactivity > timeout {
		errs = append(errs, sdk.Invalid("inactivity_timeout", "cannot be longer than timeout, %v", timeout))
	}
	f.script = f.program.Compile(c.InlineSource("code", c.Code), "event", "map", "map_meta")
	if c.TimeoutCode != "" {
		f.timeoutCode = f.program.Compile(c.InlineSource("timeout_code", c.TimeoutCode), "event")
	}
	for _, fault := range f.program.Check() {
		// The Logstash front end has judged the others by its own rules.
		if !c.FollowsLogstash() || fault.Severity == ruby.Invalid {
			errs = append(errs, fault)
		}
	}
	return f, errors.Join(errs...)
}

// Assets implements sdk.AssetHolder.
func (f *filter) Assets() []sdk.Asset { return f.program.Assets() }

// Serial implements sdk.SerialFilter. The engine asks as it puts the filter into force.
func (f *filter) Serial() bool {
	f.program.Commit()
	return true
}

// Open implements sdk.Opener.
func (f *filter) Open(_ context.Context, env sdk.Env) error {
	f.logger = env.Log
	f.inTrial = env.InTrial
	if env.InTrial {
		f.MapsPath = ""
	}
	if err := f.program.Open(env); err != nil {
		return err
	}
	err := join(f, env.Memory)
	if err != nil {
		f.program.Close()
	}
	return err
}

// Close implements io.Closer.
func (f *filter) Close() error {
	defer f.program.Close()
	return leave(f)
}

// Measure implements sdk.Measurer.
func (f *filter) Measure() []sdk.Metric {
	return []sdk.Metric{{Name: "aggregate_maps", Help: "Tasks that have a map under an aggregate filter's task_id.", Value: float64(f.table.count.Load())}}
}

func (f *filter) apply(e *event.Event, s *edit.Scratch) {
	s.Text = f.TaskID.Append(s.Text[:0], e)
	if string(s.Text) == f.TaskID.String() || !e.Reserve(0) { // the event has none of its fields
		return
	}
	f.store.mu.Lock()
	defer f.store.mu.Unlock()
	now := time.Now()
	at := now
	if !f.TimestampField.IsZero() {
		if stamp, ok := event.ParseTime(e.Get(f.TimestampField)); ok {
			at = stamp
		}
	}
	t := f.findTask(e, s.Text, at)
	if t == nil {
		return
	}
	t.LastEvent = at
	t.touched = now
	t.Full = f.store.isFull()
	err := f.script.RunTask(e, t.Task)
	f.store.recharge(t)
	if err == nil {
		f.success.Apply(e, s)
	} else {
		f.report(e, err)
	}
	switch owner := f.table.owner(); {
	case t.Timeout == 0 || t.InactivityTimeout == 0:
		f.end(t, e, owner, owner.PushOnTimeout)
	case f.EndOfTask:
		f.end(t, e, owner, false)
	}
}

// findTask returns the task for which the code is to run, or nil. at is the event's time.
func (f *filter) findTask(e *event.Event, id []byte, at time.Time) *task {
	t := f.table.byID[string(id)]
	if t != nil && !f.TimestampField.IsZero() && (at.Sub(t.Created) > t.Timeout || at.Sub(t.LastEvent) > t.InactivityTimeout) {
		f.end(t, e, f, f.pushes())
		t = nil
	}
	switch {
	case t != nil && f.MapAction == "create", t == nil && f.MapAction == "update":
		return nil
	case t != nil:
		return t
	}
	if previous := f.table.oldest(); previous != nil && f.PushPrevious {
		f.end(previous, e, f, true)
	}
	t = newTask(string(id), time.Now())
	t.Created = at
	t.Timeout, t.InactivityTimeout = f.table.owner().limits()
	if !f.store.admit(f.table, t) {
		f.report(e, errFull)
		return nil
	}
	return t
}

func (f *filter) report(e *event.Event, err error) {
	e.Fail(err.Error, exceptionTag)
	f.logger.Warn("an aggregate filter failed; the event continues with a failure tag", "error", err)
}
