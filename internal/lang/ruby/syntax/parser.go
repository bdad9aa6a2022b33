package syntax

import (
	"fmt"
	"strings"
)

// The limits of a script. One that passes any of them is refused.
const (
	// MaxSize is the most bytes of source.
	MaxSize = 1 << 20
	// MaxDepth is how deep expressions may nest. Each link of a chain, such as a + b + c, is a level.
	MaxDepth = 500
)

// Error is a fault in a script's syntax.
type Error struct {
	Line    int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

type parser struct {
	lexer
	scope *scope
	depth int
	// noDo is set where a `do` belongs to something further out: a loop, or a call without brackets.
	noDo bool
}

// scope is the local variables of a function.
type scope struct {
	function *Function
	slots    map[string]int
	outer    *scope // whose variables it sees, if it is a block
	previous *scope
}

func (s *scope) find(line At, name string) *Local {
	for up := 0; s != nil; up++ {
		if slot, ok := s.slots[name]; ok {
			return &Local{line, name, up, slot}
		}
		s = s.outer
	}
	return nil
}

func (s *scope) declare(line At, name string) *Local {
	local := &Local{line, name, 0, s.function.Slots}
	s.slots[name] = local.Slot
	s.function.Slots++
	return local
}

// assigned returns a variable that is given a value, which declares it if it is new.
func (s *scope) assigned(line At, name string) *Local {
	if local := s.find(line, name); local != nil {
		return local
	}
	return s.declare(line, name)
}

// Parse reads a script, whose first local variables are params. Its error is an [*Error].
func Parse(text string, params ...string) (script *Function, err error) {
	if len(text) > MaxSize {
		return nil, &Error{1, fmt.Sprintf("a script may be at most %d KiB long", MaxSize>>10)}
	}
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case *Error:
			script, err = nil, failure
		default:
			panic(failure)
		}
	}()
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\uFEFF"), "\r\n", "\n")
	p := &parser{lexer: lexer{text: text, line: 1}}
	script = p.openScope(1, false)
	for _, name := range params {
		script.Params = append(script.Params, Param{Name: name, Slot: p.scope.declare(1, name).Slot})
	}
	p.advance()
	script.Body = p.body()
	if p.token.kind != endOfText {
		p.unexpected("")
	}
	p.checkDepth(script, 0)
	return script, nil
}

// checkDepth finds long chains, which nest in the tree although the parser reads them in a loop.
func (p *parser) checkDepth(n Node, depth int) {
	if depth > MaxDepth {
		p.failTooDeep(At(n.Line()))
	}
	for _, child := range Children(n) {
		p.checkDepth(child, depth+1)
	}
}

// nest bounds the parser's recursion. Call its result on the way out.
func (p *parser) nest() func() {
	p.depth++
	if p.depth > MaxDepth {
		p.failTooDeep(p.token.line)
	}
	return func() { p.depth-- }
}

func (p *parser) failTooDeep(line At) {
	p.failAt(line, "expressions may nest at most %d levels deep", MaxDepth)
}

// allowDo says whether a `do` may begin a block, until its result is called.
func (p *parser) allowDo(allowed bool) func() {
	before := p.noDo
	p.noDo = !allowed
	return func() { p.noDo = before }
}

// openScope begins a function. Tokens are read one ahead, and a string's interpolation with them, so a
// scope opens before the token that begins it is passed, and closes before the one that ends it is.
func (p *parser) openScope(line At, block bool) *Function {
	p.scope = &scope{function: &Function{At: line}, slots: map[string]int{}, previous: p.scope}
	if block {
		p.scope.outer = p.scope.previous
	}
	return p.scope.function
}

func (p *parser) closeScope(closer string) {
	p.scope = p.scope.previous
	p.require(closer)
}

// is reports whether the token is the given keyword or punctuation.
func (p *parser) is(text string) bool {
	return p.token.text == text && (p.token.kind == operator || p.token.kind == keyword)
}

func (p *parser) isAny(texts ...string) bool {
	for _, text := range texts {
		if p.is(text) {
			return true
		}
	}
	return false
}

func (p *parser) accept(text string) bool {
	found := p.is(text)
	if found {
		p.advance()
	}
	return found
}

func (p *parser) require(text string) {
	if !p.accept(text) {
		p.unexpected(text)
	}
}

func (p *parser) skipNewlines() {
	for p.token.kind == newline {
		p.advance()
	}
}

func (p *parser) failAt(line At, format string, args ...any) {
	panic(&Error{int(line), fmt.Sprintf(format, args...)})
}

func (p *parser) unexpected(wanted string) {
	found := "`" + p.token.text + "`"
	switch p.token.kind {
	case endOfText:
		found = "end of the script"
	case newline:
		found = "end of the line"
	case operand, label:
		found = "value"
	}
	if wanted != "" {
		p.failAt(p.token.line, "syntax error: unexpected %s, where `%s` should be", found, wanted)
	}
	p.failAt(p.token.line, "syntax error: unexpected %s", found)
}
