package ruby

import (
	"slices"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/lang/field"
	"github.com/pipeline/pipeline/internal/lang/ruby/syntax"
)

// An event's get and remove return a copy of the field, so a loop over a list that calls them allocates
// the square of its size. This file compiles the uses that need no copy.

// findUnread returns the calls whose result is dropped, or only tested for truth.
func findUnread(tree *syntax.Function, resultIsUsed bool) map[*syntax.Call]bool {
	unread := map[*syntax.Call]bool{}
	var mark func(nodes ...syntax.Node)
	mark = func(nodes ...syntax.Node) {
		for _, n := range nodes {
			switch n := n.(type) {
			case *syntax.Call:
				unread[n] = true
			case *syntax.Sequence:
				mark(n.List[max(len(n.List)-1, 0):]...)
			case *syntax.If:
				mark(n.Then, n.Else)
			case *syntax.Logical:
				mark(n.Left, n.Right)
			case *syntax.Begin:
				mark(n.Body, n.Else)
			case *syntax.Case:
				mark(n.Else)
				for _, when := range n.Whens {
					mark(when.Body)
				}
			}
		}
	}
	if !resultIsUsed {
		mark(tree.Body)
	}
	syntax.Walk(tree, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.Sequence:
			mark(n.List[:max(len(n.List)-1, 0)]...)
		case *syntax.If:
			mark(n.Condition)
		case *syntax.While:
			mark(n.Condition, n.Body)
		case *syntax.For:
			mark(n.Body)
		case *syntax.Not:
			mark(n.Value)
		}
		return true
	})
	return unread
}

func isPlainCall(n *syntax.Call) bool {
	return n.Receiver != nil && n.Block == nil && n.BlockArg == nil && !slices.ContainsFunc(n.Args, isSplat)
}

func namesField(n *syntax.Call, method string) bool {
	return n.Name == method && len(n.Args) == 1 && isPlainCall(n) && !n.Safe
}

// fieldAccess evaluates a call of get or remove up to the field's name. If the receiver is not an event,
// it makes the call instead, and gives only the result.
type fieldAccess func(m *machine, f *frame) (e *eventObject, name *fieldName, result value)

func (c *compiler) fieldAccess(n *syntax.Call) fieldAccess {
	receiver := c.value(n.Receiver)
	argument := c.value(n.Args[0])
	at := c.place(n)
	dispatch := c.operator(n.Name, at)
	var known *fieldName
	if text, ok := n.Args[0].(*syntax.Text); ok {
		if ref, err := field.Parse(text.Value); err == nil {
			known = newFieldName(text.Value, ref)
		}
	}
	return func(m *machine, f *frame) (*eventObject, *fieldName, value) {
		self := receiver(m, f)
		e, isEvent := self.(*eventObject)
		name := known
		if !isEvent || known == nil {
			given := argument(m, f)
			if !isEvent || len(m.program.extensions) > 0 {
				return nil, nil, dispatch(m, self, given)
			}
			m.at = at
			name = m.fieldName(m.text(given))
		}
		m.at = at
		m.step(1)
		return e, name, nil
	}
}

// unreadField compiles a get or a remove of which only the truth may matter, and returns nil for any other call.
func (c *compiler) unreadField(n *syntax.Call) code {
	removes := namesField(n, "remove")
	if !c.unread[n] || !removes && !namesField(n, "get") {
		return nil
	}
	access := c.fieldAccess(n)
	return func(m *machine, f *frame) value {
		e, name, result := access(m, f)
		if e == nil {
			return result
		}
		v := m.read(e, name.ref)
		isTrue := v.Kind() >= event.String || truthy(m.fieldValue(e, name, v))
		if removes {
			m.removeField(e, name)
		}
		return isTrue
	}
}

// collectionQuery answers a call on a field that is a list or an object, or reports that it cannot.
type collectionQuery func(m *machine, v event.Value, link int32, argument value) (result value, answered bool)

func queryFor(n *syntax.Call) collectionQuery {
	if len(n.Args) == 1 && hasNoEffect(n.Args[0]) {
		switch n.Name {
		case "[]":
			return (*machine).memberOf
		case "is_a?", "kind_of?":
			return (*machine).collectionIsA
		}
	}
	if len(n.Args) > 0 {
		return nil
	}
	switch n.Name {
	case "length", "size", "count":
		return (*machine).lengthOf
	case "nil?":
		return func(*machine, event.Value, int32, value) (value, bool) { return false, true }
	}
	return nil
}

// hasNoEffect reports whether a node is as simple as i + 1, which cannot change the event.
func hasNoEffect(n syntax.Node) bool {
	switch n := n.(type) {
	case *syntax.Literal, *syntax.Text, *syntax.Local, *syntax.Variable:
		return true
	case *syntax.Constant:
		return n.Scope == nil
	case *syntax.Call:
		return (n.Name == "+" || n.Name == "-") && len(n.Args) == 1 && is[*syntax.Literal](n.Args[0]) && is[*syntax.Local](n.Receiver)
	}
	return false
}

// fieldQuery compiles event.get(name).length and its kind, and returns nil for any other call.
func (c *compiler) fieldQuery(n *syntax.Call) code {
	get, _ := n.Receiver.(*syntax.Call)
	query := queryFor(n)
	if query == nil || get == nil || !namesField(get, "get") || !isPlainCall(n) {
		return nil
	}
	access := c.fieldAccess(get)
	args := c.values(n.Args)
	s := c.program.selector(n.Name)
	at := c.place(n)
	return func(m *machine, f *frame) value {
		e, name, self := access(m, f)
		var v event.Value
		if e != nil {
			v = m.read(e, name.ref)
		}
		// A script may have replaced a method of Array or Hash.
		inPlace := (v.Kind() == event.Array || v.Kind() == event.Object) && len(m.program.extensions) == 0
		if e != nil && !inPlace {
			self = m.fieldValue(e, name, v)
		}
		if !inPlace && self == nil && n.Safe {
			return nil
		}
		var argument value
		if len(args) > 0 {
			argument = args[0](m, f)
		}
		m.at = at
		if inPlace {
			if result, answered := query(m, v, m.addLink(link{event: e, name: name}), argument); answered {
				return result
			}
			self = m.fieldValue(e, name, v)
		}
		base := len(m.stack)
		m.push(argument)
		result := m.dispatch(s, self, call{args: m.stack[base : base+len(args)]})
		m.stack = m.stack[:base]
		return result
	}
}

func (m *machine) lengthOf(v event.Value, _ int32, _ value) (value, bool) {
	if v.Kind() != event.Array {
		return nil, false // an object may repeat a name
	}
	m.scan(len(v.Bytes()))
	length := 0
	for range v.Elements() {
		length++
	}
	return length, true
}

func (m *machine) memberOf(v event.Value, link int32, key value) (value, bool) {
	m.scan(len(v.Bytes()))
	var found event.Value
	index, isIndex := key.(int)
	name, isName := key.(*str)
	switch {
	case v.Kind() == event.Array && isIndex && index >= 0:
		for element := range v.Elements() {
			if index == 0 {
				found = element
				break
			}
			index--
		}
	case v.Kind() == event.Object && isName:
		key = m.str(name.s) // the script may change its own
		for other, member := range v.Members() {
			if string(other) == name.s {
				found = member
			}
		}
	default:
		return nil, false
	}
	return m.fromEvent(found, m.linkWithin(link, key, found.Kind() >= event.String)), true
}

func (m *machine) collectionIsA(v event.Value, _ int32, argument value) (value, bool) {
	own := m.lib.core[coreHash]
	if v.Kind() == event.Array {
		own = m.lib.core[coreArray]
	}
	wanted, isClass := argument.(*class)
	return slices.Contains(own.ancestors, wanted), isClass
}
