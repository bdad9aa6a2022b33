package wal

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/internal/vfs"
)

// Room says how much of [Options.MaxSize] an append may use.
type Room int

const (
	// Normal stops a sixteenth short of it. Frontiers may use half of that margin.
	Normal Room = iota
	// Slack uses all of it. It is for entries that were admitted before the log began to refuse, so
	// its success does not end that refusal.
	Slack
	// Unlimited goes beyond it. It is for entries that would otherwise be lost.
	Unlimited
)

// retryDelay is how often a disk that is full or failing is tried again.
const retryDelay = 250 * time.Millisecond

var errMaxSize = errors.New("max_size is reached")

// Append writes an entry, and later calls done, if it is not nil, with the entry as the log has
// completed it. The local writer's entries get the next sequence, and a time no earlier than the
// last one's.
//
// Append never waits for room. If the log is full or has failed it returns an
// [*accounting.Refusal]. After any error nothing was taken and done is not called.
//
// Otherwise payload must stay as it is until done is called, which happens once the entry is synced,
// in the order of the appends, on a goroutine of the log's. Failed syncs are overcome by writing
// again, so done gets an error only if Close comes first. It must not call Close.
func (l *Log) Append(e Entry, payload []byte, room Room, done func(Entry, error)) error {
	if len(payload) > maxPayload || len(e.Stamp.Writer) > maxName || len(e.Output) > maxName ||
		e.Count < 0 || e.Count > math.MaxInt32 {
		return fmt.Errorf("an entry of %d events in %d bytes is past the WAL's limits: 2 GiB, and names under 64 KiB",
			e.Count, len(payload))
	}
	e.Size = len(payload)
	e.checksum = checksum(0, payload)

	l.appendMu.Lock()
	defer l.appendMu.Unlock()
	if e.Stamp.Writer == "" {
		e.Stamp.Sequence = l.local.Sequence
		e.Stamp.Time = max(e.Stamp.Time, l.local.Time)
		if !e.Stamp.Frontier {
			e.Stamp.Sequence++
		}
	}
	for {
		err := l.tryAppendLocked(e, payload, room, done)
		switch {
		case err == nil:
			return nil
		case (errors.Is(err, errMaxSize) || vfs.IsFull(err)) && l.reclaim():
			continue
		}
		if err := l.refuse(err, &e, room); err != nil {
			return err
		}
	}
}

// tryAppendLocked makes one attempt. The caller holds appendMu.
func (l *Log) tryAppendLocked(e Entry, payload []byte, room Room, done func(Entry, error)) error {
	size := e.frameSize()
	l.mu.Lock()
	err := l.admitLocked(&e, room)
	written := l.written
	synced := l.end
	segments := len(l.segments)
	target := min(max(l.maxSize/16, minSegment), maxSegment)
	spare := l.maxSize - l.sizeLocked() - size - segmentHeader
	l.mu.Unlock()
	if errors.Is(err, errMaxSize) && segments == 1 {
		// Only a sealed segment can be deleted.
		return firstError(l.syncAndSealLocked(), err)
	}
	if err != nil {
		return err
	}

	if l.active == nil || l.active.byteAt(written.Position)+size > target {
		if err := l.syncAndSealLocked(); err != nil {
			return err
		}
		if err := l.startSegmentLocked(); err != nil {
			return err
		}
	}
	e.Offset = written.Offset
	e.Position = written.Position
	e.Next = written.Position + Position(size)
	l.active.preallocate(l.active.byteAt(e.Next), target, spare)
	if err := l.writeLocked(frame{e, synced}, payload); err != nil {
		return firstError(l.syncAndSealLocked(), err)
	}
	if e.Stamp.Writer == "" {
		l.local = e.Stamp
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.written = e.end()
	if room == Normal && !e.Stamp.Frontier {
		l.shortage = l.shortage.lift()
	}
	l.pending = append(l.pending, waiter{entry: e, payload: payload, done: done})
	if len(l.pending) == 1 {
		go l.syncPending()
	}
	return nil
}

func firstError(a, b error) error {
	if a != nil {
		return a
	}
	return b
}

func (e *Entry) frameSize() int64 { return int64(e.headerSize() + e.Size) }

// admitLocked returns why the log cannot take an entry, or nil.
func (l *Log) admitLocked(e *Entry, room Room) error {
	limit := l.maxSize
	switch {
	case l.closed:
		return fs.ErrClosed
	case l.readOnly:
		return fs.ErrPermission
	case l.failure != nil:
		return &l.failure.Refusal
	case room == Unlimited, l.written == l.firstLocked(): // an entry above max_size could otherwise never be written
		return nil
	case room == Normal && e.Stamp.Frontier:
		limit -= limit / 32
	case room == Normal:
		limit -= limit / 16
	}
	if l.sizeLocked()+e.frameSize()+segmentHeader > limit {
		return errMaxSize
	}
	return nil
}

// writeLocked writes a frame to the active segment. The caller holds appendMu.
func (l *Log) writeLocked(f frame, payload []byte) error {
	l.header = f.appendHeader(l.header, l.active.salt)
	return l.active.file.WritePairAt(l.header, payload, l.active.byteAt(f.Position))
}

// refuse turns the cause of a failed append into what its caller gets. It returns nil if a deletion
// has made room meanwhile: that may have been the last one, and then nothing would lift a refusal.
func (l *Log) refuse(cause error, e *Entry, room Room) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, ok := errors.AsType[*accounting.Refusal](cause); ok || l.closed || l.readOnly {
		return cause
	}
	refusal := diskRefusal(cause)
	if errors.Is(cause, errMaxSize) {
		if l.admitLocked(e, room) == nil {
			return nil
		}
		refusal = newRefusal(accounting.WALFull, fmt.Sprintf(
			"the WAL has reached its max_size of %d bytes; input waits until the outputs catch up or max_size is raised", l.maxSize))
	}
	if l.shortage == nil || l.shortage.Detail != refusal.Detail {
		_ = l.shortage.lift()
		l.shortage = refusal
		if !errors.Is(cause, errMaxSize) {
			l.logger.Warn("the WAL cannot be written; refusing input until it can", "reason", refusal.Reason, "error", cause)
			l.retrySoonLocked()
		}
	}
	l.shortage.returned = true
	l.scheduleDeletionLocked() // a cursor may have passed the oldest segment since reclaim last tried
	return &l.shortage.Refusal
}

// retrySoonLocked wakes refused appenders after a delay, since nothing tells us when somebody else
// frees space or repairs the disk. If an append has failed meanwhile, a new refusal replaces the old
// one at once. In a gap between the two, inputs would admit more events that cannot be written.
func (l *Log) retrySoonLocked() {
	shortage := l.shortage
	time.AfterFunc(retryDelay, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.shortage != shortage {
			return
		}
		l.shortage = shortage.lift()
		if shortage.returned {
			l.shortage = newRefusal(shortage.Reason, shortage.Detail)
			l.retrySoonLocked()
		}
	})
}

// refusal is an [accounting.Refusal] that applies now, with the channel that is closed to end it.
type refusal struct {
	accounting.Refusal
	retry    chan struct{}
	returned bool // an append has failed with it
}

func newRefusal(reason accounting.Reason, detail string) *refusal {
	retry := make(chan struct{})
	return &refusal{Refusal: accounting.Refusal{Reason: reason, Detail: detail, Retry: retry}, retry: retry}
}

// diskRefusal leaves out the file's path, because senders read the message.
func diskRefusal(cause error) *refusal {
	brief := cause
	if path, ok := errors.AsType[*fs.PathError](cause); ok {
		brief = fmt.Errorf("%s: %w", path.Op, path.Err)
	}
	if vfs.IsFull(cause) {
		return newRefusal(accounting.WALFull, fmt.Sprintf(
			"the WAL's disk is full (%v); input waits until the outputs catch up or space is freed", brief))
	}
	return newRefusal(accounting.WALFailed, fmt.Sprintf(
		"the WAL's disk failed (%v); input waits until a fresh segment can be written", brief))
}

// lift wakes those who wait on the refusal, if there is one, and returns nil to put in its place.
func (r *refusal) lift() *refusal {
	if r != nil {
		close(r.retry)
	}
	return nil
}
