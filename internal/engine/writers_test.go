package engine

import (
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
		if r.stop(); delivered.Load() != 1 {
			t.Errorf("%s: %d events were delivered, want 1", kind, delivered.Load())
		}
	}
}
