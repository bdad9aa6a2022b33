package otlp

import (
	"bytes"
	"encoding/base64"
	"math"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/transport/otlp"
)

// maxDepth is how many arrays and maps may be within each other. What is deeper is sent as JSON text.
const maxDepth = 100

// message is protobuf that is being written.
type message []byte

// open begins a field that holds a message, and returns what close needs.
func (m *message) open(field protowire.Number) (start int) {
	*m = append(protowire.AppendTag(*m, field, protowire.BytesType), 0)
	return len(*m)
}

// close fills in the field's length, and moves the content if that takes more than its one byte.
func (m *message) close(start int) {
	length := len(*m) - start
	extra := protowire.SizeVarint(uint64(length)) - 1
	if extra > 0 {
		*m = append(*m, make([]byte, extra)...)
		copy((*m)[start+extra:], (*m)[start:])
	}
	protowire.AppendVarint((*m)[:start-1], uint64(length))
}

func (m *message) bytes(field protowire.Number, value []byte) {
	*m = protowire.AppendBytes(protowire.AppendTag(*m, field, protowire.BytesType), value)
}

// text writes a string field. A receiver refuses a whole request for one that is not valid UTF-8.
func (m *message) text(field protowire.Number, value []byte) {
	if !utf8.Valid(value) {
		value = bytes.ToValidUTF8(value, []byte("\uFFFD"))
	}
	m.bytes(field, value)
}

func (m *message) varint(field protowire.Number, value uint64) {
	*m = protowire.AppendVarint(protowire.AppendTag(*m, field, protowire.VarintType), value)
}

func (m *message) fixed64(field protowire.Number, value uint64) {
	*m = protowire.AppendFixed64(protowire.AppendTag(*m, field, protowire.Fixed64Type), value)
}

// keyValue writes a KeyValue.
func (m *message) keyValue(field protowire.Number, key []byte, v event.Value, depth int) {
	start := m.open(field)
	m.text(otlp.KeyValueKey, key)
	m.value(otlp.KeyValueValue, v, depth)
	m.close(start)
}

// value writes an AnyValue. That of null is empty.
func (m *message) value(field protowire.Number, v event.Value, depth int) {
	start := m.open(field)
	switch kind := v.Kind(); {
	case kind == event.Bool:
		m.varint(otlp.ValueBool, protowire.EncodeBool(v.Bool()))
	case kind == event.Number:
		m.number(v)
	case kind == event.Object && m.scalarObject(v):
	case kind == event.String, kind >= event.Array && depth >= maxDepth:
		if text := v.Bytes(); utf8.Valid(text) {
			m.bytes(otlp.ValueString, text)
		} else {
			m.bytes(otlp.ValueBytes, text)
		}
	case kind == event.Array:
		list := m.open(otlp.ValueArray)
		for element := range v.Elements() {
			m.value(otlp.ListValues, element, depth+1)
		}
		m.close(list)
	case kind == event.Object:
		if key, inner := onlyMember(v); key == otlp.MapKey && inner.Kind() == event.Object {
			v = inner
		}
		list := m.open(otlp.ValueMap)
		for key, member := range v.Members() {
			m.keyValue(otlp.ListValues, key, member, depth+1)
		}
		m.close(list)
	}
	m.close(start)
}

// number sends what neither an int64 nor a double would keep, such as a 20-digit ID, as a string.
func (m *message) number(v event.Value) {
	if n, ok := v.Int(); ok {
		m.varint(otlp.ValueInt, uint64(n))
		return
	}
	if f, ok := v.Float(); ok && !math.IsInf(f, 0) && bytes.ContainsAny(v.Bytes(), ".eE") {
		m.fixed64(otlp.ValueDouble, math.Float64bits(f))
		return
	}
	m.bytes(otlp.ValueString, v.Bytes())
}

// scalarObject writes an object that stands for bytes, or for a double that JSON lacks, and reports
// whether v is one.
func (m *message) scalarObject(v event.Value) bool {
	key, inner := onlyMember(v)
	if inner.Kind() != event.String {
		return false
	}
	if key == otlp.BytesKey {
		decoded, err := base64.StdEncoding.AppendDecode(nil, inner.Bytes())
		if err == nil {
			m.bytes(otlp.ValueBytes, decoded)
		}
		return err == nil
	}
	f, known := map[string]float64{"NaN": math.NaN(), "Infinity": math.Inf(1), "-Infinity": math.Inf(-1)}[string(inner.Bytes())]
	if known && key == otlp.DoubleKey {
		m.fixed64(otlp.ValueDouble, math.Float64bits(f))
	}
	return known && key == otlp.DoubleKey
}

// onlyMember returns an object's member if it has no other, and its key is one of the three that mark a type.
func onlyMember(object event.Value) (key string, value event.Value) {
	if text := object.Bytes(); !bytes.Contains(text[:min(len(text), 32)], []byte(`Value"`)) {
		return "", event.Value{} // which spares reading the first member's value
	}
	for name, member := range object.Members() {
		if value.Exists() || string(name) != otlp.BytesKey && string(name) != otlp.DoubleKey && string(name) != otlp.MapKey {
			return "", event.Value{}
		}
		key, value = string(name), member
	}
	return key, value
}
