package ruby

import (
	"math"
	"strconv"
	"strings"
)

// formatFloat is Float#to_s.
func formatFloat(f float64) string {
	switch {
	case math.IsNaN(f):
		return "NaN"
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	}
	format := byte('f')
	if size := math.Abs(f); size >= 1e15 && size == math.Trunc(size) || size < 1e-4 && size != 0 {
		format = 'e'
	}
	text := strconv.FormatFloat(f, format, -1, 64)
	switch {
	case strings.Contains(text, "."):
		return text
	case format == 'e':
		return strings.Replace(text, "e", ".0e", 1)
	}
	return text + ".0"
}

// decimalLength returns the length of the decimal number that text begins with.
func decimalLength(text string) int {
	n := signLength(text)
	digits := digitsLength(text[n:], 10)
	n += digits
	if strings.HasPrefix(text[n:], ".") && digitsLength(text[n+1:], 10) > 0 {
		digits = digitsLength(text[n+1:], 10)
		n += 1 + digits
	}
	if digits == 0 {
		return 0
	}
	if n < len(text) && text[n]|0x20 == 'e' {
		start := n + 1 + signLength(text[n+1:])
		if exponent := digitsLength(text[start:], 10); exponent > 0 {
			return start + exponent
		}
	}
	return n
}

// parseFloat reads the number that text begins with, and reports whether that is all of it.
func (m *machine) parseFloat(text string) (f float64, whole bool) {
	m.scan(len(text))
	text = strings.Trim(text, spaces)
	length := decimalLength(text)
	m.scanRunes(length)
	f, _ = strconv.ParseFloat(strings.ReplaceAll(text[:length], "_", ""), 64)
	return f, length > 0 && length == len(text)
}

// strictFloat is Float().
func (m *machine) strictFloat(v value) float64 {
	if t, ok := v.(clock); ok {
		return epochSeconds(t.time())
	}
	s, ok := v.(*str)
	if !ok {
		return m.float(v)
	}
	if f, whole := m.parseFloat(s.s); whole {
		return f
	}
	n, whole := m.parseInteger(s.s, 16)
	if !whole || !strings.Contains(s.s, "0x") {
		m.raise("ArgumentError", "invalid value for Float(): %s", m.inspect(s))
	}
	return m.float(n)
}

func (l *library) addFloat() {
	define(l, l.core[coreFloat], []def[float64]{
		{"to_s inspect", 0, 0, reads, func(m *machine, f float64, _ call) value { return m.str(formatFloat(f)) }},
		{"nan?", 0, 0, reads, func(_ *machine, f float64, _ call) value { return math.IsNaN(f) }},
		{"finite?", 0, 0, reads, func(_ *machine, f float64, _ call) value { return !math.IsNaN(f) && !math.IsInf(f, 0) }},
		{"infinite?", 0, 0, reads, func(m *machine, f float64, _ call) value { return orNil(m.sign(f), math.IsInf(f, 0)) }},
	})
	l.setConstant("Float::INFINITY", math.Inf(1))
	l.setConstant("Float::NAN", math.NaN())
	l.setConstant("Float::MAX", math.MaxFloat64)
	l.setConstant("Float::MIN", 0x1p-1022)
	l.setConstant("Float::EPSILON", 0x1p-52)
}

func (l *library) addMath() {
	l.setConstant("Math::PI", math.Pi)
	l.setConstant("Math::E", math.E)
	defs := []def[value]{
		{"atan2", 2, 2, reads, func(m *machine, _ value, c call) value { return math.Atan2(m.float(c.args[0]), m.float(c.args[1])) }},
		{"hypot", 2, 2, reads, func(m *machine, _ value, c call) value { return math.Hypot(m.float(c.args[0]), m.float(c.args[1])) }},
		{"log", 1, 2, reads, func(m *machine, _ value, c call) value {
			return m.applyMath("log", math.Log, c.args[0]) / m.applyMath("log", math.Log, c.or(1, math.E))
		}},
	}
	functions := map[string]func(float64) float64{"sqrt": math.Sqrt, "cbrt": math.Cbrt, "exp": math.Exp, "log2": math.Log2,
		"log10": log10, "sin": math.Sin, "cos": math.Cos, "tan": math.Tan, "asin": math.Asin, "acos": math.Acos, "atan": math.Atan,
		"sinh": math.Sinh, "cosh": math.Cosh, "tanh": math.Tanh}
	for name, f := range functions {
		defs = append(defs, def[value]{name, 1, 1, reads, func(m *machine, _ value, c call) value { return m.applyMath(name, f, c.args[0]) }})
	}
	l.functions("Math", defs)
	define(l, l.module("Math"), defs)
}

func (m *machine) applyMath(name string, f func(float64) float64, v value) float64 {
	x := m.float(v)
	result := f(x)
	if math.IsNaN(result) && !math.IsNaN(x) {
		m.raise("Math::DomainError", "Numerical argument is out of domain - %q", name)
	}
	return result
}

// log10 is exact for a power of ten, which Go's is not.
func log10(x float64) float64 {
	result := math.Log10(x)
	if whole := math.Round(result); math.Abs(whole) < 300 && math.Pow10(int(whole)) == x {
		return whole
	}
	return result
}
