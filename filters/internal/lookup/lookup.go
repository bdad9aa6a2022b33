// Package lookup runs the questions that a blocking filter has for another machine: several at a time,
// through a cache, with the answers applied in the events' order.
package lookup

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/filters/internal/state"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Outcome says how a question ended.
type Outcome uint8

// The outcomes. Absent is also that of a question that was not asked.
const (
	Absent Outcome = iota
	Found
	Failed
)

// Answer is the result of a question. It must not be changed, since events share it.
type Answer struct {
	Outcome Outcome
	// Data is why, if the outcome is Failed and that is known.
	Data, Meta []byte
	// TTL is how long the cache may keep it.
	TTL time.Duration
}

// Client is what a filter brings.
type Client struct {
	// Questions is how many times Ask calls add for each event.
	Questions int
	// Ask gives an event's questions, each spelled out in full as bytes that are copied. nil is none.
	Ask func(e *event.Event, s *edit.Scratch, add func(question []byte))
	// Fetch answers a question within a time of its own. It is called concurrently.
	Fetch func(ctx context.Context, call *Call) Answer
	// Apply changes an event by the answers to its questions.
	Apply func(e *event.Event, answers []Answer, s *edit.Scratch)

	// Concurrency is the most calls of Fetch at a time, and CallSize the memory that one takes.
	Concurrency, CallSize int
	// CacheSize is the most answers to keep. With 0, equal questions do not share an answer at all.
	CacheSize int
}

// Filter is the part of a filter that a [Client] leaves. It is an sdk.Opener, an sdk.Measurer and an io.Closer.
type Filter struct {
	Client
	env sdk.Env

	mu    sync.Mutex // held for a batch
	cache *state.Cache[cached]

	hits, calls, failures atomic.Int64
}

type cached struct {
	Answer
	expires time.Time
}

// Open implements sdk.Opener.
func (f *Filter) Open(_ context.Context, env sdk.Env) error {
	f.env = env
	f.cache = state.NewCache[cached](env.Memory, f.CacheSize)
	return nil
}

// Close implements io.Closer.
func (f *Filter) Close() error {
	f.cache.Close()
	return nil
}

// Measure implements sdk.Measurer.
func (f *Filter) Measure() []sdk.Metric {
	return []sdk.Metric{
		{Name: "lookup_cache_hits_total", Help: "Lookups that needed no request of their own.", Value: float64(f.hits.Load())},
		{Name: "lookup_requests_total", Help: "Lookups that were sent.", Value: float64(f.calls.Load())},
		{Name: "lookup_failures_total", Help: "Lookups that were sent and failed.", Value: float64(f.failures.Load())},
	}
}

// Filter implements sdk.Filter. It fails only when ctx ends, and then says how many events it has finished.
func (f *Filter) Filter(ctx context.Context, events []*event.Event) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	b := newBatch(ctx, f)
	defer b.close()
	f.cache.Expire(func(c *cached) bool { return b.now.After(c.expires) })
	answers := make([]Answer, f.Questions)
	s := new(edit.Scratch)
	add := b.add
	asked := 0
	for done, e := range events {
		for asked < len(events) && (asked == done || b.hasRoom()) {
			f.Ask(events[asked], s, add)
			asked++
		}
		for i := range answers {
			answers[i] = b.next()
		}
		if ctx.Err() != nil {
			return interrupted{ctx.Err(), done}
		}
		f.Apply(e, answers, s)
	}
	return nil
}

// interrupted tells the engine where to go on.
type interrupted struct {
	error
	filtered int
}

func (i interrupted) Filtered() int { return i.filtered }
