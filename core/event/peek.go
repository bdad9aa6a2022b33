package event

import (
	"bytes"
	"io"
	"slices"
	"unicode/utf16"
	"unsafe"
)

// peekFrom is the size from which an event outside the filters is read in place. Every output may
// be looking at one, and opening it would take each of them up to six times its size.
const peekFrom = 32 << 10

// peeked is a copy of something that was read in place: the text of a string that has escapes, or a whole
// event with its time of receipt.
type peeked struct {
	source *byte
	text   []byte
}

// peeks reports whether an event that has no nodes is to be read without making any.
func (e *Event) peeks() bool {
	t := &e.group.tree
	if t.allowance == nil {
		return len(e.body) >= peekFrom
	}
	return !t.fits(e.loadSize())
}

// peek reads a top-level field in place. A string keeps its escapes.
func (e *Event) peek(key string) Value {
	faults := Fault(e.header)&anyFault | BadJSON
	if !e.isLine() {
		if v, valid := peekMember(e.body, key); valid {
			return v
		}
	}
	switch {
	case key == messageKey:
		return TextBytes(e.body)
	case key != tagsKey:
		return Value{}
	case e.isLine():
		faults = e.faults()
	}
	if faults == 0 {
		return Value{}
	}
	return jsonValue(faults.appendTags(nil))
}

// peekWhole returns the event without making nodes. valid is false unless it is an object that could be opened.
func (e *Event) peekWhole() (_ Value, valid bool) {
	s := scanner{data: e.body}
	if e.isLine() || s.value(0, 0) != len(e.body) || s.spaced || !hasMembers(e.body[1:]) {
		return Value{}, false
	}
	if e.stamped() {
		return jsonValue(e.body), true
	}
	t, source := &e.group.tree, &e.body[0]
	if text := t.peekedAt(source); text != nil {
		return jsonValue(text), true
	}
	t.bytes = slices.Grow(t.bytes, len(e.body)+stampSize)
	start, _ := t.store(e.body[:len(e.body)-1])
	t.bytes = appendQuoted(appendKey(t.bytes, timestampKey), e.group.formatTime(e.context))
	t.bytes = append(t.bytes, '}')
	t.peeked = append(t.peeked, peeked{source, t.since(start)})
	return jsonValue(t.since(start)), true
}

// peekedAt returns the copy that was made of what starts at source, or nil.
func (t *tree) peekedAt(source *byte) []byte {
	for _, p := range t.peeked {
		if p.source == source {
			return p.text
		}
	}
	return nil
}

// peekMember returns the last member of an object that has a key. valid is false if the object is
// nested too deeply to be opened.
func peekMember(object []byte, key string) (found Value, valid bool) {
	s := scanner{data: object}
	for i := s.space(1); s.at(i) == '"'; {
		s.escaped = false
		keyEnd := s.string(i)
		name := object[i+1 : keyEnd-1]
		if s.escaped {
			name = appendEscaped(nil, appendUnescaped(nil, name))
		}
		start := s.space(s.space(keyEnd) + 1)
		s.spaced = false
		end := s.value(start, 1)
		if end < 0 {
			return Value{}, false
		}
		if string(name) == key {
			found = jsonValue(object[start:end:end])
			if s.spaced {
				found = jsonValue(appendCompact(nil, found.bytes()))
			}
		}
		i = s.space(s.space(end) + 1)
	}
	return found, true
}

// unescapePeeked gives a string that was read in place its text, which it makes only once.
func (t *tree) unescapePeeked(v Value) Value {
	if !v.hasEscapes() || t.allowance != nil {
		return v
	}
	source := unsafe.StringData(v.text)
	if text := t.peekedAt(source); text != nil {
		return TextBytes(text)
	}
	text := t.since(t.unescape(v.bytes()[1 : len(v.text)-1]))
	t.peeked = append(t.peeked, peeked{source, text})
	return TextBytes(text)
}

func (v Value) hasEscapes() bool {
	return v.kind == String && v.form == formJSON && bytes.IndexByte(v.bytes(), '\\') >= 0
}

// getInPlace is [Event.Get], but a large event's string keeps its escapes.
func (e *Event) getInPlace(path Path) Value {
	if e.root == 0 && !path.IsZero() && !path.under(metadataKey) && !path.under(timestampKey) && e.peeks() {
		return descend(e.peek(path.keys[0]), path.keys[1:])
	}
	return e.Get(path)
}

// WriteMessage writes the text of the "message" field, as [Value.Bytes] gives it, and reports whether the
// event has that field. Unlike [Event.Message], it makes no copy of a large message, which an output
// would hold for as long as w blocks.
func (e *Event) WriteMessage(w io.Writer) (exists bool, err error) {
	var v Value
	if e.root == 0 && !e.isLine() && e.peeks() {
		v = e.peek(messageKey)
	} else {
		v = e.Message()
	}
	if !v.Exists() {
		return false, nil
	}
	return true, v.write(w)
}

// write writes [Value.Bytes], and unescapes a string a piece at a time.
func (v Value) write(w io.Writer) error {
	const piece = 4 << 10
	if !v.hasEscapes() {
		_, err := w.Write(v.Bytes())
		return err
	}
	var text []byte
	for inside := v.bytes()[1 : len(v.text)-1]; len(inside) > 0; {
		n := 0
		for n < min(piece, len(inside)) {
			n += escapeLength(inside[n:])
		}
		text = appendUnescaped(text[:0], inside[:n])
		if _, err := w.Write(text); err != nil {
			return err
		}
		inside = inside[n:]
	}
	return nil
}

// escapeLength returns the length of the escape that the inside of a string starts with, or 1.
func escapeLength(inside []byte) int {
	switch {
	case inside[0] != '\\':
		return 1
	case inside[1] != 'u':
		return 2
	case bytes.HasPrefix(inside[6:], []byte(`\u`)) && utf16.DecodeRune(hex4(inside[2:]), hex4(inside[8:])) > 0xFFFF:
		return 12
	}
	return 6
}
