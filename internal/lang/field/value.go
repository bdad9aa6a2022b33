package field

import (
	"bytes"
	"math"
	"reflect"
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
func AppendString(dst []byte, v event.Value) []byte {
	switch v.Kind() {
	case event.Missing, event.Null:
		return dst
	case event.String:
		return append(dst, v.Bytes()...)
	}
	return AppendInspected(dst, v)
}

// AppendInspected appends what Ruby's inspect gives for a value.
func AppendInspected(dst []byte, v event.Value) []byte {
	separator := ""
	switch v.Kind() {
	case event.Missing, event.Null:
		return append(dst, "nil"...)
	case event.Array:
		dst = append(dst, '[')
		for element := range v.Elements() {
			dst = AppendInspected(append(dst, separator...), element)
			separator = ", "
		}
		return append(dst, ']')
	case event.Object:
		dst = append(dst, '{')
		for key, member := range v.Members() {
			dst = event.TextBytes(key).AppendJSON(append(dst, separator...))
			dst = AppendInspected(append(dst, "=>"...), member)
			separator = ", "
		}
		return append(dst, '}')
	case event.Number:
		if f, ok := v.Float(); ok && IsFloat(v) {
			return appendFloat(dst, f)
		}
	}
	return v.AppendJSON(dst)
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

// Equal reports whether two values are the same to Logstash: 2 is not 2.0, null is a missing field,
// and the order of an object's members does not count.
func Equal(a, b event.Value) bool {
	if a.Kind() != b.Kind() {
		return a.Kind() <= event.Null && b.Kind() <= event.Null
	}
	if bytes.Equal(a.Bytes(), b.Bytes()) {
		return true
	}
	switch a.Kind() {
	case event.Number:
		x, _ := a.Float()
		y, _ := b.Float()
		return x == y && IsFloat(a) && IsFloat(b)
	case event.Array, event.Object:
		return reflect.DeepEqual(a.Any(), b.Any())
	}
	return false
}
