package regex

import (
	"regexp/syntax"
	"slices"
)

// lowering rewrites a tree of Ruby's for the linear engine. What that engine cannot do is replaced by
// something that matches more. The program then still tells quickly that a text has no match.
type lowering struct {
	*nodeStore
	program *program
	loose   bool // something was replaced
}

// lowerRuby compiles a tree, which it spoils, and reports whether the program's matches are exactly the tree's.
func lowerRuby(tree *node, names []string, nodes *nodeStore) (p *program, exact bool) {
	l := lowering{nodeStore: nodes, program: &program{names: names, unicodeWords: true}}
	tree, ahead := l.cutLastLookahead(tree)
	whole := l.newNode(syntax.OpConcat, l.newNode(syntax.OpCapture, l.lower(tree)), l.lower(ahead))
	if l.program.compile(whole) == nil {
		return l.program, !l.loose
	}
	anything := &program{names: []string{""}}
	_ = anything.compile(l.newNode(syntax.OpCapture, l.newNode(syntax.OpEmptyMatch))) // only a large one fails
	return anything, false
}

// cutLastLookahead splits X(?=Y) into X and Y. As nothing follows, Y can be matched like any other text.
func (l *lowering) cutLastLookahead(n *node) (before, ahead *node) {
	last := len(n.Sub) - 1
	switch {
	case n.Op == opLookahead:
		return l.newNode(syntax.OpConcat), n.Sub[0]
	case n.Op == syntax.OpConcat && last >= 0:
		before, ahead = l.cutLastLookahead(n.Sub[last])
		return l.newNode(syntax.OpConcat, append(slices.Clone(n.Sub[:last]), before)...), ahead
	}
	return n, l.newNode(syntax.OpConcat)
}

func (l *lowering) lower(n *node) *node {
	switch n.Op {
	case opLookahead, opLookbehind:
		return l.look(n.Sub[0], group{behind: n.Op == opLookbehind})
	case opNegativeLookahead, opNegativeLookbehind:
		return l.look(n.Sub[0], group{behind: n.Op == opNegativeLookbehind, negated: true})
	case opAtomic:
		return l.atomic(n.Sub[0])
	case opCondition:
		l.loose = true
		return l.newNode(syntax.OpAlternate, l.lower(n.Sub[1]), l.lower(n.Sub[2]))
	case opKeep, opSearchStart:
		l.loose = true
		return l.newNode(syntax.OpEmptyMatch)
	case opBackreference, opGrapheme:
		l.loose = true
		return &node{Op: syntax.OpStar, Flags: syntax.NonGreedy, Sub: []*node{l.setNode(anyRune())}}
	case syntax.OpBeginLine: // no line begins after a newline that ends the text
		notAtEnd := l.look(l.setNode(anyRune()), group{})
		return l.newNode(syntax.OpConcat, n, l.newNode(syntax.OpAlternate, notAtEnd, l.newNode(syntax.OpBeginText)))
	}
	for i, sub := range n.Sub {
		n.Sub[i] = l.lower(sub)
	}
	return n
}

// look handles lookaround for one character, for an anchor, or for a choice of those.
func (l *lowering) look(inside *node, kind group) *node {
	inside = unwrap(inside)
	switch {
	case inside.Op == syntax.OpAlternate:
		all := l.newNode(syntax.OpAlternate)
		if kind.negated {
			all.Op = syntax.OpConcat
		}
		for _, choice := range inside.Sub {
			all.Sub = append(all.Sub, l.look(choice, kind))
		}
		return all
	case isAnchor(inside) && !kind.negated:
		return l.lower(inside)
	case isCharacter(inside):
		if number, err := l.program.addLook(kind, inside); err == nil {
			return &node{Op: syntax.OpCapture, Cap: len(l.program.names) + number, Sub: []*node{l.newNode(syntax.OpEmptyMatch)}}
		}
	}
	l.loose = true
	return l.newNode(syntax.OpEmptyMatch)
}

// atomic handles a group that has nothing to give back, and one that takes a whole run of characters.
func (l *lowering) atomic(inside *node) *node {
	inside = unwrap(inside)
	isRun := inside.Op == syntax.OpRepeat && inside.Max < 0 && inside.Flags&syntax.NonGreedy == 0 && isCharacter(inside.Sub[0])
	if isRun {
		return l.newNode(syntax.OpConcat, inside, l.look(inside.Sub[0], group{negated: true}))
	}
	if hasChoices(inside) {
		l.loose = true
	}
	return l.lower(inside)
}

func unwrap(n *node) *node {
	for n.Op == syntax.OpConcat && len(n.Sub) == 1 {
		n = n.Sub[0]
	}
	return n
}

func isAnchor(n *node) bool { return syntax.OpBeginLine <= n.Op && n.Op <= syntax.OpNoWordBoundary }

func isCharacter(n *node) bool {
	return n.Op == syntax.OpCharClass || n.Op == syntax.OpLiteral && len(n.Rune) == 1
}

func hasChoices(n *node) bool {
	return n.Op == syntax.OpAlternate || n.Op == syntax.OpRepeat && n.Min != n.Max || slices.ContainsFunc(n.Sub, hasChoices)
}
