package filter

import (
	"bytes"
	"math"
	"math/big"
	"strconv"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/lang/field"
)

// maxNumberLength bounds the text that is read as one number, since long ones take quadratic time.
const maxNumberLength = 1000

func (m *mutations) convert() {
	for _, entry := range m.o.Hash("convert") {
		target := m.o.ParseField("convert", entry.Key)
		convert := converter(entry.Value.String())
		if convert == nil {
			m.o.FailAt(entry.Position, "convert", "%q is not one of string, integer, float, boolean, integer_eu, float_eu", entry.Value)
		}
		convertOne := func(_ *event.Event, v event.Value, s *edit.Scratch) event.Value {
			if v.Kind() == event.Null {
				return v
			}
			return convert(v, s)
		}
		m.add("convert", target, func(e *event.Event, s *edit.Scratch) bool {
			v := target.Get(e)
			if v.Kind() <= event.Null || v.Kind() == event.Object {
				return true
			}
			return target.Set(e, s.Mapped(e, v, convertOne))
		})
	}
}

// converter returns a function that may use s.Text, and gives Missing where Logstash raises an error.
func converter(name string) func(v event.Value, s *edit.Scratch) event.Value {
	english := numberStyle{group: ',', point: '.'}
	european := numberStyle{group: '.', point: ','}
	switch name {
	case "string":
		return convertToString
	case "boolean":
		return convertToBoolean
	case "integer":
		return english.integer
	case "integer_eu":
		return european.integer
	case "float":
		return english.float
	case "float_eu":
		return european.float
	}
	return nil
}

func convertToString(v event.Value, s *edit.Scratch) event.Value {
	s.Text = field.AppendString(s.Text[:0], v)
	return event.TextBytes(s.Text)
}

func convertToBoolean(v event.Value, s *edit.Scratch) event.Value {
	const longest = len("false")
	text := bytes.TrimSuffix(v.Bytes(), []byte("\n"))
	if len(text) > longest {
		return v
	}
	s.Text = edit.Case("lowercase").Append(s.Text[:0], text)
	switch string(s.Text) {
	case "true", "t", "yes", "y", "1", "1.0":
		return event.Boolean(true)
	case "false", "f", "no", "n", "0", "0.0", "":
		return event.Boolean(false)
	}
	return v
}

// numberStyle has the marks that group a number's digits and begin its fraction.
type numberStyle struct{ group, point byte }

// plain returns text in lower case, with no white space around it, no grouping and a decimal point. It
// uses s.Text.
func (n numberStyle) plain(text []byte, s *edit.Scratch) []byte {
	text = bytes.Trim(text, rubySpace)
	s.Text = s.Text[:0]
	for i, c := range text {
		switch {
		case c == n.group:
		case c == '_' && i > 0 && i+1 < len(text) && text[i-1]-'0' <= 9 && text[i+1]-'0' <= 9:
		case c == n.point:
			s.Text = append(s.Text, '.')
		case 'A' <= c && c <= 'Z':
			s.Text = append(s.Text, c-'A'+'a')
		default:
			s.Text = append(s.Text, c)
		}
	}
	return s.Text
}

func (n numberStyle) integer(v event.Value, s *edit.Scratch) event.Value {
	if t, ok := field.Timestamp(v); ok {
		return event.Int(t.Unix())
	}
	switch v.Kind() {
	case event.Bool:
		return event.Int(oneIf(v.Bool()))
	case event.Number:
		return wholePart(v.Bytes())
	case event.String:
		text := n.plain(v.Bytes(), s)
		if isHexNumber(text) || bytes.IndexByte(text, 'e') >= 0 {
			return wholePart(text) // Logstash is strict about these alone
		}
		return rubyToInteger(text)
	}
	return event.Value{}
}

func (n numberStyle) float(v event.Value, s *edit.Scratch) event.Value {
	if t, ok := field.Timestamp(v); ok {
		return event.Float(float64(t.UnixMicro()) / 1e6)
	}
	switch v.Kind() {
	case event.Bool:
		return event.Float(float64(oneIf(v.Bool())))
	case event.Number:
		return edit.Float(v.Bytes())
	case event.String:
		return strictFloat(n.plain(v.Bytes(), s))
	}
	return event.Value{}
}

func oneIf(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

func isHexNumber(text []byte) bool { return bytes.HasPrefix(bytes.TrimLeft(text, "+-"), []byte("0x")) }

// strictFloat returns the decimal or hexadecimal number that all of text spells, or Missing.
func strictFloat(text []byte) event.Value {
	if !isHexNumber(text) {
		return edit.Float(text)
	}
	hex := string(text)
	if bytes.IndexByte(text, 'p') < 0 {
		hex += "p0"
	}
	f, err := strconv.ParseFloat(hex, 64)
	if err != nil {
		return event.Value{}
	}
	return event.Float(f)
}

// wholePart is [strictFloat] without the fraction, and exact however large the number is.
func wholePart(text []byte) event.Value {
	if whole := edit.Integer(text); whole.Exists() && !bytes.ContainsAny(text, "eE") {
		return whole
	}
	f, ok := strictFloat(text).Float()
	if ok && math.Abs(f) < 1 {
		return event.Int(0)
	}
	if !ok || len(text) > maxNumberLength {
		return event.Value{}
	}
	exact, ok := new(big.Rat).SetString(string(text))
	if !ok {
		return event.Value{}
	}
	return event.ParseJSON(new(big.Int).Quo(exact.Num(), exact.Denom()).Append(nil, 10))
}

// rubyToInteger is Ruby's to_i: the integer that text starts with, or 0.
func rubyToInteger(text []byte) event.Value {
	text = bytes.TrimLeft(text, rubySpace)
	start := 0
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		start = 1
	}
	end := start
	for end < len(text) && text[end]-'0' <= 9 {
		end++
	}
	if end == start {
		return event.Int(0)
	}
	return wholePart(text[:end])
}
