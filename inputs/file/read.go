package file

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/inputs/file/internal/lines"
	"github.com/pipeline/pipeline/internal/intake"
)

const (
	// partialWait is how long a container's unfinished line holds up the other stream, without a multiline rule.
	partialWait = 5 * time.Second
	// arrivalWait is how long a file must be quiet before a read mode that waits for files takes it to be whole.
	arrivalWait = time.Second
)

// next returns the file that a source is to read now, or nil.
func (t *tracker) next(s *source) *file {
	if t.stopping && !slices.ContainsFunc(s.files, t.cannotWait) {
		return nil
	}
	for _, f := range s.files {
		switch {
		case f.missing || f.unread() == 0 || t.config.isArriving(f):
		case f.failed:
			if _, soon := t.changed[s]; soon {
				return nil // it has moved, and keeps its turn
			}
		case f.examined < f.Size || f.Compressed || t.isFinal(f) || t.isHeldLongEnough(f):
			return f
		case f.Rotated:
			return nil // its last line comes before the newer files
		}
	}
	return nil
}

// cannotWait reports whether a file has lines that the next start would not deliver.
func (t *tracker) cannotWait(f *file) bool {
	if f.missing || f.failed || f.unread() == 0 {
		return false
	}
	holdsLastEvent := f.heldTo > 0 && f.examined == f.Size
	needsFlush := holdsLastEvent && t.flushesAtStop()
	return f.deleted || needsFlush
}

func (t *tracker) flushesAtStop() bool { return t.framing.Verbatim() != nil }

// isFinal reports whether a file is taken not to grow any more.
func (t *tracker) isFinal(f *file) bool {
	quiet := t.clock.now - f.changed
	switch {
	case t.config.readMode() || f.Compressed:
		return true
	case !f.Rotated:
		return false
	case quiet >= rotationWait || t.stopping:
		return true
	}
	newer := f.source.files[slices.Index(f.source.files, f)+1:]
	return quiet >= handoverWait && slices.ContainsFunc(newer, func(f *file) bool { return f.unread() > 0 })
}

func (t *tracker) isHeldLongEnough(f *file) bool {
	wait := t.framing.FlushAfter()
	if wait == 0 {
		wait = partialWait
	}
	return f.heldTo > 0 && (t.clock.now-f.heldAt >= wait || t.stopping && t.flushesAtStop())
}

// turn reads one window of the first source in the queue.
func (t *tracker) turn() {
	s := t.queue[0]
	t.checkRotated(s, false)
	f := t.next(s)
	if f != nil && t.mayInflate(f) {
		t.read(f)
	}
	if f != nil && (t.out.refusal != nil || t.config.readMode()) && t.next(s) != nil {
		return // it keeps its turn
	}
	t.queue[0] = nil
	t.queue = t.queue[1:]
	s.queued = false
	t.maintain(s)
}

// mayInflate reports whether a file may be read now. One compressed file is read at a time.
func (t *tracker) mayInflate(f *file) bool {
	if !f.Compressed || t.inflater == nil || t.inflater.file == f {
		return true
	}
	if !t.config.readMode() && t.awaitsTurn(t.inflater.file) {
		return false
	}
	t.closeInflater()
	return true
}

// awaitsTurn reports whether a file is the one that its source will read in its next turn.
func (t *tracker) awaitsTurn(f *file) bool {
	return f.source != nil && f.source.queued && t.next(f.source) == f
}

func (t *tracker) closeInflater() {
	if t.inflater != nil {
		t.inflater = nil
		t.env.Memory.Release(inflaterCost+t.windowSize, accounting.Pinned)
	}
}

func (t *tracker) read(f *file) {
	if err := t.openFiles.open(f); err != nil {
		t.fail(f, err)
		return
	}
	var c content = f.fd
	if f.Compressed {
		if t.inflater == nil {
			_ = t.env.Memory.Reserve(inflaterCost+t.windowSize, accounting.Pinned|accounting.Overdraft)
			t.inflater = newInflater(f)
		}
		c = t.inflater
	}
	before := f.Position
	intact := t.readWindow(f, c)
	if f.Position != before {
		t.out.mark(f)
	}
	t.catalog.touch(f)
	if f.Compressed && (f.Finished || f.failed || !intact) {
		t.closeInflater()
	}
	t.openFiles.release(f)
	switch {
	case intact:
	case f.Rotated:
		t.overwritten(f)
	default:
		t.truncated(f)
	}
}

// readWindow emits the events of a file's next window, which it widens until one fits. It reports false if the
// file no longer holds what was read from it.
func (t *tracker) readWindow(f *file, c content) (intact bool) {
	var order binary.ByteOrder
	for size := t.windowSize; ; size *= 4 {
		size = min(size, t.format.LargestWindow(order))
		anchor := f.anchorSize()
		wanted := size
		if !f.Compressed {
			wanted = int(min(int64(size), f.Size-f.Offset))
		}
		buffer := t.window.get(t, anchor+size)[:anchor+wanted]
		n, err := c.readAt(buffer, f.Offset-int64(anchor))
		head, headErr := t.inspector.head(c)
		if err != nil || headErr != nil {
			t.fail(f, cmp.Or(err, headErr))
			return true
		}
		if !f.hasAnchor(buffer[:n]) || !f.hasHead(head) || !t.inspector.keepsTail(f, f.Size) {
			return false
		}
		f.extendHead(head)
		order = t.framing.ByteOrder(head)

		start := f.Offset
		end := start + int64(n-anchor)
		atEnd := n < len(buffer) || !f.Compressed && end >= f.Size
		w := lines.Window{Data: buffer[anchor:n], Order: order, Full: n-anchor >= t.format.LargestWindow(order)}
		if start == 0 && (atEnd || w.Full) {
			t.warnOfBareCRs(f, &w)
		}
		held := t.cut(f, &w, buffer[:anchor], atEnd)
		if taken := anchor + int(f.Offset-start); taken > anchor {
			f.Anchor = hash(buffer[taken-f.anchorSize() : taken])
			t.metrics.read.Add(f.Offset - start)
		}
		if f.Compressed {
			f.examined = min(t.inflater.consumed, f.Size-1)
		}
		switch {
		case t.out.refusal != nil:
		case atEnd:
			t.reachEnd(f, end, held)
		case f.Offset == start:
			continue
		}
		return true
	}
}

// warnOfBareCRs warns once of a file whose first window is all one line because its lines end in CR.
func (t *tracker) warnOfBareCRs(f *file, w *lines.Window) {
	if !f.bareCRs && t.format.HasBareCRs(w) {
		f.bareCRs = true
		// Repeats are held back for each logger, so a file needs its own to be named beside others.
		t.env.Log.With("path", f.location).Warn(intake.BareCRWarning)
	}
}

// cut emits the events of a window, and moves the file's cursor. before is the bytes that precede the window.
func (t *tracker) cut(f *file, w *lines.Window, before []byte, atEnd bool) (held int64) {
	// A writer that keeps its offset after a truncation leaves a hole at the start, which reads as zeros.
	if w.Order == nil && len(w.Data) > 0 && w.Data[0] == 0 && len(bytes.TrimLeft(before, "\x00")) == 0 {
		text := bytes.TrimLeft(w.Data, "\x00")
		f.Offset += int64(len(w.Data) - len(text))
		w.Data = text
		w.Full = false
	}
	if !t.format.Direct(w.Order) {
		w.Scratch = t.scratch.get(t, len(w.Data))
	}
	w.Final = atEnd && t.isFinal(f) && (!f.Compressed || f.Rotated || t.inflater.damage() == nil)
	if atEnd && t.isHeldLongEnough(f) {
		w.Silent = f.heldTo
	}
	// Checking the whole lines at once is cheaper than one by one.
	wholeLines := w.Data[:bytes.LastIndexByte(w.Data, '\n')+1]
	t.out.begin(f.source.path, t.format.Direct(w.Order) && !w.Final && !w.Full && utf8.Valid(wholeLines))
	return t.format.Cut(w, &f.Cursor, t.emit)
}

// reachEnd is for when all of a file up to end has been looked at. held is as [lines.Format.Cut] returns it.
func (t *tracker) reachEnd(f *file, end, held int64) {
	switch {
	case held == 0:
		f.heldTo = 0
	case held > f.heldTo:
		f.heldTo = end
		f.heldAt = t.clock.now
	}
	if !f.Compressed {
		f.Size = end // it is less than before only if the file has shrunk
		f.examined = end
		return
	}
	f.examined = f.Size
	switch err := t.inflater.damage(); {
	case err == nil:
		f.Finished = true
	case f.Rotated:
		t.env.Log.Warn("a rotated file is damaged", "path", f.location, "error", err)
		t.losses.addBytes(f.source.path, max(f.Size-t.inflater.consumed, 0))
		f.Finished = true
	default:
		t.fail(f, fmt.Errorf("%w: %w", errDamaged, err))
	}
}

// workspace is a buffer that the tracker has while it reads, and frees when it has nothing to.
type workspace struct{ buffer *accounting.Buffer }

// get returns at least size bytes. A long event overdraws the account by a little more than its size.
func (w *workspace) get(t *tracker, size int) []byte {
	if w.buffer == nil || len(w.buffer.Bytes()) < size {
		w.free()
		w.buffer, _ = t.env.Memory.Alloc(max(size, t.windowSize+sampleSize), accounting.Pinned|accounting.Overdraft)
	}
	return w.buffer.Bytes()
}

func (w *workspace) free() {
	w.buffer.Free()
	w.buffer = nil
}
