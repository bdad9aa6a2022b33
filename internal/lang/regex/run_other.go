//go:build !amd64

package regex

// end returns the position of the first byte from pos on that may end the run, or len(text).
func (r run) end(text []byte, pos int) int { return r.endByWords(text, pos) }
