package chain

import (
	"fmt"
	"log/slog"
	"runtime"
	"strings"

	"github.com/pipeline/pipeline/core/event"
)

// panicTag marks an event on which a filter or a condition panicked.
const panicTag = "_filterpanic"

// tagAndKeep sends an event on with the tag. A copy takes its place, since the filter may have dropped
// it before it panicked.
func tagAndKeep(e *event.Event, cause *panicError) {
	e.Fail(func() string { return "the filter panicked: " + cause.Error() }, panicTag)
	e.Clone()
	e.Drop()
}

// panicError is a recovered panic.
type panicError struct {
	value   any
	callers []uintptr
}

func (p *panicError) Error() string { return fmt.Sprint(p.value) }

// recoverInto, when deferred, turns a panic into an error.
func recoverInto(err *error) {
	if value := recover(); value != nil {
		const ownFrames = 3 // runtime.Callers, this function and the runtime's panic
		callers := make([]uintptr, 16)
		*err = &panicError{value: value, callers: callers[:runtime.Callers(ownFrames, callers)]}
	}
}

// protect runs fn, and returns a *panicError if it panics.
func protect(fn func()) (err error) {
	defer recoverInto(&err)
	fn()
	return nil
}

func (p *panicError) log(logger *slog.Logger, message string) {
	logger.Error(message, "panic", p.Error(), "stack", stack(p.callers))
}

// stack is spelled out only when it is logged, since a filter may panic on every event.
type stack []uintptr

func (s stack) LogValue() slog.Value {
	var text strings.Builder
	frames := runtime.CallersFrames(s)
	for more := len(s) > 0; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		fmt.Fprintf(&text, "%s %s:%d\n", frame.Function, frame.File, frame.Line)
	}
	return slog.StringValue(text.String())
}

// countPanic counts a panic in a call for the given number of events. One that was counted in a call
// for several is not counted again when the retry finds its event.
func (h *history) countPanic(events int, retry bool) {
	if events > 1 {
		h.unplaced.Add(1)
	} else if retry {
		if h.unplaced.Add(-1) >= 0 {
			return
		}
		h.unplaced.Add(1)
	}
	h.panics.Add(1)
}
