package event

import (
	"bytes"
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"
)

const hexDigits = "0123456789ABCDEF"

// appendEscaped appends text as the inside of a JSON string. Invalid UTF-8 stays as it is, so that
// the line encoder can still pass it on; appendPrintable replaces it on the way out as JSON.
func appendEscaped(dst, text []byte) []byte {
	for i := 0; i < len(text); {
		end := nextSpecial(text, i)
		dst = append(dst, text[i:end]...)
		if end == len(text) {
			break
		}
		switch c := text[end]; c {
		case '"', '\\':
			dst = append(dst, '\\', c)
		case '\n':
			dst = append(dst, '\\', 'n')
		case '\r':
			dst = append(dst, '\\', 'r')
		case '\t':
			dst = append(dst, '\\', 't')
		default:
			dst = append(dst, '\\', 'u', '0', '0', hexDigits[c>>4], hexDigits[c&15])
		}
		i = end + 1
	}
	return dst
}

// quotedSize returns the length of what appendQuoted appends.
func quotedSize(text []byte) int {
	size := len(text) + len(`""`)
	for i := nextSpecial(text, 0); i < len(text); i = nextSpecial(text, i+1) {
		switch text[i] {
		case '"', '\\', '\n', '\r', '\t':
			size++
		default:
			size += mostEscaped - 1
		}
	}
	return size
}

func appendQuoted(dst, text []byte) []byte {
	if n := len(dst) + len(text) + 2; n <= cap(dst) && copyPlain(dst[len(dst)+1:n-1], text) {
		out := dst[:n]
		out[len(dst)], out[n-1] = '"', '"'
		return out
	}
	return append(appendEscaped(append(dst, '"'), text), '"')
}

// copyPlain copies text to a slice of its length, and reports whether it needs no escapes. Words that
// overlap spare it a loop over the last bytes, whose end could not be predicted.
func copyPlain(dst, text []byte) bool {
	var word uint64
	switch n := len(text); {
	case n >= 8:
		for i := 0; i < n-8; i += 8 {
			word = binary.LittleEndian.Uint64(text[i : i+8])
			binary.LittleEndian.PutUint64(dst[i:i+8], word)
			if specials(word) != 0 {
				return false
			}
		}
		word = binary.LittleEndian.Uint64(text[n-8:])
		binary.LittleEndian.PutUint64(dst[n-8:], word)
	case n >= 4:
		head, tail := binary.LittleEndian.Uint32(text), binary.LittleEndian.Uint32(text[n-4:])
		binary.LittleEndian.PutUint32(dst, head)
		binary.LittleEndian.PutUint32(dst[n-4:], tail)
		word = uint64(head)<<32 | uint64(tail)
	case n > 0:
		a, b, c := text[0], text[n/2], text[n-1]
		dst[0], dst[n/2], dst[n-1] = a, b, c
		word = lowBits*' '&^0xFFFFFF | uint64(a) | uint64(b)<<8 | uint64(c)<<16
	default:
		return true
	}
	return specials(word) == 0
}

// validUTF8 is utf8.Valid, at less cost for text that is mostly ASCII.
func validUTF8(text []byte) bool {
	const block = 32
	if len(text) < block {
		return utf8.Valid(text)
	}
	for i := 0; i < len(text); i += block {
		b := text[min(i, len(text)-block):][:block]
		le := binary.LittleEndian
		if (le.Uint64(b)|le.Uint64(b[8:])|le.Uint64(b[16:])|le.Uint64(b[24:]))&highBits != 0 {
			return utf8.Valid(text[i:])
		}
	}
	return true
}

// appendPrintable appends JSON text with each byte of invalid UTF-8 spelled as the text \xNN.
func appendPrintable(dst, json []byte) []byte {
	if validUTF8(json) {
		return append(dst, json...)
	}
	for len(json) > 0 {
		r, size := utf8.DecodeRune(json)
		if r == utf8.RuneError && size == 1 {
			dst = append(dst, '\\', '\\', 'x', hexDigits[json[0]>>4], hexDigits[json[0]&15])
		} else {
			dst = append(dst, json[:size]...)
		}
		json = json[size:]
	}
	return dst
}

// appendUnescaped appends the text that the inside of a valid JSON string stands for. It stops at a
// closing quote.
func appendUnescaped(dst, inside []byte) []byte {
	for {
		// Escapes are often a few bytes apart, as in JSON within JSON, which is too close for IndexByte.
		i := nextSpecial(inside, 0)
		dst = append(dst, inside[:i]...)
		if i == len(inside) || inside[i] == '"' {
			return dst
		}
		c := inside[i+1]
		inside = inside[i+2:]
		switch c {
		case 'b':
			dst = append(dst, '\b')
		case 'f':
			dst = append(dst, '\f')
		case 'n':
			dst = append(dst, '\n')
		case 'r':
			dst = append(dst, '\r')
		case 't':
			dst = append(dst, '\t')
		case 'u':
			r := hex4(inside)
			inside = inside[4:]
			if utf16.IsSurrogate(r) && bytes.HasPrefix(inside, []byte(`\u`)) {
				if pair := utf16.DecodeRune(r, hex4(inside[2:])); pair != utf8.RuneError {
					r, inside = pair, inside[6:]
				}
			}
			dst = utf8.AppendRune(dst, r)
		default:
			dst = append(dst, c)
		}
	}
}

// hex4 returns the value of four leading hex digits, or -1.
func hex4(text []byte) rune {
	if len(text) < 4 {
		return -1
	}
	var r rune
	for _, c := range text[:4] {
		switch {
		case c-'0' <= 9:
			r = r<<4 | rune(c-'0')
		case c|0x20-'a' <= 5:
			r = r<<4 | rune(c|0x20-'a'+10)
		default:
			return -1
		}
	}
	return r
}
