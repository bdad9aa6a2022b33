package regex

import (
	"errors"
	"fmt"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
)

// group reads what follows an opening parenthesis.
func (p *rubyParser) group() *node {
	switch {
	case !p.eat("?"):
		return p.capture("")
	case p.eat("="):
		return p.newNode(opLookahead, p.body())
	case p.eat("!"):
		return p.newNode(opNegativeLookahead, p.body())
	case p.eat("<="):
		return p.newNode(opLookbehind, p.body())
	case p.eat("<!"):
		return p.newNode(opNegativeLookbehind, p.body())
	case p.eat(">"):
		return p.newNode(opAtomic, p.body())
	case p.eat("<"), p.eat("P<"):
		return p.capture(p.until(">"))
	case p.eat("'"):
		return p.capture(p.until("'"))
	case p.eat("("):
		return p.condition()
	case p.eat("~"):
		return p.fail("the absence operator, `(?~`, is not supported: use a negative lookahead")
	}
	return p.withOptions()
}

func (p *rubyParser) body() *node {
	n := p.alternatives()
	if !p.eat(")") {
		p.fail("missing closing )")
	}
	return n
}

func (p *rubyParser) capture(name string) *node {
	n := p.newNode(syntax.OpCapture)
	n.Name = name
	p.groups = append(p.groups, n)
	n.Sub = []*node{p.body()}
	return n
}

// withOptions reads (?:...), (?i-m:...) or (?i). The last covers the rest of the group around it, and
// that includes its further alternatives.
func (p *rubyParser) withOptions() *node {
	outer := p.Options
	defer func() { p.Options = outer }()
	for on := true; p.err == nil; {
		switch r := p.nextRune("missing closing )"); r {
		case ':':
			return p.body()
		case ')':
			return p.alternatives()
		case '-':
			on = false
		case 'i':
			p.IgnoreCase = on
		case 'm':
			p.DotAll = on
		case 'x':
			p.Extended = on
		case 'a', 'd', 'u':
			p.characters = byte(r)
		default:
			p.fail("`(?%c` is not a kind of group or an option", r)
		}
	}
	return p.newNode(syntax.OpNoMatch)
}

func (p *rubyParser) condition() *node {
	test := p.reference(opBackreference, strings.Trim(p.until(")"), "<>'"))
	outerDepth := p.depth
	p.descend()
	n := p.newNode(opCondition, test, p.sequence(), p.newNode(syntax.OpConcat))
	if p.eat("|") {
		n.Sub[2] = p.sequence()
	}
	p.depth = outerDepth
	if !p.eat(")") {
		p.fail("a condition has at most two branches, and a closing )")
	}
	return n
}

// reference refers to a group by its name, its number, or a number relative to here.
func (p *rubyParser) reference(op syntax.Op, target string) *node {
	n := &node{Op: op}
	if p.IgnoreCase {
		n.Flags = syntax.FoldCase
	}
	number, err := strconv.Atoi(target)
	switch {
	case err != nil:
		n.Name = target
	case target[0] == '-':
		n.Cap = len(p.groups) + 1 + number
	case target[0] == '+':
		n.Cap = len(p.groups) + number
	default:
		n.Cap = number
	}
	p.references = append(p.references, n)
	return n
}

// resolve numbers the groups and binds the references to them. Groups without a name capture only if none
// has one.
func (p *rubyParser) resolve(tree *node) (*node, []string, error) {
	anyNamed := slices.ContainsFunc(p.groups, func(g *node) bool { return g.Name != "" })
	names, groups := []string{""}, []*node{tree}
	numbers := map[string][]int{}
	for _, g := range p.groups {
		if anyNamed && g.Name == "" {
			g.Op = syntax.OpConcat
			continue
		}
		g.Cap = len(names)
		numbers[g.Name] = append(numbers[g.Name], g.Cap)
		names = append(names, strings.Clone(g.Name)) // or it would keep the source alive
		groups = append(groups, g)
	}
	if len(p.references) == 0 {
		return tree, names, nil
	}
	if len(p.references)*len(names) > maxSource {
		return nil, nil, errors.New("it has too many groups and references to them")
	}
	for _, n := range p.references {
		switch targets := numbers[n.Name]; {
		case n.Name != "" && len(targets) == 0:
			return nil, nil, fmt.Errorf("it refers to a group named %s, and has none", n.Name)
		case n.Name != "":
			bindByName(n, targets)
		case n.Op == opCall && n.Cap == 0:
		case anyNamed:
			return nil, nil, errors.New(`a reference by number cannot be mixed with named groups: write \k<name>`)
		case n.Cap < 1 || n.Cap >= len(groups):
			return nil, nil, fmt.Errorf("it refers to group %d, and has %d", n.Cap, len(groups)-1)
		}
	}
	calls := inliner{groups: groups}
	tree = calls.inline(tree, 0)
	if calls.nodes > maxInlined {
		return nil, nil, errors.New(`it grows too large when its calls, as in \g<name>, are written out`)
	}
	return tree, names, nil
}

// bindByName makes a backreference try each group of its name, the last first.
func bindByName(n *node, targets []int) {
	n.Cap = targets[0]
	if n.Op == opCall || len(targets) == 1 {
		return
	}
	n.Op = syntax.OpAlternate
	for _, number := range slices.Backward(targets) {
		n.Sub = append(n.Sub, &node{Op: opBackreference, Cap: number, Flags: n.Flags})
	}
}

const (
	// maxCallDepth is how deep a group that calls itself can go, since neither engine has calls.
	maxCallDepth = 10
	maxInlined   = 100_000
)

// inliner copies a tree, with the group in place of each call.
type inliner struct {
	groups []*node
	within []int // the groups being copied
	nodes  int
}

func (in *inliner) inline(n *node, depth int) *node {
	in.nodes++
	switch {
	case depth > maxCallDepth || in.nodes > maxInlined:
		return &node{Op: syntax.OpNoMatch}
	case n.Op == opCall:
		return in.inline(in.groups[n.Cap], depth+1)
	}
	copied := *n
	copied.Sub = nil
	if n.Op == syntax.OpCapture {
		if slices.Contains(in.within, n.Cap) { // the outermost call is the one that captures
			copied.Op = syntax.OpConcat
		}
		in.within = append(in.within, n.Cap)
		defer func() { in.within = in.within[:len(in.within)-1] }()
	}
	for _, sub := range n.Sub {
		copied.Sub = append(copied.Sub, in.inline(sub, depth))
	}
	return &copied
}
