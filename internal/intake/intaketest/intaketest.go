// Package intaketest runs an input against a sink that collects its events.
package intaketest

import (
	"context"
	"io"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Sink is an intake.Sink with a real account. It takes every batch at once, unless it is stalled.
type Sink struct {
	Account *accounting.Account
	// Stop ends the input's Run and closes it. It also runs when the test ends.
	Stop func()
	// Cancel only tells the input to stop, so a test can act before Stop checks the account.
	Cancel func()

	t        testing.TB
	draining context.Context

	mu      sync.Mutex
	events  []*event.Event
	stamps  []event.Stamp
	stalled bool
	held    []func()
	refusal *accounting.Refusal
	counts  map[string]int
}

// Run opens and runs an input with a budget of the given size. When the test ends, it checks that
// the input has given back all its memory.
func Run(t testing.TB, input sdk.Input, budget int64) *Sink {
	t.Helper()
	account := accounting.NewPool(nil).NewBudget(budget, accounting.Watermarks{High: 0.8, Low: 0.6}).Open("test")
	draining, giveUp := context.WithTimeout(context.Background(), 5*time.Minute)
	s := &Sink{Account: account, t: t, draining: draining, counts: map[string]int{}}
	if opener, ok := input.(sdk.Opener); ok {
		log := slog.New(slog.NewTextHandler(t.Output(), nil))
		env := sdk.Env{Node: "node", Pipeline: "test", Name: "input", Log: log, Dir: t.TempDir(), Memory: account}
		if err := opener.Open(t.Context(), env); err != nil {
			t.Fatalf("Open: %v", err)
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	s.Cancel = cancel
	ended := make(chan error, 1)
	go func() { ended <- input.Run(ctx, s) }()
	s.Stop = sync.OnceFunc(func() {
		defer giveUp()
		cancel()
		s.Resume()
		if err := <-ended; err != nil {
			t.Errorf("Run: %v", err)
		}
		if closer, ok := input.(io.Closer); ok {
			if err := closer.Close(); err != nil {
				t.Errorf("Close: %v", err)
			}
		}
		if err := account.Close(); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(s.Stop)
	return s
}

// Stall makes batches stay charged and unacknowledged until Resume.
func (s *Sink) Stall() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stalled = true
}

// Resume takes the batches that were held.
func (s *Sink) Resume() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, take := range s.held {
		take()
	}
	s.stalled, s.held = false, nil
}

// SetRefusal sets what Refusal returns.
func (s *Sink) SetRefusal(refusal *accounting.Refusal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refusal = refusal
}

// Until returns once the condition holds, and fails the test if that takes a minute.
func (s *Sink) Until(what string, condition func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Await returns the events taken so far, once there are at least n.
func (s *Sink) Await(n int) []*event.Event {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		s.mu.Lock()
		events := s.events[:len(s.events):len(s.events)]
		s.mu.Unlock()
		if len(events) >= n {
			return events
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("got %d events, want %d", len(events), n)
		}
	}
}

// Stamps returns those passed to EmitFrom.
func (s *Sink) Stamps() []event.Stamp {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.stamps)
}

// Count returns the refusals, or the dropped events, with a reason.
func (s *Sink) Count(reason string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts[reason]
}

// NewBatch implements sdk.Sink.
func (s *Sink) NewBatch(ctx context.Context, size int) (*event.Batch, error) {
	return intake.NewBatch(ctx, s, s.Account, size)
}

// Emit implements sdk.Sink.
func (s *Sink) Emit(batch *event.Batch, safe func(error)) {
	take := func() {
		if batch != nil {
			for e := range event.Events(batch.Span()) {
				s.events = append(s.events, event.New().Insert(e))
			}
		}
		batch.Free()
		if safe != nil {
			safe(nil)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stalled {
		s.held = append(s.held, take)
	} else {
		take()
	}
}

// EmitFrom implements intake.Sink. It records the stamp, and drops no repeats.
func (s *Sink) EmitFrom(entry intake.WriterEntry, safe func(error)) error {
	s.mu.Lock()
	s.stamps = append(s.stamps, entry.Stamp)
	s.mu.Unlock()
	s.Emit(entry.Batch, safe)
	return nil
}

// Draining implements intake.Sink.
func (s *Sink) Draining() context.Context { return s.draining }

// Delivering implements intake.Sink.
func (s *Sink) Delivering() context.Context { return s.draining }

// Confirmation implements intake.Sink. Like a WAL's, a stalled sink's events are not safe yet.
func (s *Sink) Confirmation() intake.Confirmation { return intake.Synced }

// Awaited implements intake.Sink.
func (s *Sink) Awaited(string) bool { return false }

// Refusal implements intake.Sink.
func (s *Sink) Refusal() *accounting.Refusal {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.refusal
}

// Refused implements intake.Sink.
func (s *Sink) Refused(refusal *accounting.Refusal) { s.Dropped(string(refusal.Reason), 1) }

// SenderRefused implements intake.Sink. It counts under "refused " and the reason.
func (s *Sink) SenderRefused(reason accounting.Reason, _ string) {
	s.Dropped("refused "+string(reason), 1)
}

// CodecFailed implements intake.Sink. It counts under "codec".
func (s *Sink) CodecFailed(events int) { s.Dropped("codec", events) }

// Dropped implements intake.Sink.
func (s *Sink) Dropped(reason string, events int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[reason] += events
}
