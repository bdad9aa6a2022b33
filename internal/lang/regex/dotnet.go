package regex

import (
	"fmt"
	"regexp/syntax"
	"unicode/utf8"
)

// dotNetWriter spells a tree in the backtracking engine's syntax, which is that of .NET. It relies on no
// option and no shorthand, as their meanings differ from Ruby's.
type dotNetWriter struct {
	text []byte
	keep int // the number of the group that marks \K
}

func (w *dotNetWriter) printf(format string, args ...any) {
	w.text = fmt.Appendf(w.text, format, args...)
}

func (w *dotNetWriter) write(n *node) {
	if len(w.text) > 4*maxSource {
		return
	}
	switch n.Op {
	case syntax.OpLiteral:
		w.open(n)
		for _, r := range n.Rune {
			w.character(r)
		}
		w.printf(")")
	case syntax.OpCharClass:
		w.class(n.Rune)
	case syntax.OpCapture:
		w.printf("(?<%d>", n.Cap)
		w.close(n.Sub, "")
	case syntax.OpAlternate:
		w.printf("(?:")
		w.close(n.Sub, "|")
	case syntax.OpRepeat:
		w.repeat(n)
	case opBackreference:
		w.open(n)
		w.printf(`\k<%d>)`, n.Cap)
	case opCondition:
		w.condition(n)
	case opKeep:
		w.printf("(?<%d>)", w.keep)
	default:
		w.printf("(?%s", dotNetOpening(n.Op))
		w.close(n.Sub, "")
	}
}

// dotNetOpening returns what follows "(?" in the group that stands for an operator.
func dotNetOpening(op syntax.Op) string {
	switch op {
	case syntax.OpNoMatch, opNegativeLookahead:
		return "!"
	case syntax.OpBeginLine:
		return `m:^(?:\A|(?!\z))`
	case syntax.OpEndLine:
		return `m:$`
	case syntax.OpBeginText:
		return `:\A`
	case syntax.OpEndText:
		return `:\z`
	case syntax.OpWordBoundary:
		return `:\b`
	case syntax.OpNoWordBoundary:
		return `:\B`
	case opSearchStart:
		return `:\G`
	case opGrapheme:
		return `:\X`
	case opLookahead:
		return "="
	case opLookbehind:
		return "<="
	case opNegativeLookbehind:
		return "<!"
	case opAtomic:
		return ">"
	}
	return ":"
}

func (w *dotNetWriter) open(n *node) {
	if n.Flags&syntax.FoldCase != 0 {
		w.printf("(?i:")
	} else {
		w.printf("(?:")
	}
}

func (w *dotNetWriter) close(subs []*node, separator string) {
	for i, sub := range subs {
		if i > 0 {
			w.text = append(w.text, separator...)
		}
		w.write(sub)
	}
	w.printf(")")
}

func (w *dotNetWriter) repeat(n *node) {
	w.printf("(?:")
	w.write(n.Sub[0])
	if n.Max < 0 {
		w.printf("{%d,}", n.Min)
	} else {
		w.printf("{%d,%d}", n.Min, n.Max)
	}
	if n.Flags&syntax.NonGreedy != 0 {
		w.printf("?")
	}
	w.printf(")")
}

func (w *dotNetWriter) condition(n *node) {
	test := n.Sub[0]
	if test.Op == syntax.OpAlternate { // several groups have the name
		test = test.Sub[len(test.Sub)-1]
	}
	w.printf("(?(%d)", test.Cap)
	w.close(n.Sub[1:], "|")
}

func (w *dotNetWriter) class(set charset) {
	if len(set) == 0 {
		w.printf("(?!)")
		return
	}
	w.printf("[")
	for i := 0; i < len(set); i += 2 {
		w.character(set[i])
		if set[i+1] > set[i] {
			w.printf("-")
			w.character(set[i+1])
		}
	}
	w.printf("]")
}

func (w *dotNetWriter) character(r rune) {
	if syntax.IsWordChar(r) || r >= utf8.RuneSelf && utf8.ValidRune(r) {
		w.text = utf8.AppendRune(w.text, r)
	} else {
		w.printf(`\u%04x`, r)
	}
}
