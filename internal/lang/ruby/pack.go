package ruby

import (
	"encoding/hex"
	"fmt"
	"iter"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// packing is a directive of pack or unpack.
type packing struct {
	code      byte
	count     int // farthest for *
	size      int // in bytes, for a number
	signed    bool
	bigEndian bool
}

func (p packing) isFloat() bool { return strings.IndexByte("eEgGfFdD", p.code) >= 0 }

func (m *machine) packings(template string) iter.Seq[packing] {
	const numbers, sizes = "cCsSnvlLiINVqQegfFEGdD", "1122224444448844448888"
	m.step(len(template))
	return func(yield func(packing) bool) {
		for rest := strings.TrimLeft(template, spaces); rest != ""; rest = strings.TrimLeft(rest, spaces) {
			p := packing{code: rest[0], count: 1}
			if i := strings.IndexByte(numbers, p.code); i >= 0 {
				p.size = int(sizes[i] - '0')
			} else if strings.IndexByte("aAZHBUmx", p.code) < 0 {
				m.raise("ArgumentError", "the directive %c of pack and unpack is not supported", p.code)
			}
			p.signed = strings.IndexByte("csliq", p.code) >= 0
			p.bigEndian = strings.IndexByte("nNgG", p.code) >= 0 || strings.HasPrefix(rest[1:], ">")
			rest = strings.TrimLeft(rest[1:], "<>")
			if digits := digitsLength(rest, 10); digits > 0 {
				count, _ := strconv.ParseInt(rest[:digits], 10, 32)
				p.count, rest = int(count), rest[digits:]
			} else if strings.HasPrefix(rest, "*") {
				p.count, rest = farthest, rest[1:]
			}
			if !yield(p) {
				return
			}
		}
	}
}

func (m *machine) pack(a *array, c call) value {
	b := m.builder()
	items := a.items
	enc := binaryEncoding
	next := func() value {
		if len(items) == 0 {
			m.raise("ArgumentError", "too few arguments")
		}
		m.step(1)
		item := items[0]
		items = items[1:]
		return item
	}
	for p := range m.packings(m.text(c.args[0])) {
		switch {
		case p.code == 'x':
			b.repeat("\x00", p.count%farthest)
		case p.size == 0 && p.code != 'U':
			m.packText(b, p, m.text(next()))
		default:
			if p.count == farthest {
				p.count = len(items)
			}
			if p.code == 'U' && b.text.Len() == 0 {
				enc = utf8Encoding
			}
			for range p.count {
				m.packNumber(b, p, next())
			}
		}
	}
	return m.shared(b.String(), enc)
}

func (m *machine) packNumber(b *builder, p packing, v value) {
	var bits uint64
	switch {
	case p.code == 'U':
		b.addRune(rune(m.int(v)))
	case p.isFloat() && p.size == 4:
		bits = uint64(math.Float32bits(float32(m.float(v))))
	case p.isFloat():
		bits = math.Float64bits(m.float(v))
	case is[*big.Int](v):
		bits = new(big.Int).And(m.big(v), new(big.Int).SetUint64(math.MaxUint64)).Uint64()
	default:
		bits = uint64(m.int(v))
	}
	for i := range p.size {
		if p.bigEndian {
			i = p.size - 1 - i
		}
		b.addByte(byte(bits >> (8 * i)))
	}
}

func (m *machine) packText(b *builder, p packing, text string) {
	m.scanRunes(len(text))
	if p.code == 'm' {
		b.add(m.encodeBase64(text, p.count != 0))
		return
	}
	if p.count == farthest {
		p.count = len(text)
		if p.code == 'Z' {
			p.count++
		}
	}
	text = text[:min(p.count, len(text))]
	switch p.code {
	case 'A':
		b.add(text)
		b.repeat(" ", p.count-len(text))
	case 'a', 'Z':
		b.add(text)
		b.repeat("\x00", p.count-len(text))
	default:
		width := 4 // bits in a digit
		if p.code == 'B' {
			width = 1
		}
		m.scanRunes(p.count)
		for start := 0; start < p.count; start += 8 / width {
			var packed byte
			for i := start; i < start+8/width; i++ {
				packed <<= width
				if i < len(text) {
					packed |= byte(digitValue(text[i])) & (1<<width - 1)
				}
			}
			b.addByte(packed)
		}
	}
}

func (m *machine) unpack(s *str, c call) *array {
	results, rest := m.array(), s.s
	for p := range m.packings(m.text(c.args[0])) {
		switch {
		case p.code == 'x':
			rest = rest[min(p.count, len(rest)):]
		case p.code == 'U':
			for i := 0; i < p.count && rest != ""; i++ {
				r, width := utf8.DecodeRuneInString(rest)
				results.push(m, int(r))
				rest = rest[width:]
			}
		case p.size == 0:
			text, used := m.unpackText(p, rest)
			results.push(m, m.shared(text, binaryEncoding))
			rest = rest[used:]
		default:
			if p.count == farthest {
				p.count = len(rest) / p.size
			}
			for range p.count {
				if len(rest) < p.size {
					results.push(m, nil)
					continue
				}
				results.push(m, m.unpackNumber(p, []byte(rest[:p.size])))
				rest = rest[p.size:]
			}
		}
	}
	return results
}

func (m *machine) unpackNumber(p packing, data []byte) value {
	if !p.bigEndian {
		slices.Reverse(data)
	}
	var bits uint64
	for _, c := range data {
		bits = bits<<8 | uint64(c)
	}
	switch unused := 64 - 8*p.size; {
	case p.isFloat() && p.size == 4:
		return float64(math.Float32frombits(uint32(bits)))
	case p.isFloat():
		return math.Float64frombits(bits)
	case p.signed || bits>>63 == 0 && unused == 0:
		return int(bits<<unused) >> unused
	}
	return m.integer(new(big.Int).SetUint64(bits))
}

func (m *machine) unpackText(p packing, data string) (text string, used int) {
	used = min(p.count, len(data))
	m.scanRunes(used)
	switch p.code {
	case 'm':
		return m.decodeBase64(data, p.count == 0).s, len(data)
	case 'A':
		return strings.TrimRight(data[:used], " \x00"), used
	case 'Z':
		text, _, _ = strings.Cut(data[:used], "\x00")
		if p.count == farthest {
			used = min(len(text)+1, len(data))
		}
		return text, used
	case 'H':
		used = min((p.count+1)/2, len(data))
		m.charge(3 * used)
		return hex.EncodeToString([]byte(data[:used]))[:min(p.count, 2*used)], used
	case 'B':
		used = min((p.count+7)/8, len(data))
		m.step(used)
		b := m.builder()
		for i := range used {
			b.add(fmt.Sprintf("%08b", data[i]))
		}
		return b.String()[:min(p.count, 8*used)], used
	}
	return data[:used], used
}

func (l *library) addPack() {
	define(l, l.core[coreArray], []def[*array]{{"pack", 1, 1, reads, (*machine).pack}})
	define(l, l.core[coreString], []def[*str]{
		{"unpack", 1, 1, reads, func(m *machine, s *str, c call) value { return m.unpack(s, c) }},
		{"unpack1", 1, 1, reads, func(m *machine, s *str, c call) value { return m.unpack(s, c).at(0) }},
	})
}
