package otlp

import (
	"bytes"
	"fmt"
	"math"
	"strconv"

	"github.com/pipeline/pipeline/inputs/internal/transcode"
	"github.com/pipeline/pipeline/internal/transport/otlp"
)

// maxDepth is how many arrays and maps may be within each other.
const maxDepth = 100

func tooDeep() error { return fmt.Errorf("a value is nested more than %d levels deep", maxDepth) }

// value writes an AnyValue.
func (d *decoder) value(message []byte, depth int) {
	if depth > maxDepth {
		d.err = tooDeep()
		return
	}
	v := d.read(message)
	v.next()
	for others := v; others.next(); { // the last kind of value counts
		if others.tag>>3 <= otlp.ValueBytes {
			v = others
		}
	}
	switch w := &d.w; v.tag {
	case otlp.ValueString<<3 | delimited:
		w.String(v.bytes)
	case otlp.ValueBool<<3 | varint:
		w.Literal(strconv.FormatBool(v.number != 0))
	case otlp.ValueInt<<3 | varint:
		w.Int(int64(v.number))
	case otlp.ValueDouble<<3 | fixed64:
		d.double(math.Float64frombits(v.number))
	case otlp.ValueArray<<3 | delimited:
		d.array(v.bytes, otlp.ListValues, func(element []byte) { d.value(element, depth+1) })
	case otlp.ValueMap<<3 | delimited:
		d.keyValueList(v.bytes, depth+1)
	case otlp.ValueBytes<<3 | delimited:
		w.Literal(`{"` + otlp.BytesKey + `":`)
		w.Base64(v.bytes)
		w.Byte('}')
	default:
		w.Literal("null")
	}
}

func (d *decoder) double(f float64) {
	const opening = `{"` + otlp.DoubleKey + `":`
	switch {
	case math.IsNaN(f):
		d.w.Literal(opening + `"NaN"}`)
	case math.IsInf(f, 1):
		d.w.Literal(opening + `"Infinity"}`)
	case math.IsInf(f, -1):
		d.w.Literal(opening + `"-Infinity"}`)
	default:
		d.w.Float(f)
	}
}

func (d *decoder) keyValueList(message []byte, depth int) {
	if !d.looksLikeOtherValue(message) {
		d.object(message, otlp.ListValues, depth)
		return
	}
	d.w.Literal(`{"` + otlp.MapKey + `":`)
	d.object(message, otlp.ListValues, depth)
	d.w.Byte('}')
}

// looksLikeOtherValue reports whether a map's only key is one that marks what JSON cannot express.
func (d *decoder) looksLikeOtherValue(message []byte) bool {
	var only []byte
	f := d.read(message)
	for f.next() {
		if f.tag != otlp.ListValues<<3|delimited {
			continue
		}
		key, _ := d.pair(f.bytes, otlp.KeyValueKey, otlp.KeyValueValue)
		marks := string(key) == otlp.BytesKey || string(key) == otlp.DoubleKey || string(key) == otlp.MapKey
		if !marks || only != nil && !bytes.Equal(key, only) {
			return false
		}
		only = key
	}
	return only != nil
}

// object writes the KeyValues in a repeated field.
func (d *decoder) object(message []byte, field uint64, depth int) {
	var keys transcode.Keys
	d.w.Open('{')
	f := d.read(message)
	for f.next() {
		if f.tag != field<<3|delimited {
			continue
		}
		key, rest, _ := cutShort(f.bytes, otlp.KeyValueKey)
		value, rest, _ := cutShort(rest, otlp.KeyValueValue)
		if len(rest) > 0 {
			key, value = d.pair(f.bytes, otlp.KeyValueKey, otlp.KeyValueValue)
		}
		if !keys.Add(key) {
			d.untidy = true
		}
		d.w.Next()
		d.w.String(key)
		d.w.Byte(':')
		if text, rest, ok := cutShort(value, otlp.ValueString); ok && len(rest) == 0 {
			d.w.String(text)
		} else {
			d.value(value, depth)
		}
	}
	d.w.Byte('}')
}

// array writes a repeated field.
func (d *decoder) array(message []byte, field uint64, element func([]byte)) {
	d.w.Open('[')
	f := d.read(message)
	for f.next() {
		if f.tag == field<<3|delimited {
			d.w.Next()
			element(f.bytes)
		}
	}
	d.w.Byte(']')
}
