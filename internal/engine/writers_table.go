package engine

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/queue"
	"github.com/pipeline/pipeline/internal/intake"
)

// A writer expires in two steps, so that making room for new ones lets no retry through twice.
const (
	// writerIdleAfter is the silence after which a writer no longer counts towards max_writers. Its
	// last stamp is kept.
	writerIdleAfter = time.Minute
	// writerForgetAfter is the silence after which its stamp may go too, if the table is full. It is
	// well above the longest wait between two tries of a forward output.
	writerForgetAfter = 3 * maxRetryAfter
	// The table holds stampsPerWriter times max_writers, and at least minStamps.
	stampsPerWriter = 4
	minStamps       = 4096
)

var errEarlierEntryFailed = errors.New("an earlier entry of this writer could not be saved")

// writerTable knows each upstream writer's last admitted entry, and so which entries are repeats.
// It is safe for concurrent use.
type writerTable struct {
	// localTime is that of the last local entry that the log had at the start.
	localTime int64
	forget    func(writer string)
	now       func() time.Time

	mu      sync.Mutex
	writers map[string]*writerState
}

type writerState struct {
	last     event.Stamp // zero before its first entry
	heard    time.Time   // when it last sent or was answered; after a restart, the start
	inFlight int         // entries that it still awaits an answer for
	failures int         // entries that could not be saved
}

// admission is what to do with a writer's entry.
type admission struct {
	// repeat means that the events must be dropped. The sender is still answered in its turn, when
	// the original is safe.
	repeat bool
	stamp  event.Stamp // to log it under; zero for a repeat
	below  uint64      // events with a lower offset are repeats
	safe   func(error) // to call in place of the sender's
}

func newWriterTable(queues *queue.Log) *writerTable {
	t := &writerTable{forget: queues.ForgetWriter, now: time.Now, writers: map[string]*writerState{}}
	started := t.now()
	for _, last := range queues.Writers() {
		if last.Writer == "" {
			t.localTime = last.Time
			continue
		}
		w := &writerState{heard: started}
		if !last.Frontier { // the entries that it covers may be yet to come, with earlier times
			w.last = last
		}
		t.writers[last.Writer] = w
	}
	return t
}

// isRepeat reports what admit would find, and changes nothing.
func (t *writerTable) isRepeat(stamp event.Stamp) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	w := t.writers[stamp.Writer]
	return w != nil && queue.Repeats(stamp, w.last)
}

// admit judges an entry and notes it as its writer's last. The caller must send entries to the log in
// the order of these calls.
func (t *writerTable) admit(entry intake.WriterEntry, safe func(error)) (admission, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	stamp := entry.Stamp
	w := t.writers[stamp.Writer]
	if w == nil {
		if err := t.makeRoomLocked(entry.MaxWriters); err != nil {
			return admission{}, fmt.Errorf("writer %q is one too many: %w", stamp.Writer, err)
		}
		w = new(writerState)
		t.writers[stamp.Writer] = w
	}
	w.heard = t.now()
	if stamp.Frontier {
		return admission{stamp: stamp, safe: safe}, nil
	}
	previous := w.last
	a := admission{repeat: queue.Repeats(stamp, previous)}
	if !a.repeat {
		stamp.Time = max(stamp.Time, previous.Time)
		a.stamp = stamp
		w.last = stamp
		if entry.Numbered && queue.Continues(stamp, previous) {
			a.below = previous.Sequence
		}
	}
	if safe != nil {
		w.inFlight++
		failures := w.failures
		a.safe = func(err error) { safe(t.settle(w, previous, failures, err)) }
	}
	return a, nil
}

// settle takes back an entry that was not saved, so that the writer's retry is not taken for a repeat.
// What was admitted meanwhile relied on it, and fails too.
func (t *writerTable) settle(w *writerState, previous event.Stamp, failures int, err error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	w.inFlight--
	w.heard = t.now()
	if w.failures != failures {
		return errors.Join(err, errEarlierEntryFailed)
	}
	if err != nil {
		w.failures++
		previous.Time = w.last.Time
		w.last = previous
	}
	return err
}

// makeRoomLocked returns why the table cannot take a new writer. If it is full, it forgets the writers
// that have been silent for longest.
func (t *writerTable) makeRoomLocked(maxWriters int) error {
	now := t.now()
	active := 0
	for _, w := range t.writers {
		if w.inFlight > 0 || now.Sub(w.heard) < writerIdleAfter {
			active++
		}
	}
	if active == 1 && maxWriters == 1 {
		return fmt.Errorf("the pipeline has 1 active writer, and max_writers is 1. Raise it, or wait until that writer has been silent for %s",
			writerIdleAfter)
	}
	if active >= maxWriters {
		return fmt.Errorf("the pipeline has %d active writers, and max_writers is %d. Raise it, or wait until one has been silent for %s",
			active, maxWriters, writerIdleAfter)
	}
	for len(t.writers) >= minStamps && len(t.writers)/stampsPerWriter >= maxWriters {
		name, oldest := t.longestSilentLocked()
		if now.Sub(oldest.heard) < writerForgetAfter {
			return fmt.Errorf("the pipeline has heard from %d writers within %s, and max_writers is %d. Raise it, or give each sender a name that does not change",
				len(t.writers), writerForgetAfter, maxWriters)
		}
		delete(t.writers, name)
		t.forget(name)
	}
	return nil
}

// longestSilentLocked needs a writer with nothing in flight. Among those restored at the start, the
// times of their stamps decide.
func (t *writerTable) longestSilentLocked() (name string, oldest *writerState) {
	for candidate, w := range t.writers {
		if w.inFlight > 0 {
			continue
		}
		if oldest == nil || w.heard.Before(oldest.heard) || w.heard.Equal(oldest.heard) && w.last.Time < oldest.last.Time {
			name, oldest = candidate, w
		}
	}
	return name, oldest
}
