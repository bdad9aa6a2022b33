package encoder

import (
	"unicode"
	"unicode/utf8"
)

// MaxNameText is how many bytes of one value go into a path. A file's name may have 255.
const MaxNameText = 128

// AppendName appends an event's text as part of one name. It adds no separator, and always begins
// with something other than a dot, so no mix of values and literal text can spell "" or "..".
func AppendName(dst, text []byte) []byte {
	if len(text) == 0 {
		return append(dst, '_')
	}
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRune(text[i:])
		switch {
		case i+size > MaxNameText:
			return dst
		case r == '/', r == '\\', r == '.' && i == 0, r == utf8.RuneError, unicode.IsControl(r):
			dst = append(dst, '_')
		default:
			dst = append(dst, text[i:i+size]...)
		}
		i += size
	}
	return dst
}
