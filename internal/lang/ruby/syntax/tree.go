// Package syntax parses Ruby. It resolves local variables to slots, and knows no method or class.
package syntax

// Node is an expression. Every statement is one too. A nil Node stands for nil.
type Node interface{ Line() int }

// At is the line of a node, from 1.
type At int

// Line implements [Node].
func (a At) Line() int { return int(a) }

type (
	// Literal is nil, a bool, an int, a float64 or a *big.Int.
	Literal struct {
		At
		Value any
	}
	// Self is self.
	Self struct{ At }
	// Text is a string without interpolation.
	Text struct {
		At
		Value string
	}
	// Interpolation is a string of several parts.
	Interpolation struct {
		At
		Parts []Node
	}
	// Symbol has a Text or an Interpolation for its name.
	Symbol struct {
		At
		Name Node
	}
	// Regexp has a Text or an Interpolation for its source.
	Regexp struct {
		At
		Source Node
		Flags  string
	}
	// Array is [a, *b].
	Array struct {
		At
		Items []Node
	}
	// Hash has keys and values in turn. The key of **other is nil.
	Hash struct {
		At
		Pairs []Node
	}
	// Range is a..b or a...b. Either end may be nil.
	Range struct {
		At
		From, To  Node
		Exclusive bool
	}
	// Splat is *a, in a list or among targets.
	Splat struct {
		At
		Value Node
	}
	// Local is a local variable: a slot of the function that is Up blocks further out.
	Local struct {
		At
		Name     string
		Up, Slot int
	}
	// Variable is an instance, class or global variable. Its name has its sigil.
	Variable struct {
		At
		Name string
	}
	// Constant is Name, Scope::Name or, with Top, ::Name.
	Constant struct {
		At
		Scope Node
		Name  string
		Top   bool
	}
	// Targets is the left of a, (b, *c) = list.
	Targets struct {
		At
		List []Node
	}
	// Assign is Target = Value or, with an Operator, such as Target += Value.
	Assign struct {
		At
		Target   Node
		Operator string
		Value    Node
	}
	// Call is a method call, which operators and indexing are too.
	Call struct {
		At
		Receiver Node // nil for self
		Name     string
		Args     []Node
		BlockArg Node // &block
		Block    *Function
		Safe     bool // &.
		Bare     bool // a name alone, which could have been a variable
	}
	// Super calls the overridden method. If the call is Bare, it passes the method's own arguments.
	Super struct{ *Call }
	// Yield calls the method's block.
	Yield struct {
		At
		Args []Node
	}
	// NamedMatch is /(?<name>)/ =~ text, which sets a local variable for each name.
	NamedMatch struct {
		*Call
		Locals []*Local
	}
	// Logical is Left && Right, or Left || Right.
	Logical struct {
		At
		And         bool
		Left, Right Node
	}
	// Not is !Value.
	Not struct {
		At
		Value Node
	}
	// Defined is defined?(Value).
	Defined struct {
		At
		Value Node
	}
	// Sequence is statements.
	Sequence struct {
		At
		List []Node
	}
	// If is also unless, and a ? b : c.
	If struct {
		At
		Condition, Then, Else Node
	}
	// While is also until.
	While struct {
		At
		Condition, Body Node
		BodyFirst       bool
	}
	// For is for Target in Source.
	For struct {
		At
		Target, Source, Body Node
	}
	// Case may lack a Subject.
	Case struct {
		At
		Subject Node
		Whens   []Clause
		Else    Node
	}
	// Begin is a body with what rescues it.
	Begin struct {
		At
		Body         Node
		Rescues      []Clause
		Else, Ensure Node
	}
	// Jump is return, next, break or retry.
	Jump struct {
		At
		Keyword string
		Value   Node
	}
	// Lambda is ->(a) { }.
	Lambda struct {
		At
		Function *Function
	}
	// Def defines a method, on Owner alone if there is one.
	Def struct {
		At
		Owner    Node
		Name     string
		Function *Function
	}
	// Class opens a class or a module. Without a Name it is class << self.
	Class struct {
		At
		Name     *Constant
		Parent   Node
		Module   bool
		Function *Function
	}
)

// Clause is a when or a rescue.
type Clause struct {
	Patterns []Node
	Target   Node // rescue => Target
	Body     Node
}

// Function is code with local variables of its own: a script, a method, a block or a class's body.
type Function struct {
	At
	Params []Param
	Body   Node
	Slots  int
}

// ParamKind says how a parameter gets its value.
type ParamKind uint8

// The kinds of parameter.
const (
	Required ParamKind = iota
	Optional
	Rest
	Keyword
	KeywordRest
	Block
)

// Param is a parameter.
type Param struct {
	Kind    ParamKind
	Name    string
	Slot    int
	Default Node     // nil for a keyword that is required
	Pattern *Targets // (a, b), which takes the argument apart
}
