package event

import "unsafe"

// copyEscaped is appendEscaped for a dst that has room for the result and copySlack more.
func copyEscaped(dst, text []byte) (n int) {
	if len(text) == 0 || endsNearPageEnd(text) {
		return copyEscapedByWords(dst, text)
	}
	for len(text) > 0 {
		read, written := escapeByVectors(&dst[n], &text[0], len(text))
		n += written
		text = text[read:]
		if len(text) > 0 {
			n = len(appendEscaped(dst[:n], text[:1]))
			text = text[1:]
		}
	}
	return n
}

// endsNearPageEnd reports whether a load of copySlack bytes from within text could touch the page after it.
func endsNearPageEnd(text []byte) bool {
	const pageSize = 4096
	return uintptr(unsafe.Pointer(&text[len(text)-1]))%pageSize > pageSize-copySlack
}

// escapeByVectors copies a text that is not empty, up to its first control character, and escapes its quotes and
// backslashes. It loads and stores up to copySlack bytes past the ends. SSE2, which every amd64 has, is enough.
//
//go:noescape
func escapeByVectors(dst, text *byte, length int) (read, written int)
