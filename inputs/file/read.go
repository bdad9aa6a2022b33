package file

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"log/slog"
	"unicode/utf8"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/inputs/file/internal/lines"
	"github.com/pipeline/pipeline/inputs/internal/codec"
	"github.com/pipeline/pipeline/internal/intake"
)

// reader makes events of a file's bytes, a window at a time. It moves the position past those events only, and marks it
// in the output. Its buffers and its one inflater serve all files, so its memory does not grow with their number.
type reader struct {
	config    *config
	framing   *codec.Format
	format    *lines.Format
	logger    *slog.Logger
	memory    *accounting.Account
	clock     *clock
	metrics   *metrics
	out       *output
	openFiles *openFiles
	inspector *inspector
	losses    *losses
	catalog   *catalog
	scheduler *scheduler

	windowSize      int
	window, scratch workspace
	inflater        *inflater               // of the compressed file that is being read, or nil
	emit            func(*lines.Event) bool // out.add, bound once
}

// mayInflate reports whether a file may be read now. One compressed file is read at a time.
func (r *reader) mayInflate(f *file) bool {
	if !f.Compressed || r.inflater == nil || r.inflater.file == f {
		return true
	}
	if !r.config.readMode() && r.scheduler.awaitsTurn(r.inflater.file) {
		return false
	}
	r.closeInflater()
	return true
}

func (r *reader) closeInflater() {
	if r.inflater != nil {
		r.inflater = nil
		r.memory.Release(inflaterCost+r.windowSize, accounting.Pinned)
	}
}

func (r *reader) freeBuffers() {
	r.window.free()
	r.scratch.free()
}

// read emits the events of a file's next window. It reports false if the file no longer holds what was read from it.
func (r *reader) read(f *file) (intact bool) {
	if err := r.openFiles.open(f); err != nil {
		r.scheduler.fail(f, err)
		return true
	}
	var c content = f.fd
	if f.Compressed {
		if r.inflater == nil {
			_ = r.memory.Reserve(inflaterCost+r.windowSize, accounting.Pinned|accounting.Overdraft)
			r.inflater = newInflater(f)
		}
		c = r.inflater
	}
	before := f.Position
	intact = r.readWindow(f, c)
	if f.Position != before {
		r.out.mark(f)
	}
	r.catalog.touch(f)
	if f.Compressed && (f.Finished || f.failed || !intact) {
		r.closeInflater()
	}
	r.openFiles.release(f)
	return intact
}

// readWindow emits the events of a file's next window, which it widens until one fits. It reports false if the
// file no longer holds what was read from it.
func (r *reader) readWindow(f *file, c content) (intact bool) {
	var order binary.ByteOrder
	for size := r.windowSize; ; size *= 4 {
		size = min(size, r.format.LargestWindow(order))
		anchor := f.anchorSize()
		wanted := size
		if !f.Compressed {
			wanted = int(min(int64(size), f.Size-f.Offset))
		}
		buffer := r.bytesOf(&r.window, anchor+size)[:anchor+wanted]
		n, err := c.readAt(buffer, f.Offset-int64(anchor))
		head, headErr := r.inspector.head(c)
		if err != nil || headErr != nil {
			r.scheduler.fail(f, cmp.Or(err, headErr))
			return true
		}
		if !f.hasAnchor(buffer[:n]) || !f.hasHead(head) || !r.inspector.keepsTail(f, f.Size) {
			return false
		}
		f.extendHead(head)
		order = r.framing.ByteOrder(head)

		start := f.Offset
		end := start + int64(n-anchor)
		atEnd := n < len(buffer) || !f.Compressed && end >= f.Size
		w := lines.Window{Data: buffer[anchor:n], Order: order, Full: n-anchor >= r.format.LargestWindow(order)}
		if start == 0 && (atEnd || w.Full) {
			r.warnOfBareCRs(f, &w, atEnd)
		}
		held := r.cut(f, &w, buffer[:anchor], atEnd)
		if taken := anchor + int(f.Offset-start); taken > anchor {
			f.Anchor = hash(buffer[taken-f.anchorSize() : taken])
			r.metrics.read.Add(f.Offset - start)
		}
		if f.Compressed {
			f.examined = min(r.inflater.consumed, f.Size-1)
		}
		switch {
		case r.out.refusal != nil:
		case atEnd:
			r.reachEnd(f, end, held)
		case f.Offset == start:
			continue
		}
		return true
	}
}

// warnOfBareCRs warns once of a file whose first window is all one line because its lines end in CR.
func (r *reader) warnOfBareCRs(f *file, w *lines.Window, atEnd bool) {
	if f.bareCRs {
		return
	}
	// Once a line has ended, the json codec takes its objects apart, whatever white space is between them.
	onlyLineHasCRs := atEnd && r.config.Codec != "json" && r.format.HasBareCRsBeforeLF(w)
	if onlyLineHasCRs || r.format.HasBareCRs(w) {
		f.bareCRs = true
		// Repeats are held back for each logger, so a file needs its own to be named beside others.
		r.logger.With("path", f.location).Warn(intake.BareCRWarning)
	}
}

// cut emits the events of a window, and moves the file's cursor. before is the bytes that precede the window.
func (r *reader) cut(f *file, w *lines.Window, before []byte, atEnd bool) (held int64) {
	// A writer that keeps its offset after a truncation leaves a hole at the start, which reads as zeros.
	if w.Order == nil && len(w.Data) > 0 && w.Data[0] == 0 && len(bytes.TrimLeft(before, "\x00")) == 0 {
		text := bytes.TrimLeft(w.Data, "\x00")
		f.Offset += int64(len(w.Data) - len(text))
		w.Data = text
		w.Full = false
	}
	// A position that was taken from a file's size, or from Logstash, can be in the middle of a unit of UTF-16.
	if w.Order != nil && len(w.Data) > 0 && f.Offset%2 != 0 {
		f.Offset++
		w.Data = w.Data[1:]
		w.Full = false
	}
	if !r.format.Direct(w.Order) {
		w.Scratch = r.bytesOf(&r.scratch, len(w.Data))
	}
	w.Final = atEnd && r.scheduler.isFinal(f) && (!f.Compressed || f.Rotated || r.inflater.damage() == nil)
	if atEnd && r.scheduler.isHeldLongEnough(f) {
		w.Silent = f.heldTo
	}
	// Checking the whole lines at once is cheaper than one by one.
	wholeLines := w.Data[:bytes.LastIndexByte(w.Data, '\n')+1]
	r.out.begin(f.source.path, r.format.Direct(w.Order) && !w.Final && !w.Full && utf8.Valid(wholeLines))
	return r.format.Cut(w, &f.Cursor, r.emit)
}

// reachEnd is for when all of a file up to end has been looked at. held is as [lines.Format.Cut] returns it.
func (r *reader) reachEnd(f *file, end, held int64) {
	switch {
	case held == 0:
		f.heldTo = 0
	case held > f.heldTo:
		f.heldTo = end
		f.heldAt = r.clock.now
	}
	if !f.Compressed {
		f.Size = end // it is less than before only if the file has shrunk
		f.examined = end
		return
	}
	f.examined = f.Size
	switch err := r.inflater.damage(); {
	case err == nil:
		f.Finished = true
	case f.Rotated:
		r.logger.Warn("a rotated file is damaged", "path", f.location, "error", err)
		r.losses.addBytes(f.source.path, max(f.Size-r.inflater.consumed, 0))
		f.Finished = true
	default:
		r.scheduler.fail(f, fmt.Errorf("%w: %w", errDamaged, err))
	}
}

// workspace is a buffer that the reader has while it reads, and frees when it has nothing to.
type workspace struct{ buffer *accounting.Buffer }

// bytesOf returns at least size bytes of a workspace. A long event overdraws the account by a little more than its size.
func (r *reader) bytesOf(w *workspace, size int) []byte {
	if w.buffer == nil || len(w.buffer.Bytes()) < size {
		w.free()
		w.buffer, _ = r.memory.Alloc(max(size, r.windowSize+sampleSize), accounting.Pinned|accounting.Overdraft)
	}
	return w.buffer.Bytes()
}

func (w *workspace) free() {
	w.buffer.Free()
	w.buffer = nil
}
