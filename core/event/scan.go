package event

import (
	"encoding/binary"
	"math/bits"
)

// maxDepth is the deepest nesting that counts as valid JSON.
const maxDepth = 512

const (
	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
)

// specials has the high bit set in the first byte of word that a JSON string must escape.
// Bits for later bytes may be wrong.
func specials(word uint64) uint64 {
	// XOR with 2 moves the quote to 0x20, next to the control characters.
	return ((word ^ lowBits*2 - lowBits*0x21) | (word ^ lowBits*'\\' - lowBits)) &^ word & highBits
}

// nextSpecial returns the index of the first quote, backslash or control character from i on, or
// len(data).
func nextSpecial(data []byte, i int) int {
	for ; i+8 <= len(data); i += 8 {
		if found := specials(binary.LittleEndian.Uint64(data[i : i+8])); found != 0 {
			return i + bits.TrailingZeros64(found)>>3
		}
	}
	for i < len(data) && data[i] >= 0x20 && data[i] != '"' && data[i] != '\\' {
		i++
	}
	return i
}

// scanner validates JSON. Each method takes the index of a token's first byte and returns the
// index after its last, or -1.
type scanner struct {
	data    []byte
	spaced  bool // whitespace was skipped
	escaped bool // a string had a backslash

	repeats *repeatFinder // nil unless repeated keys are looked for
}

// at returns the byte at i, or 0 outside the data.
func at(data []byte, i int) byte {
	if uint(i) < uint(len(data)) {
		return data[i]
	}
	return 0
}

func (s *scanner) at(i int) byte { return at(s.data, i) }

func isSpace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\n' || c == '\t' || c == '\r') }

func (s *scanner) space(i int) int {
	for uint(i) < uint(len(s.data)) && isSpace(s.data[i]) {
		s.spaced = true
		i++
	}
	return i
}

func (s *scanner) value(i, depth int) int {
	switch s.at(i) {
	case '"':
		return s.string(i)
	case '{':
		return s.object(i, depth+1)
	case '[':
		return s.array(i, depth+1)
	case 't':
		return s.word(i, "true")
	case 'f':
		return s.word(i, "false")
	case 'n':
		return s.word(i, "null")
	}
	return s.number(i)
}

func (s *scanner) object(i, depth int) int {
	if depth > maxDepth {
		return -1
	}
	i = s.space(i + 1)
	if s.at(i) == '}' {
		return i + 1
	}
	data, repeats := s.data, s.repeats
	var sketch keySketch
	firstKey, escapedKeys := 0, false
	if repeats != nil {
		firstKey = len(repeats.keys)
	}
	for at(data, i) == '"' {
		keyEnd := nextSpecial(data, i+1)
		if at(data, keyEnd) != '"' {
			keyEnd = s.string(i) - 1
			escapedKeys = true
		}
		if repeats != nil && keyEnd > 0 {
			repeats.keys = append(repeats.keys, extent{int32(i + 1), int32(keyEnd)})
			sketch.add(data, i+1, keyEnd)
		}
		i = s.space(keyEnd + 1)
		if at(data, i) != ':' {
			return -1
		}
		i = s.space(i + 1)
		if at(data, i) == '"' {
			i = s.string(i)
		} else {
			i = s.value(i, depth)
		}
		i = s.space(i)
		if at(data, i) == ',' {
			i = s.space(i + 1)
			continue
		}
		if at(data, i) != '}' {
			return -1
		}
		if repeats != nil {
			if sketch.clashes != 0 || escapedKeys {
				repeats.checkObject(data, firstKey, escapedKeys)
			}
			repeats.keys = repeats.keys[:firstKey]
		}
		return i + 1
	}
	return -1
}

func (s *scanner) array(i, depth int) int {
	if depth > maxDepth {
		return -1
	}
	i = s.space(i + 1)
	if s.at(i) == ']' {
		return i + 1
	}
	for {
		i = s.space(s.value(i, depth))
		switch s.at(i) {
		case ',':
			i = s.space(i + 1)
		case ']':
			return i + 1
		default:
			return -1
		}
	}
}

func (s *scanner) string(i int) int {
	for i++; ; {
		i = nextSpecial(s.data, i)
		switch s.at(i) {
		case '"':
			return i + 1
		case '\\':
			s.escaped = true
		default:
			return -1
		}
		switch s.at(i + 1) {
		case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
			i += 2
		case 'u':
			if hex4(s.data[i+2:]) < 0 {
				return -1
			}
			i += 6
		default:
			return -1
		}
	}
}

func (s *scanner) word(i int, word string) int {
	if end := i + len(word); end <= len(s.data) && string(s.data[i:end]) == word {
		return end
	}
	return -1
}

func (s *scanner) number(i int) int {
	if s.at(i) == '-' {
		i++
	}
	if s.at(i) == '0' {
		i++
	} else {
		i = s.digits(i)
	}
	if s.at(i) == '.' {
		i = s.digits(i + 1)
	}
	if s.at(i)|0x20 == 'e' {
		i++
		if s.at(i) == '+' || s.at(i) == '-' {
			i++
		}
		i = s.digits(i)
	}
	return i
}

func (s *scanner) digits(start int) int {
	i := start
	for s.at(i)-'0' <= 9 {
		i++
	}
	if i == start {
		return -1
	}
	return i
}

// appendCompact appends valid JSON without its whitespace. dst may be text[:0].
func appendCompact(dst, text []byte) []byte {
	s := scanner{data: text}
	for i := 0; i < len(text); {
		end := i + 1
		if text[i] == '"' {
			end = s.string(i)
		}
		if !isSpace(text[i]) {
			dst = append(dst, text[i:end]...)
		}
		i = end
	}
	return dst
}

// ValueLength returns the length of the JSON value that text starts with, or -1 if it starts with
// no complete and valid one. Framers use it to find where a pretty-printed value ends.
func ValueLength(text []byte) int {
	s := scanner{data: text}
	return s.value(0, 0)
}
