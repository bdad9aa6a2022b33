package standalone

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/plugins/sdk"
)

var errPanicked = errors.New("the filter panicked")

// Filter calls an open filter as the engine would. It is not safe for concurrent use.
type Filter struct {
	// Serial says that the filter keeps state.
	Serial bool
	// Emitter is nil unless the filter makes events of its own.
	Emitter sdk.Emitter

	panicTags         []string
	filter            sdk.Filter
	logger            *slog.Logger
	group             event.Group
	events, survivors []*event.Event
}

// NewFilter asks an open filter what it is. An event that makes it panic is tagged "_filterpanic",
// and with any other tags given.
func NewFilter(filter sdk.Filter, logger *slog.Logger, otherTags ...string) *Filter {
	f := &Filter{filter: filter, logger: logger, panicTags: append([]string{"_filterpanic"}, otherTags...)}
	if serial, ok := filter.(sdk.SerialFilter); ok && serial.Serial() {
		f.Serial = true
		f.Emitter, _ = filter.(sdk.Emitter)
	}
	return f
}

// Apply filters a span, and calls take with what each event has become, in order, until that returns
// false. The events are valid until the next Apply. An error concerns the events not yet taken.
func (f *Filter) Apply(ctx context.Context, span event.Span, take func([]*event.Event) bool) (panics int, err error) {
	if !f.Serial {
		err := f.applyTogether(ctx, span, take)
		if !errors.Is(err, errPanicked) {
			return 0, err
		}
	}
	return f.applySingly(ctx, span, take)
}

func (f *Filter) applyTogether(ctx context.Context, span event.Span, take func([]*event.Event) bool) error {
	f.group.Reset()
	f.events = f.events[:0]
	reader := span.Reader()
	for e := reader.Next(&f.group); e != nil; e = reader.Next(&f.group) {
		f.events = append(f.events, e)
	}
	since := f.group.Len()
	if err := guard(nil, func() error { return f.filter.Filter(ctx, f.events) }); err != nil {
		return err
	}
	for i := range f.events {
		f.survivors = f.group.Survivors(f.survivors[:0], f.events[i:i+1], since)
		if !take(f.survivors) {
			break
		}
	}
	return nil
}

// applySingly shows the filter one event a call, so that a panic has one culprit and no event has
// to be shown again.
func (f *Filter) applySingly(ctx context.Context, span event.Span, take func([]*event.Event) bool) (panics int, err error) {
	f.group.Reset()
	reader := span.Reader()
	for {
		before := reader
		e := reader.Next(&f.group)
		if e == nil {
			return panics, nil
		}
		f.events = append(f.events[:0], e)
		since := f.group.Len()
		err := guard(f.logger, func() error { return f.filter.Filter(ctx, f.events) })
		if err != nil && !errors.Is(err, errPanicked) {
			return panics, err
		}
		f.survivors = f.group.Survivors(f.survivors[:0], f.events, since)
		if err != nil {
			panics++
			// The event keeps what the filter had done to it, unless that was to drop it.
			if !slices.Contains(f.survivors, e) {
				f.survivors = slices.Insert(f.survivors, 0, before.Next(&f.group))
			}
			for _, tag := range f.panicTags {
				f.survivors[0].Tag(tag)
			}
		}
		if !take(f.survivors) {
			return panics, nil
		}
	}
}

// Emit calls the filter's Emit once, if it has one. A panic becomes an error, and an error ends the
// emission.
func (f *Filter) Emit(ctx context.Context, out *event.Batch, last bool) (more bool, err error) {
	if f.Emitter == nil {
		return false, nil
	}
	err = guard(f.logger, func() (err error) {
		more, err = f.Emitter.Emit(ctx, out, last)
		return err
	})
	if more && err == nil && out.Len() == 0 {
		err = errors.New("it says that it has more, but appended nothing to an empty batch")
	}
	return more && err == nil, err
}

// guard turns a panic into [errPanicked], and logs it unless logger is nil.
func guard(logger *slog.Logger, call func() error) (err error) {
	defer func() {
		cause := recover()
		if cause == nil {
			return
		}
		err = fmt.Errorf("%w: %v", errPanicked, cause)
		if logger != nil {
			logger.Error("the filter panicked", "panic", fmt.Sprint(cause), "stack", string(debug.Stack()))
		}
	}()
	return call()
}
