package ruby

import (
	"strings"

	"github.com/pipeline/pipeline/internal/lang/ruby/syntax"
)

// sharing says how a value may be related to what a program keeps between events.
type sharing uint8

const (
	unrelated sharing = iota // nothing in it is kept
	holding                  // it was made for this event, but what it holds may be kept
	kept                     // it may be kept itself
)

// inside returns the sharing of whatever can be got out of a value.
func (s sharing) inside() sharing {
	if s == unrelated {
		return unrelated
	}
	return kept
}

// analysis decides whether the code that runs for an event can change what is kept. It may say so
// wrongly, which costs speed, but must never deny it wrongly. It ignores the order of statements, and goes
// through the code until it learns nothing new.
type analysis struct {
	program   *Program
	defs      map[string][]*syntax.Function // by name
	functions map[*syntax.Function]*summary // those that an event can reach
	within    []*syntax.Function            // the functions whose variables are in sight, innermost last

	mayHaveSets bool
	readsState  bool // some code reads what is kept; until then nothing is related to it
	leaks       bool // something kept is stored in another object, so any object may be holding it
	learned     bool
	stateful    bool
}

// summary is what is known of a function.
type summary struct {
	locals      []sharing
	result      sharing
	root        bool // it is a method, a script or a kept block, and is not analysed as part of other code
	initialises bool // self is new
}

// keepsState analyses a program that has been initialised. blocks are those that it keeps.
func keepsState(p *Program, blocks []*function) bool {
	a := &analysis{program: p, defs: map[string][]*syntax.Function{}, functions: map[*syntax.Function]*summary{}}
	for _, s := range p.scripts {
		a.mayHaveSets = a.mayHaveSets || p.usesGlobals || makesSets(s.code.tree)
		a.collect(s.code.tree, false)
		if s.role == perEvent {
			a.reach(s.code.tree, unrelated)
			a.stateful = a.stateful || len(s.code.params) > 2 // it gets a task
		}
	}
	for _, filter := range a.defs["filter"] {
		a.reach(filter, unrelated)
	}
	for _, block := range blocks {
		a.readsState = true
		a.reach(block.tree, kept)
	}
	for a.learned && !a.stateful {
		a.learned = false
		for f, known := range a.functions {
			if known.root {
				a.within = nil
				a.function(f)
			}
		}
	}
	return a.stateful
}

// makesSets reports whether code names Set or to_set, also as an argument such as that of send.
func makesSets(tree syntax.Node) (found bool) {
	syntax.Walk(tree, func(n syntax.Node) bool {
		name, _ := syntax.Name(n)
		switch n := n.(type) {
		case *syntax.Constant:
			name = n.Name
		case *syntax.Call:
			name = n.Name
		}
		found = found || name == "Set" || name == "to_set"
		return !found
	})
	return found
}

// collect finds the defs. Built-in methods call those of classes unseen, so all of them count as reached.
func (a *analysis) collect(tree syntax.Node, inClass bool) {
	syntax.Walk(tree, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.Class:
			a.collect(n.Function, true)
			return false
		case *syntax.Call:
			if n.Block != nil && !inClass {
				a.collect(n.Block, true) // such as that of Struct.new
				return false
			}
		case *syntax.Def:
			a.defs[n.Name] = append(a.defs[n.Name], n.Function)
			if inClass || n.Owner != nil || n.Name == "method_missing" {
				a.readsState = true
				a.reach(n.Function, kept).initialises = n.Name == "initialize"
			}
		}
		return true
	})
}

func (a *analysis) raise(known *sharing, to sharing) {
	if to > *known {
		*known = to
		a.learned = true
	}
}

func (a *analysis) note(fact *bool) {
	a.learned = a.learned || !*fact
	*fact = true
}

// enter records that a function is called with arguments of some sharing.
func (a *analysis) enter(f *syntax.Function, arguments sharing) *summary {
	known := a.functions[f]
	if known == nil {
		known = &summary{locals: make([]sharing, f.Slots)}
		a.functions[f] = known
		a.learned = true
	}
	for _, p := range f.Params {
		a.raise(&known.locals[p.Slot], arguments)
	}
	return known
}

func (a *analysis) reach(f *syntax.Function, arguments sharing) *summary {
	known := a.enter(f, arguments)
	a.note(&known.root)
	return known
}

// fresh is the sharing of a new object, and unknown that of a value that could come from anywhere.
func (a *analysis) fresh() sharing {
	if a.leaks {
		return holding
	}
	return unrelated
}

func (a *analysis) unknown() sharing {
	if a.readsState {
		return kept
	}
	return unrelated
}

func (a *analysis) state() sharing {
	a.note(&a.readsState)
	return kept
}

func (a *analysis) function(f *syntax.Function) sharing {
	known := a.functions[f]
	a.within = append(a.within, f)
	for _, p := range f.Params {
		a.raise(&known.locals[p.Slot], a.of(p.Default))
		if p.Kind == syntax.Block {
			a.raise(&known.locals[p.Slot], a.unknown())
		}
		if p.Pattern != nil {
			a.assign(p.Pattern, known.locals[p.Slot])
		}
	}
	a.raise(&known.result, a.of(f.Body))
	a.within = a.within[:len(a.within)-1]
	return known.result
}

// local returns nil for a variable of the code around a kept block.
func (a *analysis) local(n *syntax.Local) *sharing {
	if n.Up >= len(a.within) {
		return nil
	}
	return &a.functions[a.within[len(a.within)-1-n.Up]].locals[n.Slot]
}

func (a *analysis) most(nodes ...syntax.Node) (most sharing) {
	for _, n := range nodes {
		most = max(most, a.of(n))
	}
	return most
}

func (a *analysis) of(n syntax.Node) sharing {
	switch n := n.(type) {
	case nil, *syntax.Literal, *syntax.Text:
		return unrelated
	case *syntax.Symbol:
		return a.symbol(n)
	case *syntax.Interpolation, *syntax.Regexp, *syntax.Not, *syntax.Defined:
		a.most(syntax.Children(n)...)
		return unrelated
	case *syntax.Array, *syntax.Hash, *syntax.Range:
		return max(a.fresh(), min(a.most(syntax.Children(n)...), holding))
	case *syntax.Splat:
		return a.of(n.Value).inside()
	case *syntax.Local:
		if known := a.local(n); known != nil {
			return *known
		}
		return a.state()
	case *syntax.Variable:
		if specialVariable(n.Name) != nil {
			return a.unknown()
		}
		return a.state()
	case *syntax.Constant:
		if _, builtin := a.program.builtinConstant(n); builtin {
			return unrelated
		}
		a.of(n.Scope)
		return a.state()
	case *syntax.Self:
		return a.state()
	case *syntax.Super:
		a.call(n.Call)
		return a.state()
	case *syntax.Assign:
		v := a.of(n.Value)
		if n.Operator != "" {
			v = a.operation(n.Operator, max(v, a.of(n.Target)))
		}
		a.assign(n.Target, v)
		return v
	case *syntax.Call:
		return a.call(n)
	case *syntax.NamedMatch:
		for _, local := range n.Locals {
			a.assign(local, unrelated)
		}
		return a.call(n.Call)
	case *syntax.Yield:
		a.most(n.Args...)
		return a.unknown()
	case *syntax.Lambda:
		a.enter(n.Function, a.unknown())
		return max(a.fresh(), min(a.function(n.Function), holding))
	case *syntax.For:
		a.assign(n.Target, a.of(n.Source).inside())
		a.of(n.Body)
		return a.unknown()
	case *syntax.While:
		a.most(n.Condition, n.Body)
		return a.unknown()
	case *syntax.If:
		a.of(n.Condition)
		return a.most(n.Then, n.Else)
	case *syntax.Sequence:
		var last sharing
		for _, statement := range n.List {
			last = a.of(statement)
		}
		return last
	case *syntax.Begin:
		for _, rescue := range n.Rescues {
			a.assign(rescue.Target, a.unknown())
		}
	case *syntax.Jump:
		v := a.of(n.Value)
		for _, f := range a.within {
			a.raise(&a.functions[f].result, v)
		}
		return unrelated
	case *syntax.Def:
		a.stateful = a.stateful || !a.isDefinedBeforehand(n)
		return unrelated
	case *syntax.Class:
		a.stateful = true
		return kept
	}
	return a.most(syntax.Children(n)...)
}

// operation returns the sharing of a += b, given the greater of theirs.
func (a *analysis) operation(operator string, operands sharing) sharing {
	if operator == "<<" && operands != unrelated {
		a.stateful = true
	}
	if makesNew(operator) && a.defs[operator] == nil {
		return max(a.fresh(), min(operands, holding))
	}
	if a.defs[operator] != nil {
		return kept
	}
	return operands
}

func (a *analysis) isDefinedBeforehand(n *syntax.Def) bool {
	known := a.program.functions[n.Name]
	return known != nil && known.code != nil && known.code.tree == n.Function && len(a.defs[n.Name]) == 1
}

// symbol allows for the method that a symbol names being called, as in inject(:concat).
func (a *analysis) symbol(n *syntax.Symbol) sharing {
	a.of(n.Name)
	name, _ := syntax.Name(n)
	for _, f := range a.defs[name] {
		a.reach(f, a.unknown())
	}
	return unrelated
}

func (a *analysis) assign(target syntax.Node, v sharing) {
	switch n := target.(type) {
	case nil:
	case *syntax.Local:
		if known := a.local(n); known != nil {
			a.raise(known, v)
		} else {
			a.stateful = true
		}
	case *syntax.Targets:
		for _, inner := range n.List {
			a.assign(inner, v.inside())
		}
	case *syntax.Splat:
		a.assign(n.Value, v)
	case *syntax.Call:
		a.change(a.of(n.Receiver), max(v, a.most(n.Args...)))
	case *syntax.Variable:
		a.stateful = a.stateful || !isInstanceVariable(n.Name) || !a.functions[a.within[0]].initialises
	default:
		a.stateful = true
	}
}

func (a *analysis) change(object, stored sharing) {
	if object == kept {
		a.stateful = true
	}
	if stored != unrelated {
		a.note(&a.leaks)
	}
}

func (a *analysis) mutates(name string) bool {
	if name == "merge" && !a.mayHaveSets {
		return false // that of Hash makes a new one
	}
	traits := a.program.lib.traits[name]
	return traits&(changes|shrinks|stores|reflects) != 0 || strings.HasSuffix(name, "=") && isLetter(name[0])
}

func (a *analysis) call(n *syntax.Call) sharing {
	receiver, arguments := a.of(n.Receiver), a.most(n.Args...)
	lib, own := a.program.lib, a.defs[n.Name] != nil
	if n.Receiver == nil && !own && lib.kernel.meta.methods[n.Name] == nil {
		receiver = a.state()
	}
	inputs := max(receiver, arguments, a.blockArgument(n, receiver))
	if n.Block != nil {
		inputs = max(inputs, a.block(n, inputs, own))
	}
	if lib.traits[n.Name]&reflects != 0 || n.Name == "initialize" {
		a.stateful = true
	}
	if operation, _ := fieldOperation(n.Name); operation != nil || n.Name == "tag" {
		inputs = receiver // an event copies what it is given
	}
	if a.mutates(n.Name) && (n.Receiver != nil || !own) {
		stored := arguments
		if n.Block != nil || n.BlockArg != nil {
			stored = inputs
		}
		if lib.traits[n.Name]&deep != 0 {
			receiver = receiver.inside()
		}
		a.change(receiver, min(stored, inputs))
	}
	result := max(a.fresh(), inputs.inside())
	if makesNew(n.Name) {
		result = max(a.fresh(), min(inputs, holding))
	}
	if n.Name == "catch" {
		result = a.unknown()
	}
	if own && n.Receiver == nil {
		result = min(result, a.fresh())
	}
	for _, f := range a.defs[n.Name] {
		result = max(result, a.reach(f, arguments).result)
	}
	if own && n.Block != nil {
		result = max(result, a.functions[n.Block].result)
	}
	return result
}

// blockArgument allows for calls that the code does not spell out: &:strip!, inject(:<<) and &callable.
func (a *analysis) blockArgument(n *syntax.Call, receiver sharing) sharing {
	passed := a.of(n.BlockArg)
	callee := n.BlockArg
	if (n.Name == "inject" || n.Name == "reduce") && n.Block == nil && callee == nil && len(n.Args) > 0 {
		callee = n.Args[len(n.Args)-1]
	}
	if callee == nil {
		return passed
	}
	if name, literal := syntax.Name(callee); !literal || a.mutates(name) {
		elements := max(receiver, a.most(n.Args...)).inside()
		a.change(elements, elements)
		a.stateful = a.stateful || a.program.lib.traits[name]&reflects != 0
	}
	return passed
}

func (a *analysis) block(n *syntax.Call, inputs sharing, own bool) sharing {
	arguments := inputs.inside()
	if known := a.functions[n.Block]; known != nil && (n.Name == "inject" || n.Name == "reduce") {
		arguments = max(arguments, known.result)
	}
	if own || n.Name == "lambda" || n.Name == "proc" || n.Name == "new" {
		arguments = a.unknown() // it may be called from anywhere
	}
	a.enter(n.Block, arguments)
	return a.function(n.Block)
}

// makesNew reports whether every built-in method of a name returns a new object, or one that cannot change.
// It is not a trait, since a name has the traits of any of its methods, and this must hold for all of them.
func makesNew(name string) bool {
	switch name {
	case "+", "-", "*", "/", "%", "&", "|", "^",
		"empty?", "include?", "key?", "length", "match?", "nil?", "size", "to_f", "to_i",
		"chars", "chomp", "downcase", "format", "gsub", "join", "lines", "scan", "split", "sprintf", "strip", "sub", "to_json", "tr", "upcase",
		"collect", "compact", "dup", "flatten", "keys", "map", "merge", "reject", "select", "sort", "sort_by", "uniq", "values", "zip",
		"get", "to_hash_with_metadata":
		return true
	}
	return false
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }

// mayChangeStrings reports whether any call or symbol has the name of a method that changes a string.
func (p *Program) mayChangeStrings() (found bool) {
	changesString := func(name string) bool {
		traits := p.lib.traits[name]
		return traits&reflects != 0 || traits&(changes|shrinks) != 0 && p.lib.core[coreString].methods[name] != nil
	}
	for _, s := range p.scripts {
		syntax.Walk(s.code.tree, func(n syntax.Node) bool {
			switch n := n.(type) {
			case *syntax.Call:
				found = found || changesString(n.Name)
			case *syntax.Symbol:
				name, _ := syntax.Name(n)
				found = found || changesString(name)
			case *syntax.Assign:
				found = found || n.Operator == "<<" || is[*syntax.Call](n.Target)
			}
			return !found
		})
	}
	return found
}
