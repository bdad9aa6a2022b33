package queue

import (
	"testing"

	"github.com/pipeline/pipeline/core/queue/internal/merge"
	"github.com/pipeline/pipeline/core/wal"
)

func FuzzCursorState(f *testing.F) {
	for _, p := range []checkpoint{{epoch: 7}, {epoch: 7, byTime: true, partial: []uint64{3, 900}, progress: merge.Since(10, 20, 30)}} {
		f.Add(p.cursor().State)
	}
	f.Add([]byte{1, 0xff, 0xff, 0xff, 0xff, 0x0f})
	f.Fuzz(func(t *testing.T, state []byte) {
		p := checkpointOf(wal.Cursor{Position: 10, Offset: 5, State: state}, 1)
		if p.epoch == 0 || p.Position != 10 || p.byTime && p.progress.Floor() != 10 {
			t.Fatalf("the state moved the cursor to %+v", p)
		}
		again := checkpointOf(p.cursor(), 1)
		same(t, again.cursor().State, p.cursor().State)
	})
}
