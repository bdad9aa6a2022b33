package queue

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/internal/vfs"
	"github.com/pipeline/pipeline/core/queue/internal/journal"
)

const unfilteredSuffix = ".batches"

// Unfiltered marks an entry whose batch the filters had not finished when the pipeline stopped. The
// batch may hold JSON text and offsets. [Log.NextSaved] returns its events after the next start.
type Unfiltered struct {
	// Skip is how many of the first events to leave out, because they have been filtered already.
	Skip int
	// Below leaves out the events with a lower offset, which are repeats.
	Below uint64
	// Stage is the caller's name for the place in its filters where the events are to go on. The log only
	// stores it.
	Stage string
}

// A frame's note is these flags, the length of the stage as a varint, the stage, and the writer's name.
const (
	flagFiltered = 1 << iota
	flagPartial
)

// savedHeader is what a frame of an unfiltered file says besides its events.
type savedHeader struct {
	stamp    event.Stamp
	filtered bool
	partial  bool
	stage    string
}

// appendTo appends a frame for a span, up to the span's records.
func (h savedHeader) appendTo(dst []byte, span event.Span) []byte {
	var flags byte
	if h.filtered {
		flags |= flagFiltered
	}
	if h.partial {
		flags |= flagPartial
	}
	note := binary.AppendUvarint([]byte{flags}, uint64(len(h.stage)))
	header := journal.Header{Count: span.Count, First: h.stamp.Epoch, End: h.stamp.Sequence, Time: h.stamp.Time}
	return journal.AppendHead(dst, header, string(note)+h.stage+h.stamp.Writer, span.AppendPreamble(nil), span.Records)
}

// readSaved returns a frame's header and packed events, which are valid until the reader's next body.
func readSaved(r *journal.Reader, f journal.Frame) (savedHeader, []byte, error) {
	note, payload, err := r.Body(f)
	if err != nil {
		return savedHeader{}, nil, err
	}
	if len(note) < 2 {
		return savedHeader{}, nil, journal.ErrDamaged
	}
	flags := note[0]
	length, n := binary.Uvarint(note[1:])
	if n <= 0 || length > uint64(len(note)-1-n) {
		return savedHeader{}, nil, journal.ErrDamaged
	}
	names := string(note[1+n:])
	return savedHeader{
		stamp:    event.Stamp{Writer: names[length:], Epoch: f.First, Sequence: f.End, Time: f.Time},
		filtered: flags&flagFiltered != 0,
		partial:  flags&flagPartial != 0,
		stage:    names[:length],
	}, payload, nil
}

// unfilteredWriter saves the entries of a stopping pipeline, from the first unfiltered one on. It
// takes the filtered ones behind that too, since in the queues they would overtake it.
//
// It always writes a new file. Those of earlier runs are deleted only once all their entries are safe
// again, so a crash at any moment can repeat events but not lose them.
type unfilteredWriter struct {
	fs   vfs.FS
	path string
	// flushQueues waits until the entries that went to the queues are safe. A sender may take one
	// acknowledgement to cover all that came before.
	flushQueues func() error
	active      atomic.Bool

	mu         sync.Mutex
	file       vfs.File
	size       int64
	written    int64 // events
	synced     int64 // events
	writeErr   error
	syncErr    error
	pending    []func(error) // the Safe of each entry that awaits a sync
	confirming chan struct{} // nil unless a goroutine works through pending; closed when it ends
	closed     bool
}

// appendUnfiltered saves an entry for the next start, and frees its batch.
func (l *Log) appendUnfiltered(e Entry) error {
	l.Spill()
	return l.unfiltered.append(&e)
}

// flushQueues waits until every entry that a spilling log has taken is on disk and acknowledged.
func (l *Log) flushQueues() error {
	if l.durable() {
		synced := make(chan error, 1)
		l.wal.Barrier(func(err error) { synced <- err })
		return <-synced
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.syncSpillsLocked()
	l.notifyLocked()
	if err := l.waitUntilLocked(context.Background(), func() bool { return !l.acks.running }); err != nil {
		return err
	}
	if _, ok := l.acks.safeLocked(false); !ok {
		return errors.New("earlier events could not be saved")
	}
	return nil
}

func (w *unfilteredWriter) append(e *Entry) error {
	w.active.Store(true)
	w.mu.Lock()
	defer w.mu.Unlock()
	defer e.Batch.Free() // under the mutex, and so before Safe can be called
	if w.closed {
		return ErrClosed
	}
	if w.writeErr == nil && w.syncErr == nil {
		w.writeErr = w.writeEntryLocked(e)
	}
	if err := w.errLocked(); err != nil {
		return err
	}
	if e.Safe == nil {
		return nil
	}
	w.pending = append(w.pending, e.Safe)
	if w.confirming == nil {
		w.confirming = make(chan struct{})
		go w.confirmPending()
	}
	return nil
}

func (w *unfilteredWriter) errLocked() error {
	if err := cmp.Or(w.writeErr, w.syncErr); err != nil {
		return fmt.Errorf("saving the events that are not yet filtered: %w", err)
	}
	return nil
}

// writeEntryLocked writes a local entry in small frames. A writer's entry is one frame, so that a
// crash leaves all of it or none. Frontiers are left out: their writers send newer ones.
func (w *unfilteredWriter) writeEntryLocked(e *Entry) error {
	span := e.span()
	local := e.Stamp.Writer == ""
	if e.Stamp.Frontier || local && span.Count == 0 {
		return nil
	}
	header := savedHeader{stamp: e.Stamp, filtered: e.Unfiltered == nil, partial: e.Partial}
	var omit Unfiltered
	if e.Unfiltered != nil {
		omit = *e.Unfiltered
		header.stage = omit.Stage
	}
	frameSize := math.MaxInt
	if local {
		frameSize = partSize
	}
	frame := event.NewHeapBatch(min(len(span.Records), frameSize))
	for next := range event.Events(span) {
		omit.Skip--
		if omit.Skip >= 0 || next.Offset() < omit.Below {
			continue
		}
		if frame.Len() > 0 && frame.Size()+next.Size() > frameSize {
			if err := w.writeFrameLocked(header, frame.Span()); err != nil {
				return err
			}
			frame.Reset()
		}
		frame.Append(next)
	}
	if local && frame.Len() == 0 {
		return nil
	}
	return w.writeFrameLocked(header, frame.Span())
}

func (w *unfilteredWriter) writeFrameLocked(header savedHeader, span event.Span) error {
	var head []byte
	if w.file == nil {
		if err := w.createLocked(); err != nil {
			return err
		}
		head = journal.AppendStart(nil)
	}
	head = header.appendTo(head, span)
	if err := w.file.WritePairAt(head, span.Records, w.size); err != nil {
		return err
	}
	w.size += int64(len(head) + len(span.Records))
	w.written += int64(span.Count)
	return nil
}

func (w *unfilteredWriter) createLocked() error {
	dir := filepath.Dir(w.path)
	if err := w.fs.MkdirAll(dir); err != nil {
		return err
	}
	file, err := w.fs.Create(w.path)
	if err != nil {
		return err
	}
	w.file = file
	return w.fs.SyncDir(dir)
}

// confirmPending is a group commit: one sync covers every entry that was written before it began.
func (w *unfilteredWriter) confirmPending() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.pending) > 0 {
		covered := w.pending
		w.pending = nil
		err := w.syncLocked()
		w.mu.Unlock()
		err = cmp.Or(w.flushQueues(), err)
		for _, safe := range covered {
			safe(err)
		}
		w.mu.Lock()
	}
	close(w.confirming)
	w.confirming = nil
}

// syncLocked drops the mutex. A failure is final, because the kernel may have discarded the pages.
func (w *unfilteredWriter) syncLocked() error {
	if w.file == nil || w.syncErr != nil {
		return w.syncErr
	}
	file := w.file
	written := w.written
	w.mu.Unlock()
	err := file.Sync()
	w.mu.Lock()
	w.syncErr = err
	if err == nil {
		w.synced = written
	}
	return err
}

// close syncs the file. Entries for which append failed are the caller's to count.
func (w *unfilteredWriter) close() (Leftover, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return Leftover{}, nil
	}
	w.closed = true
	if confirming := w.confirming; confirming != nil {
		w.mu.Unlock()
		<-confirming
		w.mu.Lock()
	}
	_ = w.syncLocked() // errLocked reports it
	if w.file != nil {
		_ = w.file.Close() // the sync has decided what is saved
	}
	return Leftover{Saved: w.synced, Lost: w.written - w.synced}, w.errLocked()
}
