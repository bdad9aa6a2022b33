package mutate

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
)

func convert(path event.Path, to string) operation {
	to, european := strings.CutSuffix(to, "_eu")
	return mapField(path, func(_ *event.Event, v event.Value, s *edit.Scratch) event.Value {
		switch {
		case v.Kind() == event.Null, v.Kind() >= event.Array:
			return v
		case to == "string":
			return event.TextBytes(v.Bytes())
		case to == "boolean":
			return toBoolean(v)
		}
		s.Text = appendDecimal(s.Text[:0], v, european)
		if to == "integer" || to == "int" {
			return edit.Integer(s.Text)
		}
		return edit.Float(s.Text)
	})
}

// toBoolean leaves a value that means neither true nor false as it is.
func toBoolean(v event.Value) event.Value {
	var lower [8]byte
	if text := v.Bytes(); len(text) <= len("false") {
		switch string(edit.Case("lowercase").Append(lower[:0], text)) {
		case "true", "t", "yes", "y", "1", "1.0":
			return event.Boolean(true)
		case "false", "f", "no", "n", "0", "0.0", "":
			return event.Boolean(false)
		}
	}
	return v
}

// appendDecimal spells a value as a plain decimal number, if it is any kind of number. It appends
// nothing for text such as 1,5, which is 1.5 in some countries and 15 in none.
func appendDecimal(dst []byte, v event.Value, european bool) []byte {
	switch {
	case v.Kind() == event.Number:
		return v.AppendJSON(dst)
	case v.Bool():
		return append(dst, '1')
	case v.Kind() == event.Bool:
		return append(dst, '0')
	}
	text := bytes.TrimSpace(v.Bytes())
	if bytes.ContainsAny(text, "xX") {
		if n, err := strconv.ParseInt(string(text), 0, 64); err == nil {
			return strconv.AppendInt(dst, n, 10)
		}
	}
	grouping, point := byte(','), byte('.')
	if european {
		grouping, point = point, grouping
	}
	if bytes.IndexByte(text, grouping) >= 0 && !groupsThousands(text, grouping) {
		return dst
	}
	for _, c := range text {
		if c == point {
			dst = append(dst, '.')
		} else if c != grouping {
			dst = append(dst, c)
		}
	}
	return dst
}

// groupsThousands reports whether a number's separators all stand between groups of its whole part, as
// in 1,234,567.5 or in India's 12,34,567.5.
func groupsThousands(number []byte, separator byte) bool {
	number = bytes.TrimLeft(number, "+-")
	digits := leadingDigits(number)
	if digits == 0 || digits > 3 || number[0] == '0' {
		return false
	}
	rest := number[digits:]
	width := 0 // of the groups between the first and the last
	for len(rest) > 0 && rest[0] == separator {
		digits = leadingDigits(rest[1:])
		rest = rest[1+digits:]
		if len(rest) == 0 || rest[0] != separator {
			return digits == 3 && bytes.IndexByte(rest, separator) < 0
		}
		if digits != 2 && digits != 3 || width != 0 && digits != width {
			return false
		}
		width = digits
	}
	return false
}

func leadingDigits(text []byte) int { return len(text) - len(bytes.TrimLeft(text, "0123456789")) }
