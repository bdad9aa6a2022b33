package regex

import (
	"errors"
	"fmt"
	"regexp/syntax"
	"slices"
	"strings"
	"unsafe"
)

// maxInstructions bounds the cost of a step, and lets a thread be two 16-bit numbers.
const maxInstructions = 30_000

// program is a compiled expression. It never changes.
type program struct {
	instructions []instruction
	sets         []syntax.Inst // what the instructions that consume a character accept, each once
	// entries are where a match that begins here, and one that begins anywhere, start from.
	entries [2]uint16
	names   []string // of the groups; 0 is the whole match
	// looks are compiled as empty groups, numbered on from those in names.
	looks []look
	// needs lists the combinations of facts that instructions need.
	needs []facts
	// unicodeWords lets \b count characters beyond ASCII as parts of words.
	unicodeWords bool
	alphabet
	literals

	prefix    []byte         // with which every match begins
	startCond syntax.EmptyOp // which holds where every match begins
}

// instruction is a syntax.Inst in a fifth of the memory. A grok pattern has thousands.
type instruction struct {
	op syntax.InstOp
	// arg is as in syntax.Inst, or the index in sets of an instruction that consumes a character.
	out, arg uint16
	// needs is the index of the facts that assertions ask for from here to the next character.
	needs uint16
}

const (
	here = iota
	anywhere
)

// look asserts something of the next or the previous character.
type look struct {
	set     syntax.Inst
	fact    facts // that stands for the set, if it looks behind
	negated bool
}

// facts are what is known of the previous character. Higher bits stand for the sets of lookbehinds.
type facts uint64

const (
	afterWord facts = 1 << iota
	afterNewline
	atStart
	firstLookFact
)

// parse returns an expression's tree, and a program that has only its names and looks.
func parse(source string) (*syntax.Regexp, *program, error) {
	respelled, groups, err := respell(source)
	if err != nil {
		return nil, nil, err
	}
	tree, err := syntax.Parse(respelled, syntax.Perl)
	if err != nil {
		return nil, nil, explain(err)
	}
	p := &program{names: []string{""}}
	return tree, p, p.renumber(tree, groups)
}

func compileProgram(source string) (*program, error) {
	tree, p, err := parse(source)
	if err != nil {
		return nil, err
	}
	whole := &node{Op: syntax.OpCapture, Sub: []*node{tree.Simplify()}}
	return p, p.compile(whole)
}

// size returns about how many bytes the program takes.
func (p *program) size() int {
	size := int(unsafe.Sizeof(*p)) + sizeOf(p.instructions) + sizeOf(p.sets) + sizeOf(p.looks) + sizeOf(p.names) +
		sizeOf(p.bounds) + sizeOf(p.ofRange) + sizeOf(p.ofWords) + sizeOf(p.classes) + len(p.prefix) + p.literalsSize()
	for i := range p.sets {
		size += sizeOf(p.sets[i].Rune)
	}
	for _, name := range p.names {
		size += len(name)
	}
	return size
}

func sizeOf[T any](list []T) int { return cap(list) * int(unsafe.Sizeof(*new(T))) }

// explain shortens the parser's error, which may quote the whole of a respelled expression.
func explain(err error) error {
	fault, ok := errors.AsType[*syntax.Error](err)
	switch {
	case !ok:
		return err
	case fault.Code == syntax.ErrInvalidRepeatOp && strings.HasSuffix(fault.Expr, "+"):
		return fmt.Errorf("a possessive repeat, as in `%s`, is not supported", fault.Expr)
	case len(fault.Expr) > 40 || strings.HasPrefix(fault.Expr, "(?m)"):
		return errors.New(fault.Code.String())
	}
	return fmt.Errorf("%s: `%s`", fault.Code, fault.Expr)
}

// renumber gives groups their final numbers, and empties those that are looks. As in Ruby, groups
// without a name capture only if none has one.
func (p *program) renumber(tree *syntax.Regexp, groups []group) error {
	anyNamed := slices.ContainsFunc(groups, func(g group) bool { return g.name != "" })
	numbers := make([]int, len(groups))
	for i, g := range groups {
		if !g.look && (g.name != "" || !anyNamed) {
			numbers[i] = len(p.names)
			p.names = append(p.names, strings.Clone(g.name)) // or it would keep the source alive
		}
	}
	for pending := []*syntax.Regexp{tree}; len(pending) > 0; {
		node := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if node.Op == syntax.OpCapture {
			g := groups[node.Cap-1]
			node.Cap = numbers[node.Cap-1]
			if g.look {
				number, err := p.addLook(g, node.Sub[0])
				if err != nil {
					return err
				}
				node.Cap, node.Sub[0] = len(p.names)+number, &syntax.Regexp{Op: syntax.OpEmptyMatch}
			} else if node.Cap == 0 {
				node.Op = syntax.OpConcat
			}
		}
		pending = append(pending, node.Sub...)
	}
	return nil
}

func (p *program) addLook(g group, inside *syntax.Regexp) (int, error) {
	compiled, err := syntax.Compile(inside.Simplify())
	// One character compiles to three instructions: fail, itself and match.
	if err != nil || len(compiled.Inst) != 3 || !consumes(&compiled.Inst[1]) {
		return 0, errors.New("lookahead and lookbehind are supported for one character only, as in `(?<![0-9])`")
	}
	added := look{set: compiled.Inst[1], negated: g.negated}
	for i, l := range p.looks {
		if l.negated == g.negated && (l.fact != 0) == g.behind && l.set.String() == added.set.String() {
			return i, nil
		}
	}
	added.set.Rune = slices.Clone(added.set.Rune)
	if g.behind {
		added.fact = firstLookFact << len(p.looks)
		if added.fact == 0 {
			return 0, errors.New("it has more than 61 different lookaheads and lookbehinds")
		}
	}
	p.looks = append(p.looks, added)
	return len(p.looks) - 1, nil
}

// lookOf returns the look that a capture instruction stands for, or nil if it is a real mark.
func (p *program) lookOf(inst *instruction) *look {
	if i := int(inst.arg/2) - len(p.names); i >= 0 {
		return &p.looks[i]
	}
	return nil
}

func consumes(inst *syntax.Inst) bool { return inst.Op >= syntax.InstRune }

// findNeeds lets states leave out the facts that nothing will ask for, so that `.*` is one state
// and not one after a letter and another after a space.
func (p *program) findNeeds() {
	all := make([]facts, len(p.instructions))
	for changed := true; changed; {
		changed = false
		for pc := range p.instructions {
			if needs := p.needsOf(&p.instructions[pc], all); needs != all[pc] {
				all[pc] = needs
				changed = true
			}
		}
	}
	for pc, needs := range all {
		i := slices.Index(p.needs, needs)
		if i < 0 {
			i = len(p.needs)
			p.needs = append(p.needs, needs)
		}
		p.instructions[pc].needs = uint16(i)
	}
}

func (p *program) needsAt(pc uint16) facts { return p.needs[p.instructions[pc].needs] }

func (p *program) needsOf(inst *instruction, all []facts) facts {
	needs := all[inst.out]
	switch inst.op {
	case syntax.InstAlt:
		return needs | all[inst.arg]
	case syntax.InstCapture:
		if l := p.lookOf(inst); l != nil {
			needs |= l.fact
		}
	case syntax.InstEmptyWidth:
		op := syntax.EmptyOp(inst.arg)
		if op&(syntax.EmptyWordBoundary|syntax.EmptyNoWordBoundary) != 0 {
			needs |= afterWord
		}
		if op&(syntax.EmptyBeginLine|syntax.EmptyBeginText) != 0 {
			needs |= afterNewline | atStart
		}
	default:
		return 0
	}
	return needs
}
