package engine

import (
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/event"
)

func TestTapGivesUpWithinABatchOnceItsEffortIsSpent(t *testing.T) {
	slow, offered := &tap{Tap: Tap{Rate: 100}}, 0
	slow.sample(func(yield func(*event.Event) bool) {
		for offered < 10 {
			time.Sleep(tapEffort) // stands for a costly condition
			offered++
			if !yield(event.New()) {
				return
			}
		}
	})
	if offered != 1 {
		t.Errorf("it looked at %d events", offered)
	}
}
