package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/wal"
)

// minOverrun is the least by which the writer that a merge waits for may take the WAL past its size.
const minOverrun = 8 << 20

func (l *Log) durable() bool { return l.wal != nil }

func (l *Log) openWAL(dir string, o Options) (err error) {
	l.wal, err = wal.Open(wal.Options{Dir: dir, MaxSize: o.WAL.MaxSize, Retain: o.WAL.Retain,
		Log: l.logger, OnSync: o.OnSync, FS: l.fs})
	if err != nil {
		return err
	}
	l.maxSize, l.end = o.WAL.MaxSize, l.wal.Status().End
	l.next = l.end.Offset
	return nil
}

// write appends an entry to the WAL, and has it offered once it is synced.
func (l *Log) write(ctx context.Context, e Entry, output string) error {
	span := e.span()
	entry := wal.Entry{Stamp: e.Stamp, Output: output, Count: span.Count}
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
		entry.Stamp.Time = l.localTimeFor(e.Stamp.Time)
	}
	l.unsynced++
	err := l.writeWhenRoom(ctx, entry, span.Records, func(written wal.Entry, err error) {
		l.synced(&written, e.Batch, err)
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

// writeWhenRoom drops the mutex. Every entry asks for normal room first, because it is the WAL's
// refusal that makes retention give way and tells the inputs to stop.
func (l *Log) writeWhenRoom(ctx context.Context, e wal.Entry, payload []byte, done func(wal.Entry, error)) error {
	for room := wal.Normal; !l.closed; {
		changed := l.room.wait()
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
		full := refusal.Reason == accounting.WALFull
		switch {
		case full && l.shed():
			continue
		case full && room == wal.Normal && l.mayOverrun(&e):
			room = wal.Unlimited
			continue
		case full && room == wal.Normal && !e.Stamp.Frontier:
			room = wal.Slack // it was admitted before the refusal, and its sender would time out
			continue
		case full && room == wal.Unlimited: // the disk itself is full
			l.passOver(e.Stamp.Writer)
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

// mayOverrun reports whether an entry goes into a WAL that is full. An upstream's does, since it was
// admitted already and the writer that a merge waits for may be next in line behind it.
func (l *Log) mayOverrun(e *wal.Entry) bool {
	awaited := l.awaits(e.Stamp.Writer)
	overrun, limit := l.wal.Status().Size-l.maxSize, max(l.maxSize/8, minOverrun)
	if l.maxSize == 0 {
		overrun = 0
	}
	switch {
	case l.spilling, l.importing, l.HasSaved():
		return true
	case e.Stamp.Frontier:
		return awaited || overrun < limit/2
	case overrun >= limit:
		l.passOver(e.Stamp.Writer)
	}
	return awaited || e.Stamp.Writer != ""
}

// synced offers an entry to every queue. The WAL calls it for one entry at a time, in order.
func (l *Log) synced(e *wal.Entry, batch *event.Batch, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		o := &offer{end: endOf(e), output: e.Output, entry: extentOf(e)}
		if e.Count > 0 {
			o.span, o.buffer = batch.Span(), batch.Buffer()
		}
		o.span.First, o.span.Time, l.next = e.Offset, e.Stamp.Time, o.end
		for _, q := range l.queues {
			q.offerSynced(o, e.Stamp.Writer)
		}
		// Only now may the queues read it, so that one that keeps pace never does.
		l.end = (wal.Mark{Position: e.Next, Offset: o.end})
		if e.Stamp.Writer == "" {
			l.syncedTime = e.Stamp.Time
		}
		for _, q := range l.queues {
			if !q.closed && q.order.behind() {
				q.wakeUp()
			}
		}
		l.shedIfFull()
	}
	l.unsynced--
	l.changed.fire()
}

func (q *Queue) offerSynced(o *offer, writer string) {
	var reason accounting.Reason
	switch {
	case q.closed:
		reason = accounting.Closed
	case q.seeking:
		reason = accounting.SeekInProgress
	default:
		reason = q.order.offer(o, writer)
	}
	if reason != "" && o.span.Count > 0 {
		q.reject(reason)
	}
}

// Refusal says why the WAL takes no entries, or is nil.
func (l *Log) Refusal() *accounting.Refusal {
	if !l.durable() {
		return nil
	}
	if refusal := l.wal.Refusal(); refusal != nil {
		return refusal
	}
	// The WAL lifts its refusal at each deletion, although overruns may have left it full.
	l.mu.Lock()
	defer l.mu.Unlock()
	disk := l.wal.Status()
	if l.maxSize == 0 || disk.Size <= l.maxSize || !slices.ContainsFunc(l.queues, func(q *Queue) bool {
		return q.keeps(disk.Written - min(disk.Written, wal.Position(l.maxSize)))
	}) {
		return nil
	}
	return &accounting.Refusal{Reason: accounting.WALFull, Retry: after(diskRetry), Detail: fmt.Sprintf(
		"the WAL is past its max_size of %d bytes; input waits until the outputs catch up or max_size is raised", l.maxSize)}
}

// keeps reports whether the queue insists on entries before a position.
func (q *Queue) keeps(before wal.Position) bool {
	return !q.closed && !q.config.DropWhenFull && q.cursor().Position < before
}

// shed moves the outputs with when_full = "drop" past the oldest segment, if only they keep it. It
// reports whether any has moved.
func (l *Log) shed() (moved bool) {
	to := l.wal.Status().Reclaim
	if slices.ContainsFunc(l.queues, func(q *Queue) bool { return q.keeps(to.Position) }) {
		return false
	}
	if to.Position > l.end.Position {
		return false // its last entries are yet to be offered
	}
	for _, q := range l.queues {
		if q.closed || !q.config.DropWhenFull || q.cursor().Position >= to.Position {
			continue
		}
		var lost int64
		for len(q.records) > 0 && q.records[0].cursor.Position < to.Position {
			lost += int64(q.records[0].members.count() + q.records[0].rejectedCount())
			q.forget(q.records[0])
		}
		if at := q.order.place(); at.Position < to.Position {
			lost += at.skipTo(to)
			q.follow(at)
		}
		q.balance()
		q.wakeUp()
		q.commit()
		q.countShed(lost)
		moved = true
	}
	if moved {
		l.progress()
	}
	return moved
}

func (q *Queue) countShed(events int64) {
	if events > 0 {
		q.log.countDropped(string(accounting.WALFull), events)
		q.log.logger.Warn(`dropping events, because the WAL is full and the output has when_full = "drop"`,
			"output", q.name, "reason", string(accounting.WALFull), "events", events)
	}
}

// shedIfFull is for when a queue has moved on, and may have left only dropping outputs behind.
func (l *Log) shedIfFull() {
	if !slices.ContainsFunc(l.queues, func(q *Queue) bool { return q.config.DropWhenFull }) {
		return
	}
	if refusal := l.wal.Refusal(); refusal != nil && refusal.Reason == accounting.WALFull {
		l.shed()
	}
}

// closeWAL is the end of Close. It drops the mutex.
func (l *Log) closeWAL() (left Leftover, err error) {
	for _, q := range l.queues {
		left.Saved += q.undelivered()
		q.close()
	}
	counted := l.next
	l.mu.Unlock()
	err = l.wal.Close()
	l.mu.Lock()
	left.Saved += int64(l.next-counted) * int64(len(l.queues))
	for slices.ContainsFunc(l.queues, func(q *Queue) bool { return q.burying }) {
		l.sleep(context.Background())
	}
	return left, err
}
