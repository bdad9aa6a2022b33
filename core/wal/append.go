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
	// Normal leaves a sixteenth as slack, half of which frontiers may use.
	Normal Room = iota
	// Slack uses all of it, and leaves a refusal in force. It is for entries admitted before that.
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
	e.Size, e.checksum = len(payload), checksum(0, payload)

	l.appendMu.Lock()
	defer l.appendMu.Unlock()
	if e.Stamp.Writer == "" {
		e.Stamp.Sequence, e.Stamp.Time = l.local.Sequence, max(e.Stamp.Time, l.local.Time)
		if !e.Stamp.Frontier {
			e.Stamp.Sequence++
		}
	}
	for {
		err := l.tryAppend(e, payload, room, done)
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

func (l *Log) tryAppend(e Entry, payload []byte, room Room, done func(Entry, error)) error {
	size := e.frameSize()
	l.mu.Lock()
	err := l.admit(&e, room)
	written, synced, segments := l.written, l.end, len(l.segments)
	target := min(max(l.maxSize/16, minSegment), maxSegment)
	spare := l.maxSize - l.size() - size - segmentHeader
	l.mu.Unlock()
	if errors.Is(err, errMaxSize) && segments == 1 {
		// Only a sealed segment can be deleted.
		return firstError(l.syncAndSeal(), err)
	}
	if err != nil {
		return err
	}

	if l.active == nil || l.active.byteAt(written.Position)+size > target {
		if err := l.syncAndSeal(); err != nil {
			return err
		}
		if err := l.startSegment(); err != nil {
			return err
		}
	}
	e.Offset, e.Position, e.Next = written.Offset, written.Position, written.Position+Position(size)
	l.active.preallocate(l.active.byteAt(e.Next), target, spare)
	if err := l.write(frame{e, synced}, payload); err != nil {
		return firstError(l.syncAndSeal(), err)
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

func (l *Log) admit(e *Entry, room Room) error {
	limit := l.maxSize
	switch {
	case l.closed:
		return fs.ErrClosed
	case l.readOnly:
		return fs.ErrPermission
	case l.failure != nil:
		return &l.failure.Refusal
	case room == Unlimited, l.written == l.first(): // an empty log takes anything, or it never would
		return nil
	case room == Normal && e.Stamp.Frontier:
		limit -= limit / 32
	case room == Normal:
		limit -= limit / 16
	}
	if l.size()+e.frameSize()+segmentHeader > limit {
		return errMaxSize
	}
	return nil
}

func (l *Log) write(f frame, payload []byte) error {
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
		if l.admit(e, room) == nil {
			return nil
		}
		refusal = newRefusal(accounting.WALFull, fmt.Sprintf(
			"the WAL has reached its max_size of %d bytes; input waits until the outputs catch up or max_size is raised", l.maxSize))
	}
	if l.shortage == nil || l.shortage.Detail != refusal.Detail {
		_, l.shortage = l.shortage.lift(), refusal
		if !errors.Is(cause, errMaxSize) {
			l.logger.Warn("the WAL cannot be written; refusing input until it can", "reason", refusal.Reason, "error", cause)
			l.retrySoon()
		}
	}
	l.shortage.met = true
	l.sweepSoon() // a commit may have come since reclaim looked
	return &l.shortage.Refusal
}

// retrySoon has refused appenders try again, since nothing tells us when someone else frees space or
// mends the disk. While one keeps trying the refusal has no gap, in which inputs would admit more
// that cannot be written. It needs mu.
func (l *Log) retrySoon() {
	shortage := l.shortage
	time.AfterFunc(retryDelay, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.shortage != shortage {
			return
		}
		l.shortage = shortage.lift()
		if shortage.met {
			l.shortage = newRefusal(shortage.Reason, shortage.Detail)
			l.retrySoon()
		}
	})
}

// refusal is a refusal in force, with the means to end it.
type refusal struct {
	accounting.Refusal
	retry chan struct{}
	met   bool // an append has been given it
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
