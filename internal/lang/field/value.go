package field

import (
	"bytes"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/core/event"
)

// Separate appends a comma to JSON that is being built, unless a list or an object has just begun.
func Separate(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '[' || last == '{' {
		return dst
	}
	return append(dst, ',')
}

// AppendKey begins the next member of a JSON object that is being built.
func AppendKey(dst, key []byte) []byte {
	return append(event.TextBytes(key).AppendJSON(Separate(dst)), ':')
}

// Len returns the number of a list's elements.
func Len(list event.Value) int {
	n := 0
	for range list.Elements() {
		n++
	}
	return n
}

// IsFloat reports whether a number is written as one, as 2.0 is and 2 is not. Logstash tells them apart.
func IsFloat(number event.Value) bool { return bytes.ContainsAny(number.Bytes(), ".eE") }

// Float is event.Float, but keeps the ".0" of a whole number.
func Float(f float64) event.Value {
	if f != math.Trunc(f) || math.Abs(f) >= 1e21 {
		return event.Float(f)
	}
	return event.ParseJSON(strconv.AppendFloat(nil, f, 'f', 1, 64))
}

// AppendString appends what Ruby's to_s gives for a value.
func AppendString(dst []byte, v event.Value) []byte { return appendString(dst, v, event.Value.Members) }

// AppendSortedString is [AppendString] with the members of every object in order of their keys.
func AppendSortedString(dst []byte, v event.Value) []byte { return appendString(dst, v, SortedMembers) }

// memberOrder yields an object's members.
type memberOrder func(event.Value) iter.Seq2[[]byte, event.Value]

// SortedMembers yields an object's members in order of their keys.
func SortedMembers(object event.Value) iter.Seq2[[]byte, event.Value] {
	type member struct {
		key   []byte
		value event.Value
	}
	var members []member
	for key, value := range object.Members() {
		members = append(members, member{key, value})
	}
	slices.SortStableFunc(members, func(a, b member) int { return bytes.Compare(a.key, b.key) })
	return func(yield func([]byte, event.Value) bool) {
		for _, m := range members {
			if !yield(m.key, m.value) {
				return
			}
		}
	}
}

func appendString(dst []byte, v event.Value, order memberOrder) []byte {
	switch v.Kind() {
	case event.Missing, event.Null:
		return dst
	case event.String:
		return append(dst, v.Bytes()...)
	}
	return appendInspected(dst, v, order)
}

// appendInspected appends what Ruby's inspect gives for a value.
func appendInspected(dst []byte, v event.Value, order memberOrder) []byte {
	separator := ""
	switch v.Kind() {
	case event.Missing, event.Null:
		return append(dst, "nil"...)
	case event.String:
		return append(AppendEscaped(append(dst, '"'), v.Bytes()), '"')
	case event.Array:
		dst = append(dst, '[')
		for element := range v.Elements() {
			dst = appendInspected(append(dst, separator...), element, order)
			separator = ", "
		}
		return append(dst, ']')
	case event.Object:
		return appendInspectedObject(dst, v, order)
	case event.Number:
		if f, ok := v.Float(); ok && IsFloat(v) {
			return appendFloat(dst, f)
		}
	}
	return v.AppendJSON(dst)
}

func appendInspectedObject(dst []byte, object event.Value, order memberOrder) []byte {
	dst = append(dst, '{')
	separator := ""
	for key, member := range order(object) {
		dst = appendInspected(append(dst, separator...), event.TextBytes(key), order)
		dst = appendInspected(append(dst, "=>"...), member, order)
		separator = ", "
	}
	return append(dst, '}')
}

// appendPlainJSON appends a value's JSON without the escapes that it does not need, such as \u00e9.
func appendPlainJSON(dst []byte, v event.Value) []byte {
	switch {
	case v.Kind() == event.String:
		return event.TextBytes(v.Bytes()).AppendJSON(dst)
	case bytes.IndexByte(v.Bytes(), '\\') < 0:
		return v.AppendJSON(dst)
	case v.Kind() == event.Array:
		dst = append(dst, '[')
		for element := range v.Elements() {
			dst = appendPlainJSON(Separate(dst), element)
		}
		return append(dst, ']')
	}
	dst = append(dst, '{')
	for key, member := range v.Members() {
		dst = appendPlainJSON(AppendKey(dst, key), member)
	}
	return append(dst, '}')
}

// appendFloat appends a float as Ruby prints it.
func appendFloat(dst []byte, f float64) []byte {
	if size := math.Abs(f); size == 0 || 1e-4 <= size && size < 1e16 {
		return event.Float(f).AppendJSON(dst)
	}
	digits, exponent, _ := strings.Cut(strconv.FormatFloat(f, 'e', -1, 64), "e")
	if !strings.Contains(digits, ".") {
		digits += ".0"
	}
	return append(dst, digits+"e"+exponent...)
}

// Truthy reports whether Ruby takes a value for true, as it does all but nil and false.
func Truthy(v event.Value) bool {
	return v.Kind() > event.Bool || v.Bool()
}
