package event

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// messageOpening starts an object whose first member is a text in "message".
const messageOpening = `{"message":"`

// AppendMessage adds an event whose "message" is text, and whose other fields are members: compact JSON
// with a comma before each, as in `,"stream":"stdout"`. It is faster than [Batch.AppendObject] for a line
// with a few fixed fields.
//
// Nothing is checked, and invalid UTF-8 is not tagged. members must be valid, and must not repeat a key or
// hold "@metadata". stamped says that they hold a "@timestamp", which must be in RFC 3339.
func (b *Batch) AppendMessage(text, members []byte, stamped bool) {
	header := byte(recordObject)
	if stamped {
		header |= flagStamped
	}
	if b.contextEnd == 0 {
		b.setDefaultContext()
	}
	fixed := len(messageOpening) + len(members) + len(`"}`) + copySlack
	if !b.Fits(fixed + mostEscaped*len(text)) {
		b.reserve(RecordOverhead + fixed + quotedSize(text))
	}
	start := len(b.data)
	record := b.data[start:cap(b.data)]
	n := RecordOverhead + copy(record[RecordOverhead:], messageOpening)
	n += copyEscaped(record[n:], text)
	record[n] = '"'
	n += 1 + copy(record[n+1:], members)
	record[n] = '}'
	n++
	binary.LittleEndian.PutUint32(record, uint32(n-RecordOverhead))
	record[4] = header
	b.data = b.data[:start+n]
	b.count++
	b.next++
}

// copySlack is how far copyEscaped may write past its result.
const copySlack = 64

// copyEscapedByWords is the portable copyEscaped. It copies a word before it looks at it, and steps back if
// that has a character to escape.
func copyEscapedByWords(dst, text []byte) (n int) {
	for len(text) >= 8 {
		word := binary.LittleEndian.Uint64(text)
		binary.LittleEndian.PutUint64(dst[n:], word)
		found := specials(word)
		if found == 0 {
			n += 8
			text = text[8:]
			continue
		}
		plain := bits.TrailingZeros64(found) >> 3
		n += plain
		if c := text[plain]; c >= ' ' {
			dst[n] = '\\'
			dst[n+1] = c
			n += 2
		} else {
			n = len(appendEscaped(dst[:n], text[plain:plain+1]))
		}
		text = text[plain+1:]
	}
	return len(appendEscaped(dst[:n], text))
}

// appendLeadingMessage appends the text of an object's "message", if that is its first member. dst must
// have room for the whole object.
func appendLeadingMessage(dst, object []byte) (_ []byte, found bool) {
	inside, found := bytes.CutPrefix(object, []byte(messageOpening))
	if !found {
		return dst, false
	}
	return appendUnescapedInRoom(dst, inside), true
}

// appendUnescapedInRoom is [appendUnescaped] for a dst that has room for all of inside. It is the reverse of
// copyEscapedByWords, for as long as the escapes are quotes and backslashes.
func appendUnescapedInRoom(dst, inside []byte) []byte {
	n, room := len(dst), dst[:cap(dst)]
	for len(inside) >= 8 {
		word := binary.LittleEndian.Uint64(inside)
		binary.LittleEndian.PutUint64(room[n:], word)
		found := specials(word)
		if found == 0 {
			n += 8
			inside = inside[8:]
			continue
		}
		plain := bits.TrailingZeros64(found) >> 3
		n += plain
		inside = inside[plain:]
		if inside[0] == '"' || inside[1] != '"' && inside[1] != '\\' {
			break
		}
		room[n] = inside[1]
		n++
		inside = inside[2:]
	}
	return appendUnescaped(room[:n], inside)
}
