// Package expression evaluates expr-lang expressions over the fields of an event.
//
// The language is expr's, bent towards events whose shape is not known:
//
//   - Every name is a field, and a missing field is nil at any depth. @timestamp, @metadata.x and
//     Logstash's [a][b] are names too.
//   - <, <=, > and >= are false where one side is nil, or is text while the other is a number.
//   - As a condition, and in and, or, not and ?:, any value but nil and false is true, as in Logstash.
//   - "in" also finds text in text, and "contains" an element in a list.
//
// An expression is compiled twice: whole, for expr's virtual machine, which defines its meaning,
// and in its common forms to closures that allocate nothing and defer to the machine when unsure.
// The machine's values count as the scratch memory of the event's group.
package expression

import (
	"errors"
	"fmt"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/checker"
	"github.com/expr-lang/expr/compiler"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/lang/guard"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Expression is a compiled expression, safe for concurrent use. Its zero value is no expression.
type Expression struct {
	source  string
	program *vm.Program
	direct  operand // nil if the expression has no common form
	guards  []guard.Guard
	size    int  // the memory of both
	limit   *int // see LimitMemory
}

// Compile compiles an expression.
func Compile(source string) (Expression, error) {
	x, err := compile(source)
	if err != nil {
		return Expression{}, fmt.Errorf("expression %q: %w", source, withoutSnippet(err))
	}
	return x, nil
}

func compile(source string) (Expression, error) {
	if strings.TrimSpace(source) == "" {
		return Expression{}, errors.New("it is empty")
	}
	config := newConfig()
	tree, err := parser.ParseWithConfig(spellFields(source), config)
	if err != nil {
		return Expression{}, explain(source, err)
	}
	fields, err := bindFields(&tree.Node)
	if err != nil {
		return Expression{}, err
	}
	x := Expression{source: source, direct: fields.operand(tree.Node), guards: fields.guards(tree.Node), limit: new(int)}
	ast.Walk(&tree.Node, leniency{})
	if _, err := checker.Check(tree, config); err != nil {
		return Expression{}, explainTypes(source, err)
	}
	// Mistakes are found above, in the user's own terms. This check gives the new nodes their types.
	m := &meter{config: config}
	ast.Walk(&tree.Node, m)
	if _, err := checker.Check(tree, config); err != nil {
		return Expression{}, err
	}
	const sizePerByte = 64
	x.size = sizePerByte*len(source) + m.patterns
	x.program, err = compiler.Compile(tree, config)
	return x, err
}

// UnmarshalText lets an Expression be a setting.
func (x *Expression) UnmarshalText(text []byte) (err error) {
	*x, err = Compile(string(text))
	return err
}

// String returns the expression as it was written.
func (x Expression) String() string { return x.source }

// IsZero reports whether there is no expression.
func (x Expression) IsZero() bool { return x.program == nil }

// Assets implements sdk.AssetHolder.
func (x Expression) Assets() []sdk.Asset { return []sdk.Asset{{Size: x.size, Loading: x.size}} }

// LimitMemory bounds the values of an expression that is evaluated outside the filters, where no group
// does. Past it the evaluation fails. It is called before the expression is used.
func (x Expression) LimitMemory(bytes int) {
	if !x.IsZero() {
		*x.limit = bytes
	}
}

// Match reports whether the expression holds for an event: it does unless it is nil or false, or fails.
// It reports a failure with [event.Event.Fail], and adds no tag. The zero Expression matches every event.
func (x Expression) Match(e *event.Event) bool {
	matches, err := x.TryMatch(e)
	if err != nil {
		e.Fail(err.Error)
	}
	return matches
}

// LacksMemory reports whether an error of [Expression.TryMatch] says that the event is too large for the expression.
func LacksMemory(err error) bool { return errors.Is(err, errNoRoom) }

// TryMatch is [Expression.Match], but it returns the failure.
func (x Expression) TryMatch(e *event.Event) (bool, error) {
	if x.IsZero() {
		return true, nil
	}
	if x.direct != nil {
		if v := x.direct(e, event.Value{}); v.Exists() {
			return holds(v), nil
		}
	}
	matches, err := evaluate(x, e, func(_ *evaluation, result any) (bool, error) { return truthy(result), nil })
	if LacksMemory(err) {
		return false, errNoRoom
	}
	return matches, withoutSnippet(err)
}

// Eval returns the expression's value for an event: null for nil and for the zero Expression, and a
// time as "@timestamp" spells it.
func (x Expression) Eval(e *event.Event) (event.Value, error) {
	if x.IsZero() {
		return event.Nil(), nil
	}
	if x.direct != nil {
		if v := x.direct(e, event.Value{}); v.Exists() {
			return v, nil
		}
	}
	return x.run(e)
}

func (x Expression) run(e *event.Event) (event.Value, error) {
	v, err := evaluate(x, e, (*evaluation).valueOf)
	if err != nil {
		return event.Value{}, fmt.Errorf("expression %q: %w", x.source, withoutSnippet(err))
	}
	return v, nil
}
