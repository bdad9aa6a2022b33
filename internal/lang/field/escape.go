package field

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// AppendEscaped appends text as Ruby's inspect spells it, without the quotes.
func AppendEscaped(dst, text []byte) []byte {
	const special, spelt = "\"\\\n\r\t\f\v\b\a\x1b", `"\nrtfvbae`
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		switch i := strings.IndexRune(special, r); {
		case r == utf8.RuneError && size == 1, r == 0x7F:
			dst = fmt.Appendf(dst, `\x%02X`, text[0])
		case r == '#' && len(text) > 1 && strings.IndexByte("{$@", text[1]) >= 0:
			dst = append(dst, `\#`...)
		case i >= 0:
			dst = append(dst, '\\', spelt[i])
		case r < ' ':
			dst = fmt.Appendf(dst, `\u%04X`, r)
		default:
			dst = append(dst, text[:size]...)
		}
		text = text[size:]
	}
	return dst
}
