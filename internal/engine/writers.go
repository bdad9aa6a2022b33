package engine

import (
	"errors"
	"fmt"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/intake"
)

// mostEventless bounds the frontiers and repeats that may wait in a lane.
const mostEventless = 4096

// writer is what a pipeline knows of an upstream. The upstream lane's mutex guards it, so entries
// are judged in the order in which they are logged.
type writer struct {
	last     event.Stamp // of the latest entry admitted; its Writer is empty before the first
	failures int
}

var errOriginalFailed = errors.New("an earlier entry of this writer could not be saved")

// admit adds an upstream's entry to its lane, unless it is a repeat: then only its turn is added,
// which is safe once the original is.
func (p *pipeline) admit(entry intake.WriterEntry, j *job) error {
	l, stamp := p.upstream, entry.Stamp
	l.mu.Lock()
	defer l.mu.Unlock()
	w := p.writers[stamp.Writer]
	if w == nil && len(p.writers) >= entry.MaxWriters {
		return fmt.Errorf("writer %q is one too many: the pipeline knows %d, and max_writers is %d",
			stamp.Writer, len(p.writers), entry.MaxWriters)
	}
	if w == nil {
		w = new(writer)
		p.writers[stamp.Writer] = w
	}
	previous := w.last
	continues := previous.Writer != "" && previous.Epoch == stamp.Epoch
	repeat := continues && !stamp.Frontier && stamp.Sequence <= previous.Sequence
	if (repeat || j.input == nil) && l.eventless >= mostEventless {
		return &accounting.Refusal{Reason: accounting.InputPressure, Detail: "too many frontiers and repeats wait for the log"}
	}
	switch {
	case repeat:
		j.input.Free()
		j.input = nil
		j.source.counts.repeats.Add(1)
	case stamp.Frontier:
		j.stamp = stamp
	default:
		stamp.Time = max(stamp.Time, previous.Time)
		j.stamp = stamp
		w.last = stamp
		if entry.Numbered && continues {
			j.below = previous.Sequence
		}
	}
	if safe := j.safe; safe != nil && !stamp.Frontier {
		failures := w.failures
		j.safe = func(err error) { safe(p.settle(w, previous, failures, err)) }
	}
	j.source.count(j)
	l.add(j)
	return nil
}

// settle forgets an entry that was not saved, so that the writer's retry is not taken for a repeat.
// What was admitted meanwhile relied on it, and fails too.
func (p *pipeline) settle(w *writer, previous event.Stamp, failures int, err error) error {
	p.upstream.mu.Lock()
	defer p.upstream.mu.Unlock()
	if w.failures != failures {
		return errors.Join(err, errOriginalFailed)
	}
	if err != nil {
		w.failures++
		previous.Time = w.last.Time
		w.last = previous
	}
	return err
}
