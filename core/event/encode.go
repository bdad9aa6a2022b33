package event

import (
	"io"
	"unicode/utf8"
)

// AppendJSON appends the event as one line of JSON in valid UTF-8, without "@metadata" or a newline.
func (e *Event) AppendJSON(dst []byte) []byte {
	if e.isLine() && !e.changed {
		faults := e.faults()
		dst = append(e.appendOpening(dst, true), `"message":"`...)
		if faults&BadCharset == 0 {
			dst = appendEscaped(dst, e.body)
		} else {
			dst = appendPrintable(dst, appendEscaped(nil, e.body))
		}
		return appendLineEnding(dst, faults)
	}
	members := e.object()[1:]
	return appendPrintable(e.appendOpening(dst, hasMembers(members)), members)
}

// WriteJSON writes what [Event.AppendJSON] would append, in pieces of at most 32 KiB, so that a
// large event needs no buffer of its own size.
func (e *Event) WriteJSON(w io.Writer) error {
	const piece = 4 << 10
	line := e.isLine() && !e.changed
	var text, out, escaped []byte
	if line {
		text, out = e.body, append(e.appendOpening(nil, true), `"message":"`...)
	} else {
		text = e.object()[1:]
		out = e.appendOpening(nil, hasMembers(text))
	}
	for {
		n := min(piece, len(text))
		// Take the rest of a character, which would look invalid if split.
		for extra := 0; extra < utf8.UTFMax-1 && n < len(text) && !utf8.RuneStart(text[n]); extra++ {
			n++
		}
		part := text[:n]
		if line {
			escaped = appendEscaped(escaped[:0], part)
			part = escaped
		}
		out, text = appendPrintable(out, part), text[n:]
		if line && len(text) == 0 {
			out = appendLineEnding(out, e.faults())
		}
		if _, err := w.Write(out); err != nil || len(text) == 0 {
			return err
		}
		out = out[:0]
	}
}

// hasMembers reports whether an object, less its opening brace, holds anything.
func hasMembers(members []byte) bool { return members[0] == '"' || len(trimSpace(members)) > 1 }

// object returns the body of an event that is not a plain line.
func (e *Event) object() []byte {
	if e.changed {
		return e.group.tree.value(e.root).bytes()
	}
	return e.body
}

// appendOpening appends the brace, and "@timestamp" if the body lacks it.
func (e *Event) appendOpening(dst []byte, membersFollow bool) []byte {
	if e.stamped() {
		return append(dst, '{')
	}
	dst = append(append(dst, `{"@timestamp":"`...), e.group.formatTime(e.context)...)
	if membersFollow {
		return append(dst, '"', ',')
	}
	return append(dst, '"')
}

func appendLineEnding(dst []byte, faults Fault) []byte {
	if faults == 0 {
		return append(dst, '"', '}')
	}
	return append(faults.appendTags(append(dst, `","tags":`...)), '}')
}

// packedHeader returns the header of the record that holds the event as it now is.
func (e *Event) packedHeader() byte {
	if e.changed {
		return recordObject | e.header&flagStamped
	}
	return e.header
}

// packedContext returns the body of the context record that the event now needs. It lasts until the
// next call for an event of the group.
func (e *Event) packedContext() []byte {
	if !e.metaChanged {
		return e.context
	}
	g := e.group
	g.context = g.tree.appendObject(append(g.context[:0], e.context[:timeSize]...), e.meta)
	return g.context
}
