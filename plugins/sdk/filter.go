package sdk

import (
	"context"
	"time"

	"github.com/pipeline/pipeline/core/event"
)

// Filter changes events on their way to the log.
type Filter interface {
	// Filter works on events in place, in order: it sets and removes their fields, drops them, and
	// adds others with Clone or Insert. It is called concurrently, and must keep neither the events
	// nor their values.
	//
	// An event that cannot be handled is tagged, not an error. An error means that the filter cannot
	// work just now and has changed nothing: it gets the same events again after a backoff. A panic
	// is logged and counted, and the event that caused it goes on tagged "_filterpanic".
	//
	// A filter that is not serial may be given an event again, as it first came: after a panic, or when
	// memory runs short. Behind a serial filter it gets one event a call instead, unless it is Blocking.
	// The first panic of such a blocking filter tags all the events of that call.
	Filter(ctx context.Context, events []*event.Event) error
}

// SerialFilter is a filter that keeps state between events.
//
// Its methods are called one at a time, so it needs no lock, but for Measure. It sees the pipeline's
// events in order, each exactly once. The filters ahead of it still run in parallel. The instance,
// and so its state, survives a reload that leaves its name and settings alone.
//
// State that grows with load must have a limit, and be charged to Env.Memory as accounting.Pinned.
// It is not saved: an event that the filter holds back has been acknowledged, but is not in the WAL.
type SerialFilter interface {
	Filter
	// Serial reports whether the filter keeps state, which may depend on its settings. It is called
	// after Open, and its answer must not change.
	Serial() bool
}

// Emitter is a [SerialFilter] that makes events of its own, such as a count each second. They pass
// through the filters that follow it, in order with the pipeline's other events.
type Emitter interface {
	SerialFilter
	// Interval returns how often Emit is called, with or without traffic. With 0 it is called only at
	// the end. It is called after Open, and its answer must not change.
	Interval() time.Duration
	// Emit appends events to out. If out is too full for the next one (see Batch.Fits), Emit returns
	// true, and is called again with an empty batch, which takes at least one event of any size.
	//
	// last is true once the filter has seen its last event, at a stop or at a reload that replaces or
	// removes it. At a reload those events pass the filters that follow it in the new config. Each such
	// call has 5 s at most. An error is logged, and what has been appended is kept.
	Emit(ctx context.Context, out *event.Batch, last bool) (more bool, err error)
}
