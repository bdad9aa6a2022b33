package event

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"
	"unsafe"
)

// Kind is the JSON type of a value.
type Kind uint8

// The kinds. Missing is that of the zero Value, which a field that does not exist gives.
const (
	Missing Kind = iota
	Null
	Bool
	Number
	String
	Array
	Object
)

// form is how a Value holds its contents.
type form uint8

const (
	formJSON  form = iota // text is compact JSON
	formText              // text is a string's text
	formInt               // bits is an int64
	formFloat             // bits is a float64
)

// Value is a JSON value. One taken from an event is valid as long as the event is, even after the
// field changes, but in a filter only until that returns. One made from bytes refers to them until it
// has been set.
type Value struct {
	// A string and not a slice, because the compiler keeps at most 32 bytes of struct in registers.
	text string
	bits uint64
	kind Kind
	form form
}

func (v Value) bytes() []byte { return bytesOf(v.text) }

// Text returns a string value.
func Text(text string) Value { return Value{kind: String, form: formText, text: text} }

// TextBytes returns a string value without copying text.
func TextBytes(text []byte) Value { return Text(stringOf(text)) }

// Int returns a number value.
func Int(n int64) Value { return Value{kind: Number, form: formInt, bits: uint64(n)} }

// Float returns a number value, or null for what JSON cannot express: NaN and the infinities.
func Float(f float64) Value {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return Nil()
	}
	return Value{kind: Number, form: formFloat, bits: math.Float64bits(f)}
}

// Boolean returns true or false as a value.
func Boolean(b bool) Value { return Value{kind: Bool, text: strconv.FormatBool(b)} }

// Nil returns the null value.
func Nil() Value { return Value{kind: Null, text: "null"} }

// ParseJSON returns the value that text holds. It is Missing unless text is valid JSON. Of a key
// that an object repeats, it keeps the last member.
func ParseJSON(text []byte) Value { return ParseJSONWith(nil, text) }

// ParseJSONWith is [ParseJSON], and allocates nothing if scratch has room for the text. The value
// may refer to either.
func ParseJSONWith(scratch, text []byte) Value {
	text = trimSpace(text)
	s := scanner{data: text}
	if at(text, 0) == '{' || at(text, 0) == '[' {
		repeats := idleFinders.Get().(*repeatFinder)
		defer idleFinders.Put(repeats)
		defer repeats.reset()
		s.repeats = repeats
	}
	if s.value(0, 0) != len(text) {
		return Value{}
	}
	if s.repeats != nil && len(s.repeats.replaced) > 0 {
		text = s.repeats.appendKept(slices.Grow(scratch[:0], len(text)), text, 0)
		scratch = text
	}
	if s.spaced {
		text = appendCompact(slices.Grow(scratch[:0], len(text)), text)
	}
	return jsonValue(text)
}

// ValueOf converts anything that encoding/json can marshal.
func ValueOf(v any) (Value, error) {
	switch v := v.(type) {
	case Value:
		return v, nil
	case string:
		return Text(v), nil
	case int:
		return Int(int64(v)), nil
	case float64:
		return Float(v), nil
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return Value{}, err
	}
	value := ParseJSON(text.Bytes())
	if value.kind == Missing {
		return value, fmt.Errorf("value is nested more than %d levels deep", maxDepth)
	}
	return value, nil
}

// jsonValue wraps JSON that is known to be valid.
func jsonValue(text []byte) Value {
	kind := Number
	switch text[0] {
	case '"':
		kind = String
	case '{':
		kind = Object
	case '[':
		kind = Array
	case 't', 'f':
		kind = Bool
	case 'n':
		kind = Null
	}
	return Value{kind: kind, text: stringOf(text)}
}

// Kind returns the value's JSON type.
func (v Value) Kind() Kind { return v.kind }

// Exists reports whether the value is anything but Missing. Null exists.
func (v Value) Exists() bool { return v.kind != Missing }

// Bytes returns a string's text, any other value's JSON, and nothing for Missing. The result must
// not be changed.
func (v Value) Bytes() []byte {
	switch {
	case v.form == formInt || v.form == formFloat:
		return v.AppendJSON(nil)
	case v.form == formJSON && v.kind == String:
		inside := v.bytes()[1 : len(v.text)-1]
		if bytes.IndexByte(inside, '\\') >= 0 {
			return appendUnescaped(make([]byte, 0, len(inside)), inside)
		}
		return inside
	}
	return v.bytes()
}

// String returns a copy of [Value.Bytes].
func (v Value) String() string { return string(v.Bytes()) }

// Int returns a number that is written as an integer and fits in 64 bits.
func (v Value) Int() (n int64, ok bool) {
	if v.form == formInt {
		return int64(v.bits), true
	}
	if v.kind != Number || v.form == formFloat || strings.ContainsAny(v.text, ".eE") {
		return 0, false
	}
	n, err := strconv.ParseInt(v.text, 10, 64)
	return n, err == nil
}

// Float returns the nearest float64 to a number.
func (v Value) Float() (f float64, ok bool) {
	switch {
	case v.kind != Number:
		return 0, false
	case v.form == formInt:
		return float64(int64(v.bits)), true
	case v.form == formFloat:
		return math.Float64frombits(v.bits), true
	}
	f, err := strconv.ParseFloat(v.text, 64)
	return f, err == nil
}

// Bool reports whether the value is true.
func (v Value) Bool() bool { return v.kind == Bool && v.text[0] == 't' }

// AppendJSON appends the value as compact JSON; Missing as null. Invalid UTF-8 stays as it is.
func (v Value) AppendJSON(dst []byte) []byte {
	switch {
	case v.kind == Missing:
		return append(dst, "null"...)
	case v.form == formText:
		return appendQuoted(dst, v.bytes())
	case v.form == formInt:
		return strconv.AppendInt(dst, int64(v.bits), 10)
	case v.form == formFloat:
		return appendFloat(dst, math.Float64frombits(v.bits))
	}
	return append(dst, v.text...)
}

// JSONSize returns the length of what [Value.AppendJSON] appends.
func (v Value) JSONSize() int {
	switch {
	case v.form == formText:
		return quotedSize(v.bytes())
	case v.form == formJSON && v.kind != Missing:
		return len(v.text)
	}
	var number [32]byte
	return len(v.AppendJSON(number[:0]))
}

// appendFloat keeps a whole number recognisable as a float, so that stores infer the right type.
func appendFloat(dst []byte, f float64) []byte {
	if size := math.Abs(f); size != 0 && (size < 1e-6 || size >= 1e21) {
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	}
	dst = strconv.AppendFloat(dst, f, 'f', -1, 64)
	if f == math.Trunc(f) {
		dst = append(dst, ".0"...)
	}
	return dst
}

// Elements yields an array's elements, and nothing for another kind.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if v.kind != Array {
			return
		}
		s := scanner{data: v.bytes()}
		for i := s.space(1); i < len(v.text)-1; {
			end := s.value(i, 0)
			if end < 0 || !yield(jsonValue(s.data[i:end:end])) {
				return
			}
			i = s.space(s.space(end) + 1)
		}
	}
}

// Members yields an object's keys and values in order, and nothing for another kind.
func (v Value) Members() iter.Seq2[[]byte, Value] {
	return func(yield func([]byte, Value) bool) {
		if v.kind != Object {
			return
		}
		s := scanner{data: v.bytes()}
		for i := s.space(1); i < len(v.text)-1; {
			keyEnd := s.string(i)
			start := s.space(s.space(keyEnd) + 1)
			end := s.value(start, 0)
			if end < 0 || !yield(jsonValue(s.data[i:keyEnd]).Bytes(), jsonValue(s.data[start:end:end])) {
				return
			}
			i = s.space(s.space(end) + 1)
		}
	}
}

// Any returns a copy of the value as nil, bool, int, float64, string, []any or map[string]any.
func (v Value) Any() any {
	switch v.kind {
	case Bool:
		return v.Bool()
	case Number:
		if n, ok := v.Int(); ok {
			return int(n)
		}
		f, _ := v.Float()
		return f
	case String:
		return v.String()
	case Array:
		list := []any{}
		for element := range v.Elements() {
			list = append(list, element.Any())
		}
		return list
	case Object:
		object := map[string]any{}
		for key, member := range v.Members() {
			object[string(key)] = member.Any()
		}
		return object
	}
	return nil
}

func trimSpace(text []byte) []byte {
	for len(text) > 0 && isSpace(text[0]) {
		text = text[1:]
	}
	for len(text) > 0 && isSpace(text[len(text)-1]) {
		text = text[:len(text)-1]
	}
	return text
}

// bytesOf and stringOf convert without copying, for callees that neither change nor keep the result.
func bytesOf(s string) []byte  { return unsafe.Slice(unsafe.StringData(s), len(s)) }
func stringOf(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
