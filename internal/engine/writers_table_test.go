package engine

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/queue"
	"github.com/pipeline/pipeline/internal/intake"
)

// tableRig is a writerTable with a clock that the test moves.
type tableRig struct {
	*writerTable
	clock     time.Time
	forgotten []string
}

func newTableRig(t *testing.T, dataDir string) *tableRig {
	queues, err := queue.Open(queue.Options{Pipeline: "p", DataDir: dataDir})
	if err != nil {
		t.Fatal(err)
	}
	defer queues.Close()
	r := &tableRig{writerTable: newWriterTable(queues), clock: time.Now()}
	r.now = func() time.Time { return r.clock }
	r.forget = func(writer string) { r.forgotten = append(r.forgotten, writer) }
	return r
}

func (r *tableRig) send(writer string, maxWriters int, safe func(error)) (admission, error) {
	return r.admit(intake.WriterEntry{Stamp: event.Stamp{Writer: writer, Sequence: 1, Time: 1}, MaxWriters: maxWriters}, safe)
}

func TestAnIdleWriterMakesRoomAfterARestartAndItsRetryIsStillARepeat(t *testing.T) {
	dir := t.TempDir()
	queues, err := queue.Open(queue.Options{Pipeline: "p", DataDir: dir})
	if err != nil {
		t.Fatal(err)
	}
	if err := queues.Append(t.Context(), queue.Entry{Stamp: event.Stamp{Writer: "old", Sequence: 1, Time: 1}}); err != nil {
		t.Fatal(err)
	}
	if _, err := queues.Close(); err != nil {
		t.Fatal(err)
	}

	r := newTableRig(t, dir)
	if _, err := r.send("new", 1, nil); err == nil || !strings.Contains(err.Error(), "max_writers is 1") {
		t.Fatalf("a new writer beside an active one: %v", err)
	}
	r.clock = r.clock.Add(writerIdleAfter)
	if _, err := r.send("new", 1, nil); err != nil {
		t.Fatal(err)
	}
	r.clock = r.clock.Add(1000 * time.Hour)
	if a, err := r.send("old", 1, nil); err != nil || !a.repeat {
		t.Errorf("the idle writer's retry: %+v, %v", a, err)
	}
}

func TestARefusalAgreesWithTheCountOfActiveWriters(t *testing.T) {
	r := newTableRig(t, t.TempDir())
	for i, want := range []string{"has 1 active writer, and", "has 2 active writers, and"} {
		maxWriters := i + 1
		if _, err := r.send(fmt.Sprint("pod-", i), maxWriters, nil); err != nil {
			t.Fatal(err)
		}
		if _, err := r.send("new", maxWriters, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAWriterThatAwaitsItsAnswerIsNotIdle(t *testing.T) {
	r := newTableRig(t, t.TempDir())
	waiting, _ := r.send("waiting", 1, func(error) {})
	r.clock = r.clock.Add(time.Hour)
	if _, err := r.send("new", 1, nil); err == nil {
		t.Fatal("it took the place of a writer with an entry in flight")
	}
	waiting.safe(nil)
	r.clock = r.clock.Add(writerIdleAfter)
	if _, err := r.send("new", 1, nil); err != nil {
		t.Fatal(err)
	}
}

func TestAFullWriterTableForgetsOnlyThoseSilentForLongerThanAnyRetry(t *testing.T) {
	const maxWriters = minStamps / stampsPerWriter
	r := newTableRig(t, t.TempDir())
	for i := range minStamps {
		r.writers[fmt.Sprint("pod-", i)] = &writerState{heard: r.clock.Add(time.Duration(i))}
	}
	r.clock = r.clock.Add(2 * maxRetryAfter)
	if _, err := r.send("new", maxWriters, nil); err == nil {
		t.Fatalf("it forgot %v, which may yet retry", r.forgotten)
	}
	r.clock = r.clock.Add(writerForgetAfter)
	for _, writer := range []string{"new", "newer"} {
		if _, err := r.send(writer, maxWriters, nil); err != nil {
			t.Fatal(err)
		}
	}
	if !slices.Equal(r.forgotten, []string{"pod-0", "pod-1"}) || len(r.writers) != minStamps {
		t.Errorf("it forgot %v, and knows %d", r.forgotten, len(r.writers))
	}
}
