package regex

import (
	"fmt"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// compiler turns a tree into instructions. Go's own would do, but it takes most of the time that a config
// with thousands of patterns needs to start.
//
// It works from the end: each node is compiled with the place to go on to, and yields the place to enter.
type compiler struct {
	*program
	setsByText map[string]uint16
	// recentSets is a guess at a set's index, by a hash. It spares most looks in setsByText.
	recentSets [256]uint16
}

// compile completes a program that has its names and looks. The tree includes group 0.
func (p *program) compile(tree *node) error {
	count := instructionCount(tree)
	if count > maxInstructions || len(p.names) > maxInstructions {
		return fmt.Errorf("it compiles to more than %d instructions: split it, or lower its repeat counts", maxInstructions)
	}
	c := compiler{program: p, setsByText: map[string]uint16{}}
	p.instructions = make([]instruction, 0, count+4)
	c.emit(syntax.InstFail, 0, 0)
	start := c.node(tree, c.emit(syntax.InstMatch, 0, 0))
	skip := c.emit(syntax.InstRune, 0, c.set(anyRune(), 0))
	search := c.emit(syntax.InstAlt, start, skip)
	p.instructions[skip].out = search
	p.entries = [2]uint16{here: start, anywhere: search}
	p.sets = slices.Clone(p.sets)
	p.findStart(start)
	p.findNeeds()
	p.literals = findLiterals(tree)
	p.alphabet = newAlphabet(p)
	return nil
}

// instructionCount returns at least the size of a tree's program, or else a little more than the limit.
func instructionCount(n *node) int {
	count := 0
	for _, sub := range n.Sub {
		count += instructionCount(sub)
	}
	switch n.Op {
	case syntax.OpConcat:
	case syntax.OpLiteral:
		count = len(n.Rune)
	case syntax.OpAlternate:
		count += len(n.Sub) - 1
	case syntax.OpCapture, syntax.OpStar:
		count += 2
	case syntax.OpRepeat:
		if n.Max < 0 {
			count = count*max(n.Min, 1) + 2
		} else {
			count = count*n.Max + n.Max - n.Min
		}
	default:
		count++
	}
	return min(max(count, 1), maxInstructions+1) // nothing takes time to compile too
}

func (c *compiler) emit(op syntax.InstOp, out, arg uint16) uint16 {
	c.instructions = append(c.instructions, instruction{op: op, out: out, arg: arg})
	return uint16(len(c.instructions) - 1)
}

func (c *compiler) node(n *node, next uint16) uint16 {
	switch n.Op {
	case syntax.OpNoMatch:
		return 0
	case syntax.OpEmptyMatch:
		return next
	case syntax.OpLiteral:
		for i := len(n.Rune) - 1; i >= 0; i-- {
			next = c.emit(syntax.InstRune, next, c.set(n.Rune[i:i+1], n.Flags&syntax.FoldCase))
		}
		return next
	case syntax.OpCharClass:
		if len(n.Rune) == 0 {
			return 0
		}
		return c.emit(syntax.InstRune, next, c.set(n.Rune, 0))
	case syntax.OpAnyChar:
		return c.emit(syntax.InstRune, next, c.set(anyRune(), 0))
	case syntax.OpAnyCharNotNL:
		return c.emit(syntax.InstRune, next, c.set(charset("\n\n").negated(), 0))
	case syntax.OpCapture:
		body := c.node(n.Sub[0], c.emit(syntax.InstCapture, next, uint16(2*n.Cap+1)))
		return c.emit(syntax.InstCapture, body, uint16(2*n.Cap))
	case syntax.OpConcat:
		for _, sub := range slices.Backward(n.Sub) {
			next = c.node(sub, next)
		}
		return next
	case syntax.OpAlternate:
		entry := c.node(n.Sub[len(n.Sub)-1], next)
		for _, sub := range slices.Backward(n.Sub[:len(n.Sub)-1]) {
			entry = c.emit(syntax.InstAlt, c.node(sub, next), entry)
		}
		return entry
	case syntax.OpQuest:
		return c.repeat(n, 0, 1, next)
	case syntax.OpStar:
		return c.repeat(n, 0, -1, next)
	case syntax.OpPlus:
		return c.repeat(n, 1, -1, next)
	case syntax.OpRepeat:
		return c.repeat(n, n.Min, n.Max, next)
	}
	return c.emit(syntax.InstEmptyWidth, next, uint16(assertion(n.Op)))
}

func assertion(op syntax.Op) syntax.EmptyOp {
	switch op {
	case syntax.OpBeginLine:
		return syntax.EmptyBeginLine
	case syntax.OpEndLine:
		return syntax.EmptyEndLine
	case syntax.OpBeginText:
		return syntax.EmptyBeginText
	case syntax.OpEndText:
		return syntax.EmptyEndText
	case syntax.OpWordBoundary:
		return syntax.EmptyWordBoundary
	}
	return syntax.EmptyNoWordBoundary
}

func (c *compiler) repeat(n *node, least, most int, next uint16) uint16 {
	body := n.Sub[0]
	choice := func(again uint16) instruction {
		if n.Flags&syntax.NonGreedy != 0 {
			return instruction{op: syntax.InstAlt, out: next, arg: again}
		}
		return instruction{op: syntax.InstAlt, out: again, arg: next}
	}
	emitChoice := func(again uint16) uint16 {
		inst := choice(again)
		return c.emit(inst.op, inst.out, inst.arg)
	}
	entry := next
	if most < 0 {
		loop := emitChoice(0)
		entry = c.node(body, loop)
		c.instructions[loop] = choice(entry)
		switch {
		case least > 0:
			least--
		case matchesEmpty(body): // as (x+)?, or an empty round would lose its preference
			entry = emitChoice(entry)
		default:
			entry = loop
		}
	} else {
		for range most - least {
			entry = emitChoice(c.node(body, entry))
		}
	}
	for range least {
		entry = c.node(body, entry)
	}
	return entry
}

func matchesEmpty(n *node) bool {
	switch n.Op {
	case syntax.OpNoMatch, syntax.OpLiteral, syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return false
	case syntax.OpAlternate:
		return slices.ContainsFunc(n.Sub, matchesEmpty)
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		return !slices.ContainsFunc(n.Sub, func(sub *node) bool { return !matchesEmpty(sub) })
	case syntax.OpRepeat:
		return n.Min == 0 || matchesEmpty(n.Sub[0])
	}
	return true
}

// set returns the index of a character, or of ranges of them.
func (c *compiler) set(runes []rune, flags syntax.Flags) uint16 {
	hash := uint32(flags)
	for _, r := range runes[:min(len(runes), 8)] {
		hash = (hash + uint32(r)) * 0x9E3779B1
	}
	recent := &c.recentSets[hash>>24]
	if int(*recent) < len(c.sets) && c.sets[*recent].Arg == uint32(flags) && slices.Equal(c.sets[*recent].Rune, runes) {
		return *recent
	}
	text := append(make([]byte, 0, 64), byte(flags))
	for _, r := range runes {
		text = append(text, byte(r), byte(r>>8), byte(r>>16))
	}
	index, ok := c.setsByText[string(text)]
	if !ok {
		index = uint16(len(c.sets))
		c.setsByText[string(text)] = index
		// The copy lets the parser's tree go.
		c.sets = append(c.sets, syntax.Inst{Op: syntax.InstRune, Arg: uint32(flags), Rune: slices.Clone(runes)})
	}
	*recent = index
	return index
}

// findStart notes the text and the assertions that every match begins with.
func (p *program) findStart(pc uint16) {
	for ; ; pc = p.instructions[pc].out {
		switch inst := &p.instructions[pc]; inst.op {
		case syntax.InstCapture:
		case syntax.InstEmptyWidth:
			if len(p.prefix) == 0 {
				p.startCond |= syntax.EmptyOp(inst.arg)
			}
		case syntax.InstRune:
			set := &p.sets[inst.arg]
			anchored := p.startCond&(syntax.EmptyBeginLine|syntax.EmptyBeginText) != 0
			if anchored || len(set.Rune) != 1 || set.Arg != 0 || set.Rune[0] == utf8.RuneError {
				return
			}
			p.prefix = utf8.AppendRune(p.prefix, set.Rune[0])
		default:
			return
		}
	}
}
