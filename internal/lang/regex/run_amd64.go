package regex

// end returns the position of the first byte from pos on that may end the run, or len(text).
func (r run) end(text []byte, pos int) int {
	if len(text) < 16 {
		return r.endByWords(text, pos)
	}
	return endByVectors(&text[0], len(text), pos, uint32(r.below)|uint32(r.stops[0])<<8|uint32(r.stops[1])<<16|uint32(r.high)<<24)
}

// endByVectors is [run.endByWords] at 16 bytes a step, for a text at least that long.
//
//go:noescape
func endByVectors(text *byte, length, pos int, run uint32) int
