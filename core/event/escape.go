package event

import (
	"bytes"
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

func appendQuoted(dst, text []byte) []byte {
	return append(appendEscaped(append(dst, '"'), text), '"')
}

// appendPrintable appends JSON text with each byte of invalid UTF-8 spelled as the text \xNN.
func appendPrintable(dst, json []byte) []byte {
	if utf8.Valid(json) {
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

// appendUnescaped appends the text that the inside of a valid JSON string stands for.
func appendUnescaped(dst, inside []byte) []byte {
	for {
		i := bytes.IndexByte(inside, '\\')
		if i < 0 {
			return append(dst, inside...)
		}
		dst = append(dst, inside[:i]...)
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
