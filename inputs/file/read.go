package file

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"unicode/utf8"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/inputs/file/internal/lines"
	"github.com/pipeline/pipeline/internal/intake"
)

// turn reads one window of the first source in the queue.
func (t *tracker) turn() {
	s := t.scheduler.queue[0]
	t.checkRotated(s, false)
	f := t.scheduler.next(s)
	if f != nil && t.mayInflate(f) {
		t.read(f)
	}
	if f != nil && (t.out.refusal != nil || t.config.readMode()) && t.scheduler.next(s) != nil {
		return // it keeps its turn
	}
	t.scheduler.endTurn()
}

// mayInflate reports whether a file may be read now. One compressed file is read at a time.
func (t *tracker) mayInflate(f *file) bool {
	if !f.Compressed || t.inflater == nil || t.inflater.file == f {
		return true
	}
	if !t.config.readMode() && t.scheduler.awaitsTurn(t.inflater.file) {
		return false
	}
	t.closeInflater()
	return true
}

func (t *tracker) closeInflater() {
	if t.inflater != nil {
		t.inflater = nil
		t.env.Memory.Release(inflaterCost+t.windowSize, accounting.Pinned)
	}
}

func (t *tracker) read(f *file) {
	if err := t.openFiles.open(f); err != nil {
		t.scheduler.fail(f, err)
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
			t.scheduler.fail(f, cmp.Or(err, headErr))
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
	w.Final = atEnd && t.scheduler.isFinal(f) && (!f.Compressed || f.Rotated || t.inflater.damage() == nil)
	if atEnd && t.scheduler.isHeldLongEnough(f) {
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
		t.scheduler.fail(f, fmt.Errorf("%w: %w", errDamaged, err))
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
