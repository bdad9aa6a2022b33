package queue

import (
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/wal"
)

// Entries are read through windows that belong to the process's reserve and to no account, since a
// full queue must be able to read, and an entry may be larger than what a queue keeps of it. A
// window grows only to hold one event, and is never kept while waiting for memory or an output.
const (
	windowSize = 256 << 10
	maxWindows = 4
)

type window struct{ bytes, context []byte }

var (
	openWindows = make(chan struct{}, maxWindows)
	idleWindows = sync.Pool{New: func() any { return &window{bytes: make([]byte, windowSize)} }}
)

// errEnough is how a visitor ends a read early.
var errEnough = errors.New("no more is wanted")

// readEntry visits an entry's events, a part at a time and only once all have passed the checksum.
// An entry that is corrupt or deleted has none. It is called without the mutex.
func (l *Log) readEntry(e *wal.Entry, visit func(event.Span) error) error {
	openWindows <- struct{}{}
	w := idleWindows.Get().(*window)
	defer func() {
		idleWindows.Put(w)
		<-openWindows
	}()
	err := w.verify(l.wal.Payload(*e), e.Size)
	switch {
	case err != nil:
	case e.Size <= len(w.bytes):
		err = visit(event.Span{Records: w.bytes[:e.Size], First: e.Offset, Count: e.Count, Time: e.Stamp.Time})
	default:
		err = w.stream(l.wal.Payload(*e), e, visit)
	}
	if errors.Is(err, wal.ErrCorrupt) || errors.Is(err, wal.ErrDeleted) {
		return nil // the WAL has reported and counted the loss
	}
	return err
}

// verify reads a payload to its end. One that fits is then in the window.
func (w *window) verify(payload io.Reader, size int) error {
	for ; size > 0; size -= len(w.bytes) {
		if _, err := io.ReadFull(payload, w.bytes[:min(size, len(w.bytes))]); err != nil {
			return err
		}
	}
	return nil
}

func (w *window) stream(payload io.Reader, e *wal.Entry, visit func(event.Span) error) error {
	w.context = w.context[:0]
	held, unread := 0, e.Size
	for offset, end := e.Offset, endOf(e); offset < end; {
		n, err := io.ReadFull(payload, w.bytes[held:min(len(w.bytes), held+unread)])
		if err != nil {
			return err
		}
		held, unread = held+n, unread-n
		span, context, need := event.CutEvents(w.bytes[:held])
		if span.Count == 0 {
			if need > held+unread {
				return errors.New("a WAL entry ends in the middle of an event")
			}
			w.bytes = slices.Grow(w.bytes[:held], need-held)
			w.bytes = w.bytes[:cap(w.bytes)]
			continue
		}
		if span.First, span.Time = offset, e.Stamp.Time; offset > e.Offset {
			span.Context = w.context
		}
		if err := visit(span); err != nil {
			return err
		}
		if context != nil {
			w.context = append(w.context[:0], context...)
		}
		offset += uint64(span.Count)
		held = copy(w.bytes, w.bytes[len(span.Records):held])
	}
	return nil
}

func endOf(e *wal.Entry) uint64 { return e.Offset + uint64(e.Count) }

// extentOf returns the positions that an entry takes up.
func extentOf(e *wal.Entry) run { return run{uint64(e.Position), uint64(e.Next)} }
