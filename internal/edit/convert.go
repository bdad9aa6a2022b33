package edit

import (
	"bytes"
	"math"
	"strconv"
	"unicode"
	"unicode/utf8"

	"github.com/pipeline/pipeline/core/event"
)

// Integer returns the whole part of the decimal number that text spells, or Missing.
func Integer(text []byte) event.Value {
	const safeDigits = 18
	n, i := int64(0), 0
	for ; i < min(len(text), safeDigits) && text[i]-'0' <= 9; i++ {
		n = n*10 + int64(text[i]-'0')
	}
	switch {
	case i > 0 && i == len(text):
		return event.Int(n)
	case !isNumber(text):
		return event.Value{}
	case !bytes.ContainsAny(text, "eE"):
		whole, _, _ := bytes.Cut(text, []byte("."))
		if n, err := strconv.ParseInt(string(whole), 10, 64); err == nil {
			return event.Int(n)
		}
		if exact := event.ParseJSON(whole); exact.Exists() { // too large for 64 bits
			return exact
		}
	}
	if f, ok := Float(text).Float(); ok && math.Abs(f) < math.MaxInt64 {
		return event.Int(int64(f))
	}
	return event.Value{}
}

// Float returns the decimal number that text spells, or Missing.
func Float(text []byte) event.Value {
	if isNumber(text) {
		if f, err := strconv.ParseFloat(string(text), 64); err == nil {
			return event.Float(f)
		}
	}
	return event.Value{}
}

func isNumber(text []byte) bool { return len(text) > 0 && NumberLength(text) == len(text) }

// NumberLength returns the length of the decimal number that text starts with, or 0.
func NumberLength(text []byte) int {
	start := skipSign(text, 0)
	end := skipDigits(text, start)
	if end+1 < len(text) && text[end] == '.' && text[end+1]-'0' <= 9 {
		end = skipDigits(text, end+1)
	}
	if end == start {
		return 0
	}
	if end < len(text) && text[end]|0x20 == 'e' {
		if exponent := skipSign(text, end+1); skipDigits(text, exponent) > exponent {
			return skipDigits(text, exponent)
		}
	}
	return end
}

func skipSign(text []byte, i int) int {
	if i < len(text) && (text[i] == '+' || text[i] == '-') {
		return i + 1
	}
	return i
}

func skipDigits(text []byte, i int) int {
	for i < len(text) && text[i]-'0' <= 9 {
		i++
	}
	return i
}

// Case is "lowercase", "uppercase", "capitalize", or "" for text as it is.
type Case string

// Append appends text in that case. Bytes that are not UTF-8 stay as they are.
func (c Case) Append(dst, text []byte) []byte {
	if c == "" {
		return append(dst, text...)
	}
	for upper := c != "lowercase"; len(text) > 0; upper = c == "uppercase" {
		r, width := utf8.DecodeRune(text)
		switch {
		case r == utf8.RuneError:
			dst = append(dst, text[:width]...)
		case upper:
			dst = utf8.AppendRune(dst, unicode.ToUpper(r))
		default:
			dst = utf8.AppendRune(dst, unicode.ToLower(r))
		}
		text = text[width:]
	}
	return dst
}
