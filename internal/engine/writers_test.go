package engine

import (
	"errors"
	"testing"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/intake"
)

func TestEntryIsNoRepeatOfAFrontierFromBeforeARestart(t *testing.T) {
	for _, kind := range []string{"memory", "wal"} {
		r := newRig(t)
		delivered := r.count()
		emit := func(stamp event.Stamp, batch *event.Batch) {
			if err := r.sink.EmitFrom(intake.WriterEntry{Stamp: stamp, Batch: batch, MaxWriters: 1}, nil); err != nil {
				t.Fatal(err)
			}
		}
		r.configure("", relay+"queue = '"+kind+"'")
		r.start()
		emit(event.Stamp{Writer: "edge", Sequence: 1, Time: 3000, Frontier: true}, nil)
		r.stop()
		r.start()
		for range 2 {
			emit(event.Stamp{Writer: "edge", Sequence: 1, Time: 1000}, r.line("a"))
		}
		r.stop()
		if delivered.Load() != 1 {
			t.Errorf("%s: %d events were delivered, want 1", kind, delivered.Load())
		}
	}
}

func TestEntryLostAtAStopIsNotTakenForARepeatOfTheOneBehindIt(t *testing.T) {
	r := newRig(t)
	delivered := r.count()
	send := func() {
		for i, text := range []string{"stuck", "behind"} {
			stamp := event.Stamp{Writer: "edge", Sequence: uint64(1 + i), Time: 1000}
			if err := r.sink.EmitFrom(intake.WriterEntry{Stamp: stamp, Batch: r.line(text), MaxWriters: 1}, func(error) {}); err != nil {
				t.Fatal(err)
			}
		}
	}
	const keys = relay + "queue = 'wal'\nfilter = [{ type = 'fake', when = 'message == \"stuck\"' }]"
	r.filter = func() error { return errors.New("not now") }
	r.configure("shutdown_timeout = '100ms'", keys)
	r.start()
	send()
	if err := r.Stop(t.Context()); err == nil {
		t.Fatal("the stop succeeded although an event was never filtered")
	}

	r.filter = func() error { return nil }
	r.configure("", keys)
	r.start()
	send() // neither was acknowledged
	r.stop()
	if delivered.Load() != 2 {
		t.Errorf("%d events were delivered, want 2", delivered.Load())
	}
}
