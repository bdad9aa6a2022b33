package regex

import (
	"fmt"
	"regexp/syntax"
	"strconv"
	"strings"
)

const (
	maxSource = 1 << 20
	maxDepth  = 1000
	maxRepeat = 100_000
)

// node is a node of Go's syntax tree, whose operator may also be one of those below.
type node = syntax.Regexp

const (
	opLookahead syntax.Op = 200 + iota
	opNegativeLookahead
	opLookbehind
	opNegativeLookbehind
	opAtomic
	opBackreference // to the group Cap
	opCall          // of the group Cap; gone once references are resolved
	opCondition     // Sub[1] if the backreference Sub[0] has a group to refer to, and else Sub[2]
	opKeep          // \K
	opSearchStart   // \G
	opGrapheme      // \X
)

// rubyParser reads the syntax of Onigmo, which Ruby and so Logstash use. Go's parser cannot stand in: it
// lacks half the operators, and gives other meanings to some of the rest.
type rubyParser struct {
	Options // those in force here
	*nodeStore
	rest    string
	depth   int
	classes map[classKey]charset
	groups  []*node // that may capture, in order
	// references are the nodes that refer to a group, by Name or else by their place in groups.
	references []*node
	err        error
}

// parseRuby returns an expression's tree, which lasts until nodes is freed, and the names of its groups.
func parseRuby(source string, o Options, nodes *nodeStore) (*node, []string, error) {
	if len(source) > maxSource {
		return nil, nil, fmt.Errorf("it is longer than %d bytes", maxSource)
	}
	p := rubyParser{Options: o, nodeStore: nodes, rest: source, classes: map[classKey]charset{}}
	tree := p.alternatives()
	if p.rest != "" {
		p.fail("unexpected )")
	}
	if p.err != nil {
		return nil, nil, p.err
	}
	return p.resolve(tree)
}

// fail keeps the first error, and ends the parse by leaving nothing to read.
func (p *rubyParser) fail(format string, args ...any) *node {
	if p.err == nil {
		p.err = fmt.Errorf(format, args...)
	}
	p.rest = ""
	return p.newNode(syntax.OpNoMatch)
}

func (p *rubyParser) eat(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

// until returns the text up to a closer, and passes both.
func (p *rubyParser) until(closer string) string {
	text, rest, closed := strings.Cut(p.rest, closer)
	p.rest = rest
	if !closed || text == "" {
		p.fail("a name is missing, or is not closed with %s", closer)
	}
	return text
}

func (p *rubyParser) descend() {
	p.depth++
	if p.depth > maxDepth {
		p.fail("it nests more than %d levels deep", maxDepth)
	}
}

func (p *rubyParser) alternatives() *node {
	outerDepth := p.depth
	p.descend()
	n := p.sequence()
	if strings.HasPrefix(p.rest, "|") {
		n = p.newNode(syntax.OpAlternate, n)
		for p.eat("|") {
			n.Sub = append(n.Sub, p.sequence())
		}
	}
	p.depth = outerDepth
	return n
}

func (p *rubyParser) sequence() *node {
	items := make([]*node, 0, 16)
	for p.skipComments(); p.rest != "" && p.rest[0] != '|' && p.rest[0] != ')'; p.skipComments() {
		item := p.repeats(p.atom())
		last := len(items) - 1
		if last >= 0 && item.Op == syntax.OpLiteral && items[last].Op == syntax.OpLiteral && item.Flags == items[last].Flags {
			items[last].Rune = append(items[last].Rune, item.Rune...)
		} else {
			items = append(items, item)
		}
	}
	if len(items) == 1 {
		return items[0]
	}
	return p.newNode(syntax.OpConcat, items...)
}

func (p *rubyParser) skipComments() {
	for p.rest != "" {
		switch {
		case p.eat("(?#"):
			for !p.eat(")") && p.err == nil {
				p.eat(`\`)
				p.nextRune("a comment is missing its closing )")
			}
		case p.Extended && p.eat("#"):
			_, p.rest, _ = strings.Cut(p.rest, "\n")
		case p.Extended && strings.IndexByte(" \t\n\r\f", p.rest[0]) >= 0:
			p.rest = p.rest[1:]
		default:
			return
		}
	}
}

func (p *rubyParser) atom() *node {
	switch r := p.nextRune(""); r {
	case '(':
		return p.group()
	case '[':
		return p.setNode(p.knownClass())
	case '\\':
		return p.escape()
	case '^':
		return p.newNode(syntax.OpBeginLine)
	case '$':
		return p.newNode(syntax.OpEndLine)
	case '.':
		if p.DotAll {
			return p.setNode(anyRune())
		}
		return p.setNode(charset("\n\n").negated())
	case '*', '+', '?':
		return p.fail("`%c` has nothing to repeat", r)
	default:
		return p.literal(r)
	}
}

func (p *rubyParser) literal(runes ...rune) *node {
	n := p.newNode(syntax.OpLiteral)
	n.Rune = append(n.Rune0[:0], runes...)
	if p.IgnoreCase {
		n.Flags = syntax.FoldCase
	}
	return n
}

// repeats applies the repeat operators that follow an item. Ruby allows any number of them.
func (p *rubyParser) repeats(item *node) *node {
	outerDepth := p.depth
	for {
		p.skipComments()
		repeat := p.repeat(item)
		if repeat == nil {
			p.depth = outerDepth
			return item
		}
		item = repeat
		p.descend()
	}
}

func (p *rubyParser) repeat(item *node) *node {
	least, most := 0, -1
	switch {
	case p.eat("*"):
	case p.eat("+"):
		least = 1
	case p.eat("?"):
		most = 1
	default:
		return p.countedRepeat(item)
	}
	n := p.repeatNode(item, least, most)
	if p.eat("?") {
		n.Flags = syntax.NonGreedy
	} else if p.eat("+") {
		return p.newNode(opAtomic, n)
	}
	return n
}

func (p *rubyParser) repeatNode(item *node, least, most int) *node {
	n := p.newNode(syntax.OpRepeat, item)
	n.Min = least
	n.Max = most
	return n
}

// countedRepeat reads {n}, {n,}, {,m} or {n,m}. With anything else it returns nil: the brace is a literal.
func (p *rubyParser) countedRepeat(item *node) *node {
	inside, opened := strings.CutPrefix(p.rest, "{")
	if !opened {
		return nil
	}
	after := strings.TrimLeft(inside, "0123456789,")
	low, high, ranged := strings.Cut(inside[:len(inside)-len(after)], ",")
	if !strings.HasPrefix(after, "}") || low+high == "" || strings.Contains(high, ",") {
		return nil
	}
	p.rest = after[1:]
	least, _ := strconv.Atoi(low)
	most, _ := strconv.Atoi(high)
	if max(least, most) > maxRepeat {
		return p.fail("a repeat count is above %d", maxRepeat)
	}
	switch {
	case !ranged:
		return p.repeatNode(item, least, least) // a ? that follows makes it optional, not lazy
	case high == "":
		most = -1
	case least > most:
		return p.newNode(opAtomic, p.repeatNode(item, most, least))
	}
	n := p.repeatNode(item, least, most)
	if p.eat("?") {
		n.Flags = syntax.NonGreedy
	}
	return n
}
