package condition

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/config/logstash/syntax"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/lang/field"
	"github.com/pipeline/pipeline/internal/lang/regex"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type compiler struct {
	*plugin.Context
	assets  []sdk.Asset
	canFail bool // a test that has been compiled may have no answer
}

func (c *compiler) compile(x *syntax.Expression) test {
	switch x.Operator {
	case "":
		v := c.operand(x.Left)
		return func(e *event.Event) result { return resultOf(truthy(v.get(e))) }
	case "!":
		return not(c.compile(x.Terms[0]))
	case "and":
		return shortCircuit(c.compile(x.Terms[0]), yes, c.compile(x.Terms[1]))
	case "or":
		return shortCircuit(c.compile(x.Terms[0]), no, c.compile(x.Terms[1]))
	case "nand":
		return not(shortCircuit(c.compile(x.Terms[0]), yes, c.compile(x.Terms[1])))
	case "xor":
		return xor(c.compile(x.Terms[0]), c.compile(x.Terms[1]))
	case "==":
		return c.equal(x)
	case "!=":
		return not(c.equal(x))
	case "=~":
		return c.matches(x)
	case "!~":
		return not(c.matches(x))
	case "in":
		return c.in(x)
	case "not in":
		return not(c.in(x))
	}
	return c.order(x)
}

// operand is a field or a constant.
type operand struct {
	field    field.Ref
	constant event.Value
}

func (o *operand) get(e *event.Event) event.Value {
	if o.field.IsZero() {
		return o.constant
	}
	return o.field.Get(e)
}

func (c *compiler) operand(v syntax.Value) *operand {
	switch v.Kind {
	case syntax.Field:
		ref, err := field.Parse(v.Text)
		if err != nil {
			c.Fail(v.Position, "%v", err)
		}
		if strings.HasPrefix(v.Text, `["`) || strings.HasPrefix(v.Text, `['`) {
			c.Note(v.Position, "%s names a field, as in Logstash, and is not a list of one: compare with == instead", v.Text)
		}
		return &operand{field: ref}
	case syntax.Regexp:
		c.Fail(v.Position, "a regular expression can only follow =~ or !~")
	case syntax.Number:
		return &operand{constant: event.ParseJSON([]byte(v.Text))}
	}
	v, _ = c.Expand(v)
	if v.Kind == syntax.String {
		return &operand{constant: event.Text(v.Text)}
	}
	constant, _ := event.ValueOf(v.Any()) // whatever the parser gives has a JSON form
	return &operand{constant: constant}
}

func truthy(v event.Value) bool {
	if v.Kind() == event.String || v.Kind() == event.Bool {
		return len(v.Bytes()) > 0 && string(v.Bytes()) != "false"
	}
	return v.Kind() > event.Null
}

func not(inner test) test {
	return func(e *event.Event) result {
		r := inner(e)
		if r == failed {
			return failed
		}
		return resultOf(r == no)
	}
}

// shortCircuit asks second only if first gives goOn.
func shortCircuit(first test, goOn result, second test) test {
	return func(e *event.Event) result {
		if r := first(e); r != goOn {
			return r
		}
		return second(e)
	}
}

func xor(first, second test) test {
	return func(e *event.Event) result {
		a, b := first(e), second(e)
		if a == failed || b == failed {
			return failed
		}
		return resultOf(a != b)
	}
}

func (c *compiler) equal(x *syntax.Expression) test {
	left, right := c.operand(x.Left), c.operand(x.Right)
	if x.Left.Kind == syntax.Field && x.Right.Kind == syntax.String { // as most conditions are
		path, want := left.field.Path(), right.constant.String()
		return func(e *event.Event) result {
			v := e.Get(path)
			return resultOf(v.Kind() == event.String && string(v.Bytes()) == want)
		}
	}
	return func(e *event.Event) result { return resultOf(field.Equal(left.get(e), right.get(e))) }
}

func (c *compiler) order(x *syntax.Expression) test {
	left, right := c.operand(x.Left), c.operand(x.Right)
	// answers has the result for a left operand that is less, equal and greater.
	answers := [3]result{
		resultOf(strings.Contains(x.Operator, "<")),
		resultOf(strings.Contains(x.Operator, "=")),
		resultOf(strings.Contains(x.Operator, ">")),
	}
	if left.field.IsTimestamp() && x.Right.Kind == syntax.String {
		c.Note(x.Left.Position, "as in Logstash, [@timestamp] is neither before nor after any text: compare it with a field that a date filter has set")
		return func(*event.Event) result { return answers[1] }
	}
	c.canFail = true
	return func(e *event.Event) result {
		sign, ok := compare(left.get(e), right.get(e))
		if !ok {
			return failed
		}
		return answers[sign+1]
	}
}

func compare(a, b event.Value) (sign int, ok bool) {
	if a.Kind() == event.String && b.Kind() == event.String {
		first, isTime := field.Timestamp(a)
		if second, ok := field.Timestamp(b); ok && isTime {
			return first.Compare(second), true
		}
		return bytes.Compare(a.Bytes(), b.Bytes()), true
	}
	m, wholeA := a.Int()
	n, wholeB := b.Int()
	if wholeA && wholeB {
		return cmp.Compare(m, n), true
	}
	x, numberA := a.Float()
	y, numberB := b.Float()
	return cmp.Compare(x, y), numberA && numberB
}

func (c *compiler) in(x *syntax.Expression) test {
	left, right := c.operand(x.Left), c.operand(x.Right)
	// A list in the config is compared by text, so that both 200 and "200" are in [200, 204].
	if x.Right.Kind == syntax.List {
		members := map[string]bool{}
		for _, item := range x.Right.Items {
			members[c.operand(item).constant.String()] = true
		}
		return func(e *event.Event) result {
			v := left.get(e)
			return resultOf(v.Kind() > event.Null && members[string(v.Bytes())])
		}
	}
	if x.Left.Kind == syntax.Number {
		return func(e *event.Event) result { return resultOf(hasElement(right.get(e), left.constant)) }
	}
	return func(e *event.Event) result { return resultOf(contains(right.get(e), left.get(e))) }
}

func contains(whole, part event.Value) bool {
	switch {
	case part.Kind() <= event.Null || part.Kind() >= event.Array:
		return false
	case whole.Kind() == event.Array:
		return hasElement(whole, part)
	case whole.Kind() == event.String && part.Kind() == event.String:
		return bytes.Contains(whole.Bytes(), part.Bytes())
	}
	return field.Equal(whole, part)
}

func hasElement(list, v event.Value) bool {
	for element := range list.Elements() {
		if field.Equal(element, v) {
			return true
		}
	}
	return false
}

func (c *compiler) matches(x *syntax.Expression) test {
	subject := c.operand(x.Left)
	if x.Right.Kind != syntax.Regexp && x.Right.Kind != syntax.String {
		c.Fail(x.Right.Position, "%s needs a /regular expression/ or quoted text after it", x.Operator)
		return nil
	}
	if plugin.HasVariable(x.Right.Text) {
		c.Note(x.Right.Position, "as in Logstash, a variable in a regular expression is not replaced")
	}
	re, err := regex.CompileRuby(x.Right.Text, regex.Options{})
	if err != nil {
		c.Fail(x.Right.Position, "the regular expression after %s: %v", x.Operator, err)
		return nil
	}
	c.assets = append(c.assets, re.Asset())
	c.canFail = c.canFail || re.Backtracks()
	return func(e *event.Event) result {
		v := subject.get(e)
		if v.Kind() != event.String || !re.MayMatch(v.Bytes()) {
			return no
		}
		matched, err := edit.Matches(re, v.Bytes())
		if err != nil {
			return failed
		}
		return resultOf(matched)
	}
}
