package lines

import (
	"bytes"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/internal/codec"
)

const utf8Mark = "\xEF\xBB\xBF"

// maxGap is how much of another stream may come between two lines that are joined. Without it, a busy
// stdout would wait behind the last line of stderr.
const maxGap = 64 << 10

// cutter is the state of one call of Cut.
type cutter struct {
	*Window
	format    *Format
	cursor    *Cursor
	delimiter []byte
	start     int64 // the offset of the window
	position  int   // the index in it of the cursor
	event     Event
}

// Cut gives emit the events of a window, and moves the cursor past each that it takes. It stops at the
// first event that is unfinished, or that emit refuses.
//
// held is where the unfinished event ends so far, if it is one that [Window.Silent] would finish, or else 0.
func (f *Format) Cut(w *Window, cursor *Cursor, emit func(*Event) bool) (held int64) {
	c := &cutter{Window: w, format: f, cursor: cursor, delimiter: f.Delimiter(w.Order), start: cursor.Offset}
	defer func() { cursor.Offset = c.start + int64(c.position) }()
	direct := f.Direct(w.Order)
	for {
		if direct && !cursor.Skipping[NoStream] && !c.cutDirect(emit) {
			return 0
		}
		first, ok := c.record(c.position)
		if !ok {
			return 0
		}
		switch {
		case c.start+int64(c.position) < cursor.Taken[first.stream]:
		case cursor.Skipping[first.stream]:
			c.skipRest(first)
		default:
			last, state := c.gather(first)
			if state == waiting {
				return c.start + int64(last.end)
			}
			if state == unfinished || !c.isEmpty() && !emit(&c.event) {
				return 0
			}
			cursor.Taken[first.stream] = c.start + int64(last.end)
			if c.event.Shortened {
				c.skipRest(last)
			}
			if f.container == Plain {
				first = last // there is no other stream to come back for
			}
		}
		c.position = first.end
	}
}

// cutDirect is the fast path, for whole lines of ordinary length. It reports false if emit refused one.
func (c *cutter) cutDirect(emit func(*Event) bool) bool {
	c.event = Event{}
	for {
		rest := c.Data[c.position:]
		length := bytes.IndexByte(rest, c.delimiter[0])
		if length < 0 || length > c.format.limit {
			return true
		}
		c.event.Text = c.trim(rest[:length])
		if !c.isEmpty() && !emit(&c.event) {
			return false
		}
		c.position += length + 1
	}
}

func (c *cutter) isEmpty() bool {
	return len(c.event.Text) == 0 && (!c.format.verbatim || c.format.rule != nil)
}

// trim takes from a line what is no part of its text.
func (c *cutter) trim(line []byte) []byte {
	if last := len(line) - 1; last >= 0 && line[last] == '\r' && !c.format.verbatim {
		line = line[:last]
	}
	if len(line) > 0 && line[0] == utf8Mark[0] && (!c.format.keepMark || c.Order != nil) {
		line = bytes.TrimPrefix(line, []byte(utf8Mark))
	}
	return line
}

// skipRest notes whether the line that was too long goes on after this record of it.
func (c *cutter) skipRest(r record) {
	c.cursor.Skipping[r.stream] = r.partial
	if r.overlong {
		c.cursor.Skipping[NoStream] = true
	}
}

// state is how far the gathering of an event has come.
type state int

const (
	finished   state = iota
	waiting          // more may belong to it, unless the file stays silent
	unfinished       // more is sure to come
)

// gather puts together the event that starts with a record, and returns its last one.
func (c *cutter) gather(first record) (last record, _ state) {
	f, e := c.format, &c.event
	*e = Event{Text: c.Scratch[:0], Stream: first.stream, Time: first.time}
	last, whole := c.appendLine(first)
	if first.stream == NoStream && f.container != Plain {
		e.Tag = "_" + string(f.container) + "parsefailure"
	}
	switch {
	case len(e.Text) > f.limit || last.overlong || !whole && c.isForced():
		e.Text = codec.Truncate(e.Text, f.limit)
		e.Faults |= event.Truncated
		e.Shortened = len(e.Text) >= f.limit-len(utf8Mark) || last.overlong
	case whole && f.rule != nil && e.Tag == "" && len(e.Text) > 0:
		return c.join(last)
	case whole:
	case c.Final:
		e.Faults |= event.Truncated
	case !c.hasRecord(last.end):
		return last, unfinished // it holds nobody up
	case c.isSilent(last):
		e.Faults |= event.Truncated
	default:
		return last, waiting
	}
	return last, finished
}

// isForced reports whether the event at the cursor must end within the window.
func (c *cutter) isForced() bool { return c.Full && c.position == 0 }

func (c *cutter) isSilent(last record) bool { return c.start+int64(last.end) <= c.Silent }

func (c *cutter) hasRecord(at int) bool {
	_, ok := c.record(at)
	return ok
}

// appendLine adds to the event's text the line that starts with a record, and returns its last record. It
// stops early if the line is too long.
func (c *cutter) appendLine(r record) (last record, whole bool) {
	f, e := c.format, &c.event
	if f.Direct(c.Order) {
		e.Text = c.trim(r.text)
		return r, true
	}
	start := len(e.Text)
	for {
		text, fault := f.codec.AppendText(e.Text, r.text, c.Order)
		e.Text = text
		e.Faults |= fault
		if !r.partial || r.overlong || len(e.Text)-start > f.limit {
			break
		}
		next, _, ok := c.nextOfStream(r, len(c.Data))
		if !ok {
			break
		}
		r = next
	}
	if line := c.trim(e.Text[start:]); len(line) < len(e.Text)-start {
		e.Text = append(e.Text[:start], line...)
	}
	return r, !r.partial
}

// nextOfStream returns the record that follows r in its stream. If there is none, it says whether that is
// because more than most bytes of other streams follow.
func (c *cutter) nextOfStream(r record, most int) (next record, tooFar, ok bool) {
	for at := r.end; at-r.end <= most; at = next.end {
		next, ok = c.record(at)
		if !ok || next.stream == r.stream {
			return next, false, ok
		}
	}
	return next, true, false
}

// join adds the lines that belong with the event's first one, whose last record is given.
func (c *cutter) join(last record) (record, state) {
	f, e := c.format, &c.event
	forward := f.rule.What == "next"
	firstLength, lineStart := len(e.Text), 0
	for lines := 1; !forward || f.codec.Belongs(e.Text[lineStart:]); lines++ {
		before := *e
		next, tooFar, whole := c.nextOfStream(last, maxGap)
		if whole {
			e.Text = append(e.Text, '\n')
			lineStart = len(e.Text)
			next, whole = c.appendLine(next)
		}
		line := e.Text[lineStart:]
		switch {
		case !whole && !tooFar && !c.Final && !c.isSilent(last) && !c.isForced():
			return last, waiting
		case !whole:
			if !tooFar && !c.Final && !c.isSilent(last) && len(e.Text) > f.limit/2 {
				before.LimitTag = codec.MaxBytesTag
			}
		case len(line) == 0 && f.verbatim: // Logstash's multiline codec never sees an empty line
			*e = before
			lineStart = bytes.LastIndexByte(e.Text, '\n') + 1
			last = next
			lines--
			continue
		case !forward && !f.codec.Belongs(line):
		case lines >= f.rule.MaxLines:
			before.LimitTag = codec.MaxLinesTag
		case len(e.Text) > f.limit:
			before.LimitTag = codec.MaxBytesTag
		default:
			last = next
			continue
		}
		*e = before
		break
	}
	e.Text = bytes.TrimRight(e.Text, "\n")
	if len(e.Text) > firstLength {
		e.Tag = f.joinedTag
	}
	return last, finished
}
