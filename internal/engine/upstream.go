package engine

import (
	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/intake"
)

// maxEventless bounds the frontiers and repeats that may wait in a lane.
const maxEventless = 4096

// admit adds a writer's entry to its lane. Of a repeat only the acknowledgement is added, which so
// comes after that of the original. Entries are judged under the scheduler's mutex, and therefore in
// the order in which they are logged.
func (p *pipeline) admit(entry intake.WriterEntry, j *job) error {
	s := p.scheduler
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.upstream.eventless >= maxEventless && (j.input.batch == nil || p.writers.isRepeat(entry.Stamp)) {
		return &accounting.Refusal{Reason: accounting.InputPressure, Detail: "too many frontiers and duplicate requests are waiting to enter the WAL or the queues"}
	}
	admitted, err := p.writers.admit(entry, j.safe)
	if err != nil {
		return err
	}
	if admitted.repeat {
		j.input.batch.Free()
		j.input = segment{}
		j.source.counts.repeats.Add(1)
	}
	j.stamp = admitted.stamp
	j.safe = admitted.safe
	j.input.below = admitted.below
	j.source.count(j)
	s.upstream.addLocked(j)
	return nil
}
