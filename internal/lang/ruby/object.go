package ruby

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// toS is what interpolation makes of a value.
func (m *machine) toS(v value) string {
	if s, ok := v.(*str); ok {
		return s.s
	}
	return m.text(m.send(v, "to_s"))
}

func (m *machine) inspect(v value) string { return m.text(m.send(v, "inspect")) }

// equal is ==.
func (m *machine) equal(a, b value) bool {
	switch x := a.(type) {
	case nil, bool, symbol:
		return a == b
	case *str:
		y, ok := b.(*str)
		if ok && len(x.s) == len(y.s) {
			m.scan(len(x.s))
		}
		return ok && x.s == y.s
	case int:
		if y, ok := b.(int); ok {
			return x == y
		}
	}
	return truthy(m.send(a, "==", b))
}

// order is <=>. It reports false if the two cannot be compared.
func (m *machine) order(a, b value) (int, bool) {
	m.step(1)
	switch x := a.(type) {
	case int:
		if y, ok := b.(int); ok {
			return cmp.Compare(x, y), true
		}
	case *str:
		if y, ok := b.(*str); ok {
			m.scan(min(len(x.s), len(y.s)))
			return strings.Compare(x.s, y.s), true
		}
	}
	result, ok := m.send(a, "<=>", b).(int)
	return result, ok
}

func (m *machine) compare(a, b value) int {
	result, ok := m.order(a, b)
	if !ok {
		m.failComparison(a, b)
	}
	return result
}

func (m *machine) failComparison(a, b value) {
	other := m.typeName(b)
	if isNumber(b) {
		other = m.inspect(b)
	}
	m.raise("ArgumentError", "comparison of %s with %s failed", m.classOf(a).name, other)
}

// duplicate is dup. What cannot be changed is its own copy.
func (m *machine) duplicate(v value) value {
	switch v := v.(type) {
	case *str:
		copied := m.shared(v.s, v.enc)
		copied.stamp = v.stamp
		return copied
	case *array:
		return m.copyOf(v.items)
	case *hash:
		return v.clone(m)
	case *set:
		return &set{members: v.members.clone(m)}
	case *instant:
		return m.newTime(v.t)
	case *enumerator:
		return m.enumerator(v.receiver, v.method, v.args.items)
	case *digest:
		return v.clone(m)
	case *instance:
		copied := m.newInstance(v.class)
		m.charge(2 * len(v.names) * slotSize)
		copied.variables = variables{slices.Clone(v.names), slices.Clone(v.values)}
		return copied
	}
	return v
}

func isFrozen(v value) bool {
	object, ok := v.(mutable)
	return !ok || object.head().frozen
}

func (m *machine) freeze(v value) value {
	if object, ok := v.(mutable); ok && !isFrozen(v) && (m.mayChangeState || !object.head().kept && !m.readsSharedState()) {
		m.saveForRollBack(object)
		object.head().frozen = true
	}
	return v
}

// describe is the to_s of an object that has no other.
func (m *machine) describe(v value, inspecting bool) value {
	b := m.builder()
	b.add("#<", m.classOf(v).name)
	if object, ok := v.(*instance); ok && inspecting {
		for i := 0; i < len(object.names); i++ {
			b.add(separator(i, " ", ", "), object.names[i], "=", m.inspect(object.values[i]))
		}
	}
	b.add(">")
	return b.str()
}

// separator returns what stands before the item at index i of a list.
func separator(i int, first, others string) string {
	if i == 0 {
		return first
	}
	return others
}

func (m *machine) dig(v value, keys []value) value {
	if v == nil || len(keys) == 0 {
		return v
	}
	if m.findMethod(v, "dig") == nil {
		m.raise("TypeError", "%s does not have #dig method", m.typeName(v))
	}
	return m.send(v, "dig", keys...)
}

func itself[T any](_ *machine, self T, _ call) value { return self }

func (l *library) addObject() {
	define(l, l.object, []def[value]{
		{"initialize", 0, 0, reads, itself[value]},
		{"itself", 0, 0, reads, itself[value]},
		{"== equal?", 1, 1, reads, func(_ *machine, v value, c call) value { return v == c.args[0] }},
		{"===", 1, 1, reads, func(m *machine, v value, c call) value { return m.equal(v, c.args[0]) }},
		{"eql?", 1, 1, reads, func(m *machine, v value, c call) value { return m.sameBuiltinKey(v, c.args[0]) }},
		{"hash", 0, 0, reads, func(m *machine, v value, _ call) value { return int(m.builtinHash(v) >> 2) }},
		{"!=", 1, 1, reads, func(m *machine, v value, c call) value { return !m.equal(v, c.args[0]) }},
		{"!", 0, 0, reads, func(_ *machine, v value, _ call) value { return !truthy(v) }},
		{"=~", 1, 1, reads, func(*machine, value, call) value { return nil }},
		{"!~", 1, 1, reads, func(m *machine, v value, c call) value { return !truthy(m.send(v, "=~", c.args[0])) }},
		{"<=>", 1, 1, reads, func(_ *machine, v value, c call) value { return orNil(0, v == c.args[0]) }},
		{"nil?", 0, 0, reads, func(_ *machine, v value, _ call) value { return v == nil }},
		{"class", 0, 0, reads, func(m *machine, v value, _ call) value { return m.classOf(v) }},
		{"is_a? kind_of?", 1, 1, reads, func(m *machine, v value, c call) value { return m.isA(v, as[*class](m, c.args[0], "Class")) }},
		{"instance_of?", 1, 1, reads, func(m *machine, v value, c call) value { return m.classOf(v) == c.args[0] }},
		{"respond_to?", 1, 2, reads, func(m *machine, v value, c call) value {
			return m.respondsTo(v, m.name(c.args[0]))
		}},
		{"to_s", 0, 0, reads, func(m *machine, v value, _ call) value { return m.describe(v, false) }},
		{"inspect", 0, 0, reads, func(m *machine, v value, _ call) value { return m.describe(v, true) }},
		{"dup clone", 0, 0, reads, func(m *machine, v value, _ call) value { return m.duplicate(v) }},
		{"freeze", 0, 0, reads, func(m *machine, v value, _ call) value { return m.freeze(v) }},
		{"frozen?", 0, 0, reads, func(_ *machine, v value, _ call) value { return isFrozen(v) }},
		{"tap", 0, 0, needsBlock, func(m *machine, v value, c call) value {
			m.yield(c.block, v)
			return v
		}},
		{"then yield_self", 0, 0, needsBlock, func(m *machine, v value, c call) value { return m.yield(c.block, v) }},
		{"send public_send __send__", 1, many, reflects, func(m *machine, v value, c call) value {
			return m.callNamed(v, m.name(c.args[0]), call{c.args[1:], c.block})
		}},
		{"method", 1, 1, reflects, func(m *machine, v value, c call) value {
			name := m.name(c.args[0])
			return m.nativeProc(func(m *machine, args []value) value { return m.callNamed(v, name, call{args: args}) }, v, symbol(name))
		}},
		{"instance_variable_get", 1, 1, reflects, func(m *machine, v value, c call) value {
			return m.instanceVariable(v, m.name(c.args[0]))
		}},
		{"instance_variable_set", 2, 2, reflects, func(m *machine, v value, c call) value {
			return m.setInstanceVariable(v, strings.Clone(m.name(c.args[0])), c.args[1])
		}},
		{"instance_variable_defined?", 1, 1, reads, func(m *machine, v value, c call) value {
			_, all := variablesOf(v)
			return all != nil && all.index(m.name(c.args[0])) >= 0
		}},
	})
	define(l, l.core[coreNil], []def[value]{
		{"to_s", 0, 0, reads, func(m *machine, _ value, _ call) value { return m.str("") }},
		{"to_a", 0, 0, reads, func(m *machine, _ value, _ call) value { return m.array() }},
		{"to_h", 0, 0, reads, func(m *machine, _ value, _ call) value { return m.newHash() }},
		{"to_i", 0, 0, reads, func(*machine, value, call) value { return 0 }},
		{"to_f", 0, 0, reads, func(*machine, value, call) value { return 0.0 }},
		{"inspect", 0, 0, reads, func(m *machine, _ value, _ call) value { return m.str("nil") }},
	})
	for core, text := range map[int]string{coreTrue: "true", coreFalse: "false"} {
		define(l, l.core[core], []def[value]{
			{"to_s inspect", 0, 0, reads, func(m *machine, _ value, _ call) value { return m.str(text) }},
		})
	}
	for _, core := range []int{coreNil, coreTrue, coreFalse} {
		define(l, l.core[core], []def[value]{
			{"&", 1, 1, reads, func(_ *machine, v value, c call) value { return truthy(v) && truthy(c.args[0]) }},
			{"|", 1, 1, reads, func(_ *machine, v value, c call) value { return truthy(v) || truthy(c.args[0]) }},
			{"^", 1, 1, reads, func(_ *machine, v value, c call) value { return truthy(v) != truthy(c.args[0]) }},
		})
	}
}

// callNamed is send, which reaches functions too.
func (m *machine) callNamed(self value, name string, c call) value {
	if found := m.findFunction(m.program, self, name); found != nil {
		return m.invoke(found, self, c)
	}
	return m.missing(self, name, c, false)
}

func (l *library) addComparable() {
	define(l, l.classes["Comparable"], []def[value]{
		{"==", 1, 1, reads, func(m *machine, v value, c call) value {
			result, ok := m.order(v, c.args[0])
			return ok && result == 0
		}},
		{"<", 1, 1, reads, func(m *machine, v value, c call) value { return m.compare(v, c.args[0]) < 0 }},
		{"<=", 1, 1, reads, func(m *machine, v value, c call) value { return m.compare(v, c.args[0]) <= 0 }},
		{">", 1, 1, reads, func(m *machine, v value, c call) value { return m.compare(v, c.args[0]) > 0 }},
		{">=", 1, 1, reads, func(m *machine, v value, c call) value { return m.compare(v, c.args[0]) >= 0 }},
		{"between?", 2, 2, reads, func(m *machine, v value, c call) value {
			return m.compare(v, c.args[0]) >= 0 && m.compare(v, c.args[1]) <= 0
		}},
		{"clamp", 1, 2, reads, func(m *machine, v value, c call) value {
			low, high := c.args[0], c.arg(1)
			if !c.has(1) {
				bounds := as[*span](m, low, "Range")
				low, high = bounds.from, bounds.to
			}
			switch {
			case low != nil && m.compare(v, low) < 0:
				return low
			case high != nil && m.compare(v, high) > 0:
				return high
			}
			return v
		}},
	})
}

// addConcurrent has the locks and collections that scripts use to be safe among Logstash's workers. A
// script with state runs alone here, so the plain ones do.
func (l *library) addConcurrent() {
	for _, name := range []string{"Mutex", "Monitor"} {
		lock := l.class(name, l.object)
		lock.extensible = true
		define(l, lock, []def[value]{
			{"synchronize", 0, 0, needsBlock, func(m *machine, _ value, c call) value { return m.yield(c.block) }},
			{"lock unlock", 0, 0, reads, itself[value]},
		})
	}
	l.setConstant("Concurrent::Array", l.core[coreArray])
	l.setConstant("Concurrent::Hash", l.core[coreHash])
	l.setConstant("Concurrent::Map", l.core[coreHash])
	l.setConstant("Concurrent::Set", l.classes["Set"])
	l.setConstant("Process::CLOCK_REALTIME", 0)
	l.setConstant("Process::CLOCK_MONOTONIC", 1)
	start := time.Now()
	l.functions("Process", []def[value]{
		{"clock_gettime", 1, 1, reads, func(_ *machine, _ value, c call) value {
			if c.args[0] == 1 {
				return time.Since(start).Seconds()
			}
			return epochSeconds(time.Now())
		}},
	})
}
