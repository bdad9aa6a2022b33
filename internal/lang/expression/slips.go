package expression

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"
)

// Warnings returns the parts of the expression that are valid, but probably do not mean what their
// writer thought. Each names a spelling that has the present meaning and gets no warning.
func (x Expression) Warnings() []error {
	source := spellFields(x.source)
	tree, err := parser.ParseWithConfig(source, newConfig())
	if err != nil { // only the zero Expression does not parse
		return nil
	}
	s := &slips{source: []rune(source), variables: variablesIn(tree.Node)}
	ast.Walk(&tree.Node, s)
	return s.found
}

// ConditionWarnings is [Expression.Warnings] for an expression that selects events.
func (x Expression) ConditionWarnings() []error {
	tree, err := parser.ParseWithConfig(spellFields(x.source), newConfig())
	if err == nil && isTextOrNumber(tree.Node) {
		return []error{fmt.Errorf("%s is a constant, which is true for every event: remove the quotes around it, or compare a field with it", x.source)}
	}
	return x.Warnings()
}

type slips struct {
	source    []rune
	variables map[string]bool
	found     []error
}

func (s *slips) warn(format string, args ...any) {
	warning := fmt.Errorf(format, args...)
	if !slices.ContainsFunc(s.found, func(other error) bool { return other.Error() == warning.Error() }) {
		s.found = append(s.found, warning)
	}
}

func (s *slips) Visit(node *ast.Node) {
	n, ok := (*node).(*ast.BinaryNode)
	if !ok {
		return
	}
	switch n.Operator {
	case "-":
		s.checkHyphen(n, unicode.IsLetter)
	case "and", "&&", "or", "||":
		for _, operand := range []ast.Node{n.Left, n.Right} {
			if isTextOrNumber(operand) {
				s.warn(`%v beside %q is always true: repeat the comparison, or write field in ["a", "b"]`, operand, n.Operator)
			}
		}
		s.checkContradiction(n)
	case "==", "!=", "contains", "startsWith", "endsWith", "matches":
		s.checkTemplate(n.Left)
		if !isLiteral(n.Left) {
			s.checkQuotes(n.Right)
		}
	case "<", "<=", ">", ">=":
		s.checkNegation(n)
		s.checkQuotedNumber(n)
	case "in":
		s.checkNegation(n)
		s.checkMembership(n)
	}
}

func (s *slips) checkMembership(n *ast.BinaryNode) {
	switch right := n.Right.(type) {
	case *ast.ArrayNode:
		if !isLiteral(n.Left) {
			for _, element := range right.Nodes {
				s.checkQuotes(element)
			}
		}
	case *ast.IdentifierNode:
		if right.Value == "tags" {
			s.checkQuotes(n.Left)
		}
	}
}

// checkQuotes warns of a bare word where text is usual, as in level == debug or host == web-01.
func (s *slips) checkQuotes(node ast.Node) {
	if difference, ok := node.(*ast.BinaryNode); ok && difference.Operator == "-" {
		s.checkHyphen(difference, unicode.IsDigit)
	}
	name, ok := node.(*ast.IdentifierNode)
	if !ok || name.Value == "$env" || s.variables[name.Value] {
		return
	}
	switch word := strings.ToLower(name.Value); word {
	case "null", "none", "nil":
		s.warn("%s is read as the name of a field: write nil for a missing value", name.Value)
	case "true", "false":
		s.warn("%s is read as the name of a field: write %s in lower case", name.Value, word)
	default:
		s.warn("%[1]s has no quotes, so it is read as the name of a field: write %[1]q for the text, or [%[1]s] for the field", name.Value)
	}
}

// checkHyphen warns of a minus sign that stands within a word, before a character of the given sort.
func (s *slips) checkHyphen(n *ast.BinaryNode, isNext func(rune) bool) {
	inWord := func(c rune) bool { return unicode.IsLetter(c) || unicode.IsDigit(c) || strings.ContainsRune("_-.", c) }
	at := n.Location().From
	if at < 1 || at+1 >= len(s.source) || s.source[at] != '-' || !isNext(s.source[at+1]) {
		return
	}
	start, end := at, at
	for start > 0 && inWord(s.source[start-1]) {
		start--
	}
	for end < len(s.source) && inWord(s.source[end]) {
		end++
	}
	word := string(s.source[start:end])
	head, _, _ := strings.Cut(word, "-")
	if !strings.ContainsFunc(head, unicode.IsLetter) || unicode.IsDigit(s.source[start]) || s.variables[head] {
		return
	}
	field := "[" + strings.ReplaceAll(strings.Trim(word, "."), ".", "][") + "]"
	s.warn("%[1]s is read as a subtraction: write %[2]s for the field or %[1]q for the text, or put spaces around the minus sign", word, field)
}

// checkNegation warns of not a > 5, in which not applies to a alone.
func (s *slips) checkNegation(n *ast.BinaryNode) {
	left, ok := n.Left.(*ast.UnaryNode)
	if !ok || left.Operator != "not" && left.Operator != "!" {
		return
	}
	if n.Operator == "in" || isTextOrNumber(n.Right) {
		s.warn("%[1]q applies only to the value after it, not to the whole comparison: write %[1]s (a %s b)", left.Operator, n.Operator)
	}
}

// checkContradiction warns of a == 1 and a == 2, and of a != 1 or a != 2.
func (s *slips) checkContradiction(n *ast.BinaryNode) {
	left, isLeftBinary := n.Left.(*ast.BinaryNode)
	right, isRightBinary := n.Right.(*ast.BinaryNode)
	if !isLeftBinary || !isRightBinary || left.Operator != right.Operator || left.Left.String() != right.Left.String() {
		return
	}
	if !isTextOrNumber(left.Right) || !isTextOrNumber(right.Right) || left.Right.String() == right.Right.String() {
		return
	}
	isAnd := n.Operator == "and" || n.Operator == "&&"
	switch {
	case isAnd && left.Operator == "==":
		s.warn("no field equals both %[1]v and %[2]v, so this is never true: write field in [%[1]v, %[2]v]", left.Right, right.Right)
	case !isAnd && left.Operator == "!=":
		s.warn("every field differs from %[1]v or from %[2]v, so this is always true: write field not in [%[1]v, %[2]v]", left.Right, right.Right)
	}
}

// checkTemplate warns of "%{level}" in the place of a field.
func (s *slips) checkTemplate(node ast.Node) {
	text, ok := node.(*ast.StringNode)
	if ok && strings.HasPrefix(text.Value, "%{") && strings.HasSuffix(text.Value, "}") {
		s.warn("%v is text, because a condition has no templates: write the field's name without quotes and %%{}", text)
	}
}

// checkQuotedNumber warns of status >= "500", which is false for every number and sorts "60" after "500".
func (s *slips) checkQuotedNumber(n *ast.BinaryNode) {
	text, ok := n.Right.(*ast.StringNode)
	if _, isCall := n.Left.(*ast.BuiltinNode); !ok || isCall {
		return
	}
	if _, err := strconv.ParseUint(text.Value, 10, 64); err == nil {
		s.warn("%[1]v is text, so %[2]s compares letter by letter and is false for a number: write %[3]s for the number, or string(field) %[2]s %[1]v for text",
			text, n.Operator, text.Value)
	}
}

func isLiteral(node ast.Node) bool { return constant(node).Exists() }

func isTextOrNumber(node ast.Node) bool {
	switch node.(type) {
	case *ast.StringNode, *ast.IntegerNode, *ast.FloatNode:
		return true
	}
	return false
}
