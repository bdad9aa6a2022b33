package host

import (
	"bufio"
	"errors"
	"io"
	"unicode/utf8"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/plugin/wire"
)

// divider turns a batch that is too large to hold into several that fit in a window. JSON text
// that does not fit is divided between its events, and a single event that does not is cut short.
type divider struct {
	// window holds whole records and then the one being written. It never grows.
	window []byte
	// emit is given the whole records when the window is full.
	emit func(event.Span) error
	// truncated counts the events that were cut short.
	truncated int

	context  []byte // the latest context record, within window
	start    int    // where the record being written begins
	overflow bool   // that record has lost bytes
}

// divide reads a batch to its end, and returns the last part, which it has not emitted.
func (d *divider) divide(batch io.Reader) (event.Span, error) {
	r := bufio.NewReader(batch)
	for {
		var header [event.RecordOverhead]byte
		_, err := io.ReadFull(r, header[:])
		if err == io.EOF {
			return wire.Unpack(d.window)
		}
		if err == nil {
			kind, length := wire.ParseHeader(header[:])
			err = d.take(r, kind, length)
		}
		if err == io.EOF || errors.Is(err, io.ErrUnexpectedEOF) {
			err = wire.Violation("a batch ends within a record")
		}
		if err != nil {
			return event.Span{}, err
		}
	}
}

func (d *divider) take(r *bufio.Reader, kind byte, length int) error {
	if kind == wire.RecordContext && length > cap(d.window)/2 {
		return wire.Violation(`"@metadata" of %d bytes exceeds the %d allowed`, length, cap(d.window)/2)
	}
	if kind == wire.RecordText && len(d.context)+event.RecordOverhead+length > cap(d.window) {
		return d.takeText(r, length)
	}
	return d.takeWhole(r, kind, length)
}

func (d *divider) takeWhole(r *bufio.Reader, kind byte, length int) error {
	if err := d.begin(); err != nil {
		return err
	}
	if _, err := io.CopyN(d, r, int64(length)); err != nil {
		return err
	}
	if d.overflow && kind == wire.RecordContext {
		return wire.Violation(`"@metadata" is too large`)
	}
	d.end(kind)
	return nil
}

// takeText divides JSON text if it is an array, or objects that follow each other.
func (d *divider) takeText(r *bufio.Reader, length int) error {
	for ; length > 0; length-- {
		c, err := r.ReadByte()
		switch {
		case err != nil:
			return err
		case isSpace(c):
			continue
		case c == '[':
			return d.takeValues(r, length-1)
		}
		_ = r.UnreadByte() // which cannot fail after a ReadByte
		if c == '{' {
			return d.takeValues(r, length)
		}
		break
	}
	return d.takeWhole(r, wire.RecordText, length)
}

// takeValues makes a record of each JSON value in a series. It looks only for their bounds: one that
// is not valid is tagged when it is decoded.
func (d *divider) takeValues(r *bufio.Reader, length int) error {
	var scanner valueScanner
	var kind byte // of the value being written
	writing := false
	for ; length > 0; length-- {
		c, err := r.ReadByte()
		if err != nil {
			return err
		}
		separator, closing := scanner.next(c)
		if !writing && (separator || isSpace(c)) {
			continue
		}
		if !writing {
			writing = true
			kind = wire.RecordText
			if c == '[' {
				kind = wire.RecordLine | byte(event.BadJSON) // as text it would pass for an array of events
			}
			if err := d.begin(); err != nil {
				return err
			}
		}
		if !separator {
			if _, err := d.Write([]byte{c}); err != nil {
				return err
			}
		}
		if separator || closing {
			writing = false
			d.end(kind)
		}
	}
	if writing {
		d.end(kind)
	}
	return nil
}

// valueScanner follows the strings and the nesting in a series of JSON values.
type valueScanner struct {
	depth             int
	inString, escaped bool
}

// next takes a byte. It reports whether that is a comma or a bracket outside any value, and whether it
// closes an outermost object or array.
func (s *valueScanner) next(c byte) (separator, closing bool) {
	switch {
	case s.escaped:
		s.escaped = false
	case s.inString:
		s.escaped = c == '\\'
		s.inString = c != '"'
	case c == '"':
		s.inString = true
	case c == '{' || c == '[':
		s.depth++
	case s.depth == 0:
		separator = c == ',' || c == ']'
	case c == '}' || c == ']':
		s.depth--
		closing = s.depth == 0
	}
	return separator, closing
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }

// begin starts a record, with room for its header.
func (d *divider) begin() error {
	d.start = len(d.window)
	d.overflow = false
	_, err := d.Write(make([]byte, event.RecordOverhead))
	return err
}

// Write adds to the record being written, and discards what cannot fit beside the context.
func (d *divider) Write(data []byte) (int, error) {
	if len(d.window)+len(data) > cap(d.window) && d.start > len(d.context) {
		if err := d.flush(); err != nil {
			return 0, err
		}
	}
	kept := min(len(data), cap(d.window)-len(d.window))
	d.window = append(d.window, data[:kept]...)
	d.overflow = d.overflow || kept < len(data)
	return len(data), nil
}

// flush emits the whole records, and moves the context and the unfinished one to the front.
func (d *divider) flush() error {
	span, err := wire.Unpack(d.window[:d.start])
	if err != nil {
		return err
	}
	if err := d.emit(span); err != nil {
		return err
	}
	unfinished := d.window[d.start:]
	d.start = copy(d.window, d.context)
	d.context = d.window[:d.start]
	d.window = append(d.window[:d.start], unfinished...)
	return nil
}

// end finishes the record. One that has lost bytes becomes a line, tagged as the built-in inputs do.
func (d *divider) end(kind byte) {
	const kindBits = 0x0F
	if d.overflow {
		if kind&kindBits != wire.RecordLine {
			kind = wire.RecordLine | byte(event.BadJSON)
		}
		kind |= byte(event.Truncated)
		d.truncated++
		d.window = withoutHalfRune(d.window)
	}
	record := d.window[d.start:]
	wire.PutHeader(record, kind, len(record)-event.RecordOverhead)
	if kind == wire.RecordContext {
		d.context = record
	}
}

func withoutHalfRune(text []byte) []byte {
	for at := len(text) - 1; at > len(text)-utf8.UTFMax; at-- {
		if utf8.RuneStart(text[at]) && !utf8.FullRune(text[at:]) {
			return text[:at]
		}
	}
	return text
}
