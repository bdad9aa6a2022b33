package admin

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

const (
	// maxReplays bounds the replays of dead letters that run at once. Each holds a batch, or a few copies of
	// one large event.
	maxReplays = 2
	// stuckCheckInterval is how often a waiting replay looks for a stuck one that it can end.
	stuckCheckInterval = time.Second
)

// replayTurns lets maxReplays replays run at a time. A replay into a stuck pipeline may wait for ever,
// so it is ended when a replay into a pipeline that is not stuck needs its turn.
type replayTurns struct {
	taken chan struct{} // has a value for each replay that is running
	// stuck returns the names of the pipelines that are stuck.
	stuck func() []string

	mu      sync.Mutex
	running []*runningReplay // oldest first
}

type runningReplay struct {
	pipeline string
	cancel   context.CancelCauseFunc
}

func newReplayTurns(stuck func() []string) *replayTurns {
	return &replayTurns{taken: make(chan struct{}, maxReplays), stuck: stuck}
}

// run calls replay when it has a turn.
func (t *replayTurns) run(ctx context.Context, pipeline string, replay func(context.Context) error) error {
	if err := t.take(ctx, pipeline); err != nil {
		return err
	}
	defer func() { <-t.taken }()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	r := &runningReplay{pipeline, cancel}
	t.add(r)
	defer t.remove(r)
	return replay(ctx)
}

func (t *replayTurns) take(ctx context.Context, pipeline string) error {
	for {
		select {
		case t.taken <- struct{}{}:
			return nil
		case <-time.After(stuckCheckInterval):
			t.makeRoomFor(pipeline)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// makeRoomFor ends the oldest replay into a stuck pipeline, unless the given pipeline is stuck too.
func (t *replayTurns) makeRoomFor(pipeline string) {
	t.mu.Lock() // also so that only one waiting replay at a time holds a pipeline's status
	defer t.mu.Unlock()
	stuck := t.stuck()
	if slices.Contains(stuck, pipeline) {
		return
	}
	for _, r := range t.running {
		if slices.Contains(stuck, r.pipeline) {
			r.cancel(fmt.Errorf("the replay was ended because pipeline %q is stuck and pipeline %q had a replay waiting. "+
				"Nothing is lost: fix what `pipeline status` names, and replay again", r.pipeline, pipeline))
			return
		}
	}
}

func (t *replayTurns) add(r *runningReplay) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.running = append(t.running, r)
}

func (t *replayTurns) remove(r *runningReplay) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.running = slices.DeleteFunc(t.running, func(other *runningReplay) bool { return other == r })
}
