package queue

import (
	"context"
	"errors"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/wal"
)

// appendToWAL writes an entry, and has it offered to the queues once it is synced.
func (l *Log) appendToWAL(ctx context.Context, e Entry, output string) error {
	span := e.span()
	entry := wal.Entry{Stamp: e.Stamp, Output: output, Count: span.Count, Partial: e.Partial && e.Stamp.Writer != ""}
	l.mu.Lock()
	defer l.mu.Unlock()
	if span.Count == 0 && e.Stamp.Writer == "" && !l.closed {
		e.Batch.Free()
		if e.Safe != nil {
			l.wal.Barrier(e.Safe)
		}
		return nil
	}
	if e.Stamp.Writer == "" {
		entry.Stamp.Time = l.clock.stamp(e.Stamp.Time)
	}
	l.unsynced++
	err := l.writeWhenRoomLocked(ctx, entry, span.Records, func(written wal.Entry, err error) {
		l.onSynced(&written, e.Batch, err)
		e.Batch.Free()
		if e.Safe != nil {
			e.Safe(err)
		}
	})
	if err != nil {
		e.Batch.Free()
		l.unsynced--
		l.changed.fire()
	}
	return err
}

// writeWhenRoomLocked drops the mutex. Every entry asks for normal room first, because it is the WAL's
// refusal that makes retention give way and tells the inputs to stop.
func (l *Log) writeWhenRoomLocked(ctx context.Context, e wal.Entry, payload []byte, done func(wal.Entry, error)) error {
	for room := wal.Normal; !l.closed; {
		changed := l.walRoom.wait()
		l.mu.Unlock()
		err := l.wal.Append(e, payload, room, done)
		l.mu.Lock()
		refusal, refused := errors.AsType[*accounting.Refusal](err)
		if !refused {
			if err != nil && l.closed {
				break
			}
			return err
		}
		full := isWALFull(refusal)
		switch {
		case full && l.dropOldestLocked():
			continue
		case full && room == wal.Normal && l.mayOverrunLocked(&e):
			room = wal.Unlimited
			continue
		case full && room == wal.Normal && !e.Stamp.Frontier:
			room = wal.Slack // it was admitted before the refusal, and its sender would time out
			continue
		case full && room == wal.Unlimited: // the disk itself is full
			l.passOverLocked(e.Stamp.Writer)
		}
		if l.spilling || l.importing || full && e.Stamp.Frontier && room == wal.Normal {
			return refusal
		}
		l.mu.Unlock()
		pause{on: refusal.Retry}.sleep(ctx, changed)
		l.mu.Lock()
		if err := ctx.Err(); err != nil {
			return err
		}
		room = wal.Normal
	}
	return ErrClosed
}

// onSynced offers an entry to every queue. The WAL calls it for one entry at a time, in order.
func (l *Log) onSynced(e *wal.Entry, batch *event.Batch, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		l.offerSyncedLocked(e, batch)
	}
	l.unsynced--
	l.changed.fire()
}

// offerSyncedLocked may drop the mutex.
func (l *Log) offerSyncedLocked(e *wal.Entry, batch *event.Batch) {
	o := &offer{end: endOf(e), output: e.Output, entry: positionsOf(e)}
	if e.Count > 0 {
		o.span = batch.Span()
		o.buffer = batch.Buffer()
	}
	o.span.First = e.Offset
	o.span.Time = e.Stamp.Time
	l.next = o.end
	for _, q := range l.queues {
		var reason accounting.Reason
		switch {
		case q.closed:
			reason = accounting.Closed
		case q.seeking:
			reason = accounting.SeekInProgress
		default:
			reason = q.order.offerLocked(o, e.Stamp.Writer)
		}
		if reason != "" && e.Count > 0 {
			q.counters.refuseOffer(reason)
		}
	}
	// Only now may the queues read it, so that one that keeps pace never does.
	l.offered = wal.Mark{Position: e.Next, Offset: o.end}
	if e.Stamp.Writer == "" {
		l.clock.synced = e.Stamp.Time
	}
	for _, q := range l.queues {
		if !q.closed && q.order.behindLocked() {
			q.wake.fire()
		}
	}
	l.dropOldestIfFullLocked()
}
