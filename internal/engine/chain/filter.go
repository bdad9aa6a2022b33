package chain

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Filter is an open instance of a filter. It is safe for concurrent use.
type Filter struct {
	name, kind string
	// fingerprint is equal for filters with the same name and settings, also in another process.
	fingerprint string
	instance    sdk.Filter
	emitter     sdk.Emitter // nil if it emits nothing
	serial      bool
	blocking    bool
	network     bool
	closer      bool
	logger      *slog.Logger
	history     *history
	epoch       *epoch
	samples     *SampleStore

	active context.Context // ends at Retire
	retire context.CancelFunc
	// calls is held during a call: for writing if the filter is serial, and for reading if it only
	// has something to close.
	calls sync.RWMutex

	hasPanicked atomic.Bool
	failure     atomic.Pointer[Failure]
}

// history is shared by the instances that take each other's place at reloads, and so identifies them.
type history struct {
	panics atomic.Int64
	// unplaced is how many of panics came from a call for several events, whose guilty one has not
	// been found yet.
	unplaced atomic.Int64
	cost     atomic.Int64 // nanoseconds for each event of a group, smoothed

	events, failures, dropped atomic.Int64
	time                      atomic.Int64 // nanoseconds
	lastFailure               atomic.Int64 // Unix nanoseconds, or 0
}

// Failure is the error that a filter keeps returning.
type Failure struct {
	Since time.Time
	Error string
}

// Status is a snapshot of a filter.
type Status struct {
	// Events counts those that the filter was given, and Dropped those of them that it dropped. Failures
	// counts those that it failed on, and the calls that returned an error. They outlive a reload.
	Events, Failures, Dropped int64
	// RecentEvents and RecentFailures are those of the last one to two minutes, with the present settings.
	RecentEvents, RecentFailures int64
	// LastFailure is zero if there has been none.
	LastFailure time.Time
	// Time is how long its calls have taken, waits included. For calls with few events it is an estimate.
	Time time.Duration
	// Panics counts those of the filter and of its condition. They outlive a reload.
	Panics int64
	// Cost is about how long it has lately taken for each of the pipeline's events, waits included.
	Cost time.Duration
	// Failure is nil unless its latest call failed.
	Failure *Failure
}

// partialError is the failure of a plugin that answers in parts, and had finished the first events.
type partialError interface {
	error
	Filtered() int
}

var errRetired = errors.New("the filter was closed")

// NewFilter wraps an instance that has been opened. predecessor is the one whose place it takes, or nil.
func NewFilter(c *config.Filter, predecessor *Filter, samples *SampleStore, logger *slog.Logger) *Filter {
	f := &Filter{
		name: c.Name, kind: c.Spec.Name, instance: c.Instance, blocking: c.Spec.Blocking, network: c.Spec.Network,
		logger: logger, history: new(history), epoch: &epoch{began: time.Now()}, samples: samples,
	}
	f.fingerprint = digest(c.Name + " " + c.Written())
	if predecessor != nil {
		f.history = predecessor.history
	}
	if predecessor != nil && predecessor.fingerprint == f.fingerprint {
		f.epoch = predecessor.epoch
	}
	if serial, ok := c.Instance.(sdk.SerialFilter); ok && serial.Serial() {
		f.serial = true
		f.emitter, _ = c.Instance.(sdk.Emitter)
	}
	_, f.closer = c.Instance.(io.Closer)
	f.active, f.retire = context.WithCancel(context.Background())
	return f
}

func (f *Filter) succeeds(other *Filter) bool { return f.history == other.history }

// Stateful reports whether the instance has state or resources that a reload should keep.
func (f *Filter) Stateful() bool { return f.serial || f.closer }

// Blocking reports whether its calls wait for something other than the CPU.
func (f *Filter) Blocking() bool { return f.blocking }

// Note explains a filter that the user did not write. It is "" for any other.
func (f *Filter) Note() string {
	if builtIn, ok := f.instance.(interface{ Note() string }); ok {
		return builtIn.Note()
	}
	return ""
}

// Emitter returns the instance if it makes events of its own, and else nil.
func (f *Filter) Emitter() sdk.Emitter { return f.emitter }

// Status returns a snapshot.
func (f *Filter) Status() Status {
	h := f.history
	recent := f.epoch.recent(h)
	s := Status{
		Events: h.events.Load(), Failures: h.failures.Load(), Dropped: h.dropped.Load(), Time: time.Duration(h.time.Load()),
		RecentEvents: recent.events, RecentFailures: recent.failures,
		Panics: h.panics.Load(), Cost: time.Duration(h.cost.Load()), Failure: f.failure.Load(),
	}
	if last := h.lastFailure.Load(); last != 0 {
		s.LastFailure = time.Unix(0, last)
	}
	// A plugin recovers from panics in its own process.
	if remote, ok := f.instance.(interface{ Panics() int64 }); ok {
		s.Panics += remote.Panics()
	}
	return s
}

// Retire cancels a serial filter's call under way, and lets no chain call the filter again. Its last
// emission may still follow.
func (f *Filter) Retire() { f.retire() }

// BetweenCalls runs fn while the filter is in no call that fn could disturb.
func (f *Filter) BetweenCalls(fn func()) {
	if f.serial || f.active.Err() != nil {
		f.calls.Lock()
		defer f.calls.Unlock()
	}
	fn()
}

// InCall reports whether a serial filter is busy.
func (f *Filter) InCall() bool {
	if !f.calls.TryRLock() {
		return true
	}
	f.calls.RUnlock()
	return false
}

// apply gives events to the filter in calls of at most each events, until one fails. It returns how
// many events were done. A panic comes back as a *panicError.
func (f *Filter) apply(ctx context.Context, events []*event.Event, each int) (done int, err error) {
	switch {
	case f.serial:
		ctx = f.active
		f.calls.Lock()
		defer f.calls.Unlock()
	case f.closer:
		f.calls.RLock()
		defer f.calls.RUnlock()
	}
	if f.active.Err() != nil {
		return 0, errRetired
	}
	defer recoverInto(&err)
	for ; done < len(events); done += each {
		if err := f.instance.Filter(ctx, events[done:done+each:done+each]); err != nil {
			if partial, ok := errors.AsType[partialError](err); ok {
				done += partial.Filtered()
			}
			return done, err
		}
	}
	return done, nil
}

// Emit asks an emitter for its events, and reports whether it has more. It logs a failure, which ends
// this emission. Only the last emission heeds ctx; the others end with the filter.
func (f *Filter) Emit(ctx context.Context, out *event.Batch, last bool) (more bool) {
	if !last {
		ctx = f.active
	}
	more, err := f.emit(ctx, out, last)
	if recovered, ok := errors.AsType[*panicError](err); ok {
		f.history.panics.Add(1)
		recovered.log(f.logger, "a filter panicked while it emitted events")
	} else if err != nil && (last || ctx.Err() == nil) {
		f.logger.Error("a filter could not emit its events", "error", err)
	}
	return more && err == nil
}

func (f *Filter) emit(ctx context.Context, out *event.Batch, last bool) (more bool, err error) {
	f.calls.Lock()
	defer f.calls.Unlock()
	if !last && f.active.Err() != nil {
		return false, nil
	}
	defer recoverInto(&err)
	more, err = f.emitter.Emit(ctx, out, last)
	if more && err == nil && out.Len() == 0 {
		return false, errors.New("it says that it has more, but appended nothing to an empty batch")
	}
	return more, err
}

// noteFailure is for an error, which counts at once: the events may wait for a long time. first is one of them.
func (f *Filter) noteFailure(err error, first *event.Event) {
	now := time.Now()
	f.count(tally{failures: 1}, now)
	if f.samplesWanted(now) > 0 {
		f.keep(newSample(event.Failure{Event: first, Reason: "the filter reported a temporary failure, and its events wait: " + err.Error()}, now))
	}
	failure := &Failure{Since: now, Error: err.Error()}
	if earlier := f.failure.Load(); earlier != nil {
		failure.Since = earlier.Since
	}
	f.failure.Store(failure)
	f.logger.Warn("a filter failed; its events wait and are tried again", "error", err)
}

func (f *Filter) noteSuccess() {
	if f.failure.Load() != nil {
		f.failure.Store(nil)
	}
}

func (f *Filter) noteCost(perEvent time.Duration) {
	cost := int64(perEvent)
	if known := f.history.cost.Load(); known > 0 {
		cost = (3*known + cost) / 4
	}
	f.history.cost.Store(cost)
}
