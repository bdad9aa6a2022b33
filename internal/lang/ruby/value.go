package ruby

import (
	"math/big"
)

// value is nil, a bool, an int, a float64, a *big.Int that does not fit in an int, a symbol, or a pointer
// to one of this package's types.
type value = any

type symbol string

// header begins every value that can be changed.
type header struct {
	frozen bool
	kept   bool   // it has been found in what a script keeps between events
	mark   uint32 // the last measurement that counted it
}

func (h *header) head() *header { return h }

type mutable interface{ head() *header }

// libraryValue is a value of a built-in class other than the core ones.
type libraryValue interface{ className() string }

// The core classes, whose methods are found without a search.
const (
	coreNil = iota
	coreTrue
	coreFalse
	coreInteger
	coreFloat
	coreString
	coreSymbol
	coreArray
	coreHash
	coreEvent
	coreClasses
)

// coreClass returns coreClasses for a value of any other class.
func coreClass(v value) int {
	switch v := v.(type) {
	case nil:
		return coreNil
	case *str:
		return coreString
	case int, *big.Int:
		return coreInteger
	case *array:
		return coreArray
	case *hash:
		return coreHash
	case *eventObject:
		return coreEvent
	case float64:
		return coreFloat
	case symbol:
		return coreSymbol
	case bool:
		if v {
			return coreTrue
		}
		return coreFalse
	}
	return coreClasses
}

func (m *machine) classOf(v value) *class {
	if core := coreClass(v); core < coreClasses {
		return m.lib.core[core]
	}
	if object, ok := v.(*instance); ok {
		return object.class
	}
	return m.lib.classes[v.(libraryValue).className()]
}

func truthy(v value) bool {
	if b, ok := v.(bool); ok {
		return b
	}
	return v != nil
}

func is[T any](v value) bool {
	_, ok := v.(T)
	return ok
}

// orNil gives nil for what was not found.
func orNil[T any](v T, found bool) value {
	if found {
		return v
	}
	return nil
}

// typeName is how a message names the type of a value.
func (m *machine) typeName(v value) string {
	if v == nil || is[bool](v) {
		return m.inspect(v)
	}
	return m.classOf(v).name
}

func (m *machine) failConversion(v value, wanted string) {
	m.raise("TypeError", "no implicit conversion of %s into %s", m.typeName(v), wanted)
}

// as returns an argument that must be of one type.
func as[T any](m *machine, v value, className string) T {
	typed, ok := v.(T)
	if !ok {
		m.failConversion(v, className)
	}
	return typed
}

// text returns an argument that must be a string.
func (m *machine) text(v value) string { return as[*str](m, v, "String").s }

// name returns an argument that must be a string or a symbol.
func (m *machine) name(v value) string {
	if s, ok := v.(symbol); ok {
		return string(s)
	}
	return m.text(v)
}

// list returns the items of an argument that must be an array.
func (m *machine) list(v value) []value { return as[*array](m, v, "Array").items }

// int returns an argument that must be a number, without its fraction.
func (m *machine) int(v value) int {
	if n, ok := v.(int); ok {
		return n
	}
	if v == nil {
		m.raise("TypeError", "no implicit conversion from nil to integer")
	}
	if !isNumber(v) {
		m.failConversion(v, "Integer")
	}
	n, ok := m.round(v, 0, towardZero).(int)
	if !ok {
		m.raise("RangeError", "bignum too big to convert into `long'")
	}
	return n
}

// farthest is more than any length. Positions and counts are held within it, so that sums and products
// of them and of lengths cannot overflow.
const farthest = 1 << 31

// position is [machine.int] for an index, a width or a count.
func (m *machine) position(v value) int { return min(max(m.int(v), -farthest), farthest) }

// count is [machine.position] for an argument that cannot be negative.
func (m *machine) count(v value) int {
	n := m.position(v)
	if n < 0 {
		m.raise("ArgumentError", "negative argument")
	}
	return n
}

// float returns an argument that must be a number.
func (m *machine) float(v value) float64 {
	switch n := v.(type) {
	case int:
		return float64(n)
	case float64:
		return n
	case *big.Int:
		f, _ := new(big.Float).SetInt(n).Float64()
		return f
	case *fraction:
		m.chargeFraction(n.Rat)
		f, _ := n.Float64()
		return f
	}
	m.raise("TypeError", "can't convert %s into Float", m.typeName(v))
	return 0
}

// variables are those of an object. Few objects have more than a handful.
type variables struct {
	names  []string
	values []value
}

func (v *variables) index(name string) int {
	for i, known := range v.names {
		if known == name {
			return i
		}
	}
	return -1
}

func (v *variables) get(name string) value {
	if i := v.index(name); i >= 0 {
		return v.values[i]
	}
	return nil
}

func (m *machine) setVariable(owner *header, v *variables, name string, to value) {
	m.scan(len(v.names) * slotSize)
	if i := v.index(name); i >= 0 {
		m.replacing(owner, v.values[i], to)
		v.values[i] = to
		return
	}
	m.changing(owner, changes)
	m.charge(4*slotSize + len(name))
	v.names = append(v.names, name)
	v.values = append(v.values, to)
}

// instance is an object of a script's own class, an exception, a struct, or a lone object such as ENV.
type instance struct {
	header
	class *class
	variables
}

func (m *machine) newInstance(c *class) *instance {
	m.charge(2 * objectSize)
	return &instance{class: c}
}

func (m *machine) setField(object *instance, name string, to value) {
	m.saveForRollBack(object)
	m.setVariable(&object.header, &object.variables, name, to)
}
