package engine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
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

func TestWritersEntriesThatAStopCouldNotFilterArriveOnceAndInOrder(t *testing.T) {
	for _, diskFails := range []bool{false, true} {
		inBubble(t, func(t *testing.T, r *rig) {
			delivered := r.record()
			var answers transcript
			send := func() {
				for i, text := range []string{"stuck", "behind"} {
					entry := intake.WriterEntry{Stamp: event.Stamp{Writer: "edge", Sequence: uint64(1 + i), Time: 1000}, Batch: r.line(text), MaxWriters: 1}
					if err := r.sink.EmitFrom(entry, func(err error) { answers.add(fmt.Sprint(err == nil)) }); err != nil {
						t.Fatal(err)
					}
				}
			}
			r.filter = func() error { return errors.New("not now") }
			r.configure("", relay+"queue = 'wal'\nfilter = [{ type = 'fake', when = 'message == \"stuck\"' }]")
			r.start()
			send()
			obstacle := filepath.Join(r.dataDir, "unfiltered")
			if diskFails {
				if err := os.WriteFile(obstacle, nil, 0o600); err != nil {
					t.Fatal(err)
				}
			}
			if err := r.Stop(t.Context()); (err != nil) != diskFails {
				t.Errorf("diskFails = %v, and the stop returned %v", diskFails, err)
			}
			answers.expect(t, fmt.Sprint(!diskFails), fmt.Sprint(!diskFails))
			if diskFails {
				if err := os.Remove(obstacle); err != nil {
					t.Fatal(err)
				}
			}

			r.filter = func() error { return nil }
			r.start()
			send() // as a writer does that has missed its answers
			r.stopClean()
			delivered.expect(t, "stuck", "behind")
		})
	}
}
