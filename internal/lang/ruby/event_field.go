package ruby

import (
	"math/big"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/lang/field"
)

const timestampField = "@timestamp"

// fieldName is a parsed field reference.
type fieldName struct {
	text                string
	ref                 field.Ref
	isTimestamp, isTags bool
}

func newFieldName(text string, ref field.Ref) *fieldName {
	return &fieldName{text, ref, text == timestampField || text == "["+timestampField+"]", text == "tags" || text == "[tags]"}
}

// fieldName parses a reference that a script has built. Most recur, so the machine remembers some.
func (m *machine) fieldName(text string) *fieldName {
	const most, longest = 256, 128
	m.scan(len(text))
	if name := m.fieldNames[text]; name != nil {
		return name
	}
	m.charge(4*objectSize + 4*len(text))
	m.scanRunes(len(text))
	text = strings.Clone(text)
	ref, err := field.Parse(text)
	if err != nil {
		m.raise("RuntimeError", "Invalid FieldReference: `%s`", text)
	}
	name := newFieldName(text, ref)
	if m.fieldNames == nil || len(m.fieldNames) == most {
		m.fieldNames = map[string]*fieldName{}
	}
	if len(text) <= longest {
		m.fieldNames[text] = name
	}
	return name
}

// fieldOperation returns the method of an event that takes a field reference first, or nil.
func fieldOperation(name string) (operation func(m *machine, e *eventObject, name *fieldName, v value) value, arguments int) {
	switch name {
	case "get":
		return (*machine).getEventField, 1
	case "set":
		return (*machine).setEventField, 2
	case "remove":
		return (*machine).removeEventField, 1
	case "include?":
		return func(m *machine, e *eventObject, name *fieldName, _ value) value { return m.read(e, name.ref).Exists() }, 1
	}
	return nil, 0
}

func (m *machine) read(e *eventObject, ref field.Ref) (v event.Value) {
	source := e.open(m)
	m.unlocked(func() { v = ref.Get(source) })
	m.scan(source.Size() / 8) // a large event is searched in place
	return v
}

func (m *machine) getEventField(e *eventObject, name *fieldName, _ value) value {
	return m.fieldValue(e, name, m.read(e, name.ref))
}

// fieldValue copies what has been read from a field.
func (m *machine) fieldValue(e *eventObject, name *fieldName, v event.Value) value {
	switch {
	case name.isTimestamp && v.Kind() == event.String:
		if t, ok := event.ParseTime(v); ok {
			return m.newTimestamp(t)
		}
	case !v.Exists() && (name.text == "@metadata" || name.text == "[@metadata]"):
		return m.newHash()
	case v.Kind() >= event.String:
		return m.fromEvent(v, m.addLink(link{event: e, name: name}))
	}
	return m.fromEvent(v, 0)
}

func (m *machine) setEventField(e *eventObject, name *fieldName, v value) value {
	m.changing(&e.header, changes)
	if s, isText := v.(*str); name.isTimestamp && !is[*timestamp](v) && !is[*instant](v) && (!isText || !s.stamp) {
		m.raise("TypeError", "wrong argument type %s (expected LogStash::Timestamp)", m.classOf(v).name)
	}
	if name.isTags && !areTags(v) {
		m.raise("TypeError", "the field tags must be a string or an array of strings")
	}
	if !m.write(e, name.ref, m.eventValue(v)) {
		m.raise("RuntimeError", "could not set the field %s: something other than an object is in the way", name.text)
	}
	if m.program.changesStrings && is[mutable](v) && !m.readsSharedState() {
		m.linkStrings(v, m.addLink(link{event: e, name: name, set: true}))
	}
	return v
}

func areTags(v value) bool {
	if list, ok := v.(*array); ok {
		return !slices.ContainsFunc(list.items, func(tag value) bool { return !is[*str](tag) })
	}
	return is[*str](v)
}

func (m *machine) write(e *eventObject, ref field.Ref, v event.Value) (done bool) {
	target := e.open(m)
	if v.Kind() >= event.String {
		e.pay(m, len(v.Bytes()))
	}
	e.pay(m, objectSize)
	m.unlocked(func() { done = ref.Set(target, v) })
	if !done {
		m.checkRoom(target)
	}
	return done
}

func (m *machine) removeEventField(e *eventObject, name *fieldName, _ value) value {
	old := m.getEventField(e, name, nil)
	m.removeField(e, name)
	return old
}

func (m *machine) removeField(e *eventObject, name *fieldName) {
	m.changing(&e.header, shrinks)
	m.unlocked(func() { name.ref.Remove(e.e) })
	m.checkRoom(e.e)
}

// fromEvent copies a JSON value. Its strings are linked to the field at, unless that is 0.
func (m *machine) fromEvent(v event.Value, at int32) value {
	switch v.Kind() {
	case event.Bool:
		return v.Bool()
	case event.Number:
		return m.fromJSONNumber(v)
	case event.String:
		text := v.Bytes()
		m.charge(objectSize + len(text))
		s := m.newFieldText(text)
		if at != 0 {
			_, s.stamp = field.Timestamp(v)
			m.attach(s, at)
		}
		return s
	case event.Array:
		m.enter()
		defer m.leave()
		m.scan(len(v.Bytes()))
		list := m.array()
		for element := range v.Elements() {
			list.push(m, m.fromEvent(element, m.linkWithin(at, len(list.items), element.Kind() >= event.String)))
		}
		return list
	case event.Object:
		m.enter()
		defer m.leave()
		m.scan(len(v.Bytes()))
		h := m.newHash()
		for name, member := range v.Members() {
			key := m.str(string(name))
			key.frozen = true
			h.set(m, key, m.fromEvent(member, m.linkWithin(at, key, member.Kind() >= event.String)))
		}
		return h
	}
	return nil
}

// newFieldText returns a string with a copy of text. Unless it may become part of the state, it need not
// outlive the run, and so a short one takes no allocation of its own.
func (m *machine) newFieldText(text []byte) *str {
	const longest, blockSize = 256, 4 << 10
	if m.mayChangeState || m.usedFieldTexts == len(m.fieldTexts) || len(text) > longest {
		return &str{s: string(text), ownsBytes: true}
	}
	block := &m.fieldBytes
	if block.Cap()-block.Len() < len(text) {
		block.Reset()
		block.Grow(blockSize)
	}
	start := block.Len()
	block.Write(text)
	s := &m.fieldTexts[m.usedFieldTexts]
	m.usedFieldTexts++
	s.s = block.String()[start:]
	return s
}

func (m *machine) fromJSONNumber(v event.Value) value {
	if n, ok := v.Int(); ok {
		return int(n)
	}
	if !field.IsFloat(v) {
		n, _ := m.parseInteger(v.String(), 10)
		return n
	}
	f, _ := v.Float()
	return f
}

// eventValue converts what is stored in an event. The result lasts until the next call.
func (m *machine) eventValue(v value) event.Value {
	switch v := v.(type) {
	case nil:
		return event.Nil()
	case bool:
		return event.Boolean(v)
	case int:
		return event.Int(int64(v))
	case float64:
		return field.Float(v)
	case *str:
		return event.Text(m.toUTF8(v.s, v.enc))
	case symbol:
		return event.Text(string(v))
	case *timestamp, *instant:
		return event.Timestamp(nil, v.(clock).time())
	case *big.Int:
		return event.ParseJSON([]byte(m.formatInteger(v, 10)))
	case *fraction:
		if v.decimal {
			return event.ParseJSON([]byte(m.plainDecimal(v)))
		}
	case *array, *hash:
		// The buffer is taken, since a key's to_s could set a field too.
		text := m.json
		m.json = nil
		m.json = m.appendEventJSON(text[:0], v)
		m.scan(4 * len(m.json))
		parsed := event.ParseJSON(m.json)
		if !parsed.Exists() {
			m.raise("ArgumentError", "the value is nested too deep for an event")
		}
		return parsed
	}
	m.raise("TypeError", "an event cannot hold a %s: convert it, such as with to_s or to_a", m.classOf(v).name)
	return event.Value{}
}

func (m *machine) appendEventJSON(dst []byte, v value) []byte {
	m.enter()
	defer m.leave()
	switch v := v.(type) {
	case *array:
		dst = append(m.grown(dst, 2), '[')
		for i := 0; i < len(v.items); i++ {
			dst = m.appendEventJSON(field.Separate(dst), v.items[i])
		}
		return append(dst, ']')
	case *hash:
		dst = append(m.grown(dst, 2), '{')
		for key, member := range v.pairs(m) {
			name := m.toS(key)
			dst = m.appendEventJSON(field.AppendKey(m.grown(dst, event.Text(name).JSONSize()), bytesOf(name)), member)
		}
		return append(dst, '}')
	}
	scalar := m.eventValue(v)
	return scalar.AppendJSON(m.grown(dst, scalar.JSONSize()))
}

// grown returns a buffer with room for n more bytes, and for some punctuation.
func (m *machine) grown(buffer []byte, n int) []byte {
	m.scan(n)
	if needed := len(buffer) + n + 16; needed > cap(buffer) {
		m.charge(needed + needed/2 - len(buffer))
		return append(make([]byte, 0, needed+needed/2), buffer...)
	}
	return buffer
}
