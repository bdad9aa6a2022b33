package ruby

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/internal/lang/ruby/syntax"
)

// Severity says what a [Fault] means for its script.
type Severity uint8

const (
	// Invalid scripts cannot run at all.
	Invalid Severity = iota
	// Unsupported code raises an exception when it is reached, although it may work in a complete Ruby.
	Unsupported
	// Doubtful code raises an exception in Logstash too.
	Doubtful
)

// Fault is something wrong with a script that is found without running it.
type Fault struct {
	File     string
	Line     int
	Message  string
	Severity Severity
}

func (f Fault) Error() string { return fmt.Sprintf("%s:%d: %s", f.File, f.Line, f.Message) }

// Place returns the fault in parts, for a config's reader to report among its own.
func (f Fault) Place() (file string, line int, message string) { return f.File, f.Line, f.Message }

func (s *Script) fault(severity Severity, line int, format string, args ...any) {
	const most = 100
	fault := Fault{s.source.File, s.source.Line + line - 1, fmt.Sprintf(format, args...), severity}
	if p := s.program; len(p.faults) < most && !slices.Contains(p.faults, fault) || severity == Invalid && len(p.faults) == most {
		p.faults = append(p.faults, fault)
	}
}

// Check returns the faults of the program's scripts. Beside syntax, it finds the libraries, constants and
// methods that neither Ruby here nor the scripts define, and uses of files that cannot work.
func (p *Program) Check() []Fault {
	defined := map[string]bool{}
	for _, s := range p.scripts {
		if s.code == nil {
			return p.faults // the other scripts may use what this one defines
		}
		collectNames(s.code.tree, defined)
	}
	for _, s := range p.scripts {
		c := checker{Script: s, defined: defined}
		syntax.Walk(s.code.tree, c.visit)
		c.checkFiles(s.code.tree, s.role == perEvent)
		isFilter := func(d definition) bool { return d.name == "filter" }
		if s.role == scriptFile && !slices.ContainsFunc(s.code.definitions, isFilter) {
			s.fault(Invalid, 1, "the script must define filter(event)")
		}
	}
	slices.SortStableFunc(p.faults, func(a, b Fault) int { return cmp.Compare(a.Line, b.Line) })
	return p.faults
}

// These are among the defined names of a program for which they are true.
const (
	anyMethod  = "method_missing" // any name may be a method's
	otherSelf  = "other self"     // self is not always the filter, or has a module's methods
	otherEvent = "other event"    // a variable named event may be something else
)

// collectNames finds the methods and constants that a script defines.
func collectNames(tree syntax.Node, defined map[string]bool) {
	syntax.Walk(tree, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.Def:
			defined[n.Name] = true
		case *syntax.Class:
			defined[otherSelf] = true
			if n.Name != nil {
				defined[n.Name.Name] = true
			}
		case *syntax.Function:
			isEvent := func(p syntax.Param) bool { return p.Name == "event" }
			defined[otherEvent] = defined[otherEvent] || n != tree && slices.ContainsFunc(n.Params, isEvent)
		case *syntax.Assign:
			if target, ok := n.Target.(*syntax.Constant); ok {
				defined[target.Name] = true
			}
			if target, ok := n.Target.(*syntax.Local); ok && target.Name == "event" {
				defined[otherEvent] = true
			}
		case *syntax.Constant:
			defined[anyMethod] = defined[anyMethod] || n.Name == "OpenStruct"
		case *syntax.Call:
			collectDeclared(n, defined)
		}
		return true
	})
}

// collectDeclared finds the methods that a call such as attr_reader :name makes.
func collectDeclared(n *syntax.Call, defined map[string]bool) {
	owner, _ := n.Receiver.(*syntax.Constant)
	declares := strings.HasPrefix(n.Name, "attr_") || n.Name == "define_method" || n.Name == "alias_method" ||
		owner != nil && owner.Name == "Struct"
	makesClass := owner != nil && (owner.Name == "Struct" || owner.Name == "Class")
	if n.Name == "include" || n.Name == "class_eval" || makesClass && n.Block != nil {
		defined[otherSelf] = true
	}
	for _, arg := range n.Args {
		name, literal := syntax.Name(arg)
		switch {
		case declares && literal:
			defined[name] = true
			defined[name+"="] = true
		case declares && !is[*syntax.Hash](arg):
			defined[anyMethod] = true
		case n.Name == "respond_to?" && literal:
			defined[name] = true // the script is ready for it to be missing
		}
	}
}

type checker struct {
	*Script
	defined map[string]bool
}

const wayOut = "use a filter plugin for what scripts cannot do"

func (c *checker) visit(n syntax.Node) bool {
	switch n := n.(type) {
	case *syntax.Defined:
		return false
	case *syntax.Constant:
		return c.constant(n)
	case *syntax.Variable:
		switch n.Name {
		case "$$", "$*", "$:", "$@", "$LOAD_PATH", "$LOADED_FEATURES", "$PROGRAM_NAME", "$stdin": // Ruby gives them values
			c.fault(Unsupported, n.Line(), "the Ruby variable %s is not supported: %s", n.Name, wayOut)
		}
	case *syntax.Assign:
		if target, ok := n.Target.(*syntax.Call); ok {
			c.method(target, target.Name+"=")
			for _, child := range append(syntax.Children(target), n.Value) {
				syntax.Walk(child, c.visit)
			}
			return false
		}
	case *syntax.Call:
		c.call(n)
	}
	return true
}

// builtinConstant returns what a constant such as Digest::MD5 stands for, unless a script has replaced it.
func (p *Program) builtinConstant(n *syntax.Constant) (value, bool) {
	if n.Scope == nil {
		v, found := p.lib.constants[n.Name]
		return v, found && p.top.class.constants.index(n.Name) < 0
	}
	if scope, ok := n.Scope.(*syntax.Constant); ok {
		owner, found := p.builtinConstant(scope)
		if c, ok := owner.(*class); ok && found {
			return c.constant(n.Name)
		}
	}
	return nil, false
}

func constantName(n *syntax.Constant) string {
	if scope, ok := n.Scope.(*syntax.Constant); ok {
		return constantName(scope) + "::" + n.Name
	}
	return n.Name
}

// constant reports whether the constant's scope is still to be checked.
func (c *checker) constant(n *syntax.Constant) bool {
	if _, builtin := c.program.builtinConstant(n); builtin {
		return false
	}
	if c.defined[n.Name] || n.Scope != nil && !is[*syntax.Constant](n.Scope) {
		return true
	}
	c.fault(Unsupported, n.Line(), "the Ruby constant %s is not supported: %s", constantName(n), wayOut)
	return false
}

func (c *checker) call(n *syntax.Call) {
	c.method(n, n.Name)
	if name, ok := syntax.Name(n.BlockArg); ok {
		c.method(&syntax.Call{At: n.At, Receiver: n.BlockArg}, name)
	}
	if n.Receiver == nil && n.Name == "require" && len(n.Args) == 1 {
		if feature, ok := syntax.Name(n.Args[0]); ok && !provides(feature) {
			c.fault(Unsupported, n.Line(), "the Ruby library %q is not supported: %s", feature, wayOut)
		}
	}
}

func (c *checker) method(n *syntax.Call, name string) {
	if c.defined[name] {
		return
	}
	lib := c.program.lib
	m := machine{lib: lib, run: run{program: c.program}}
	_, exists := lib.traits[name]
	label := name
	switch receiver := n.Receiver.(type) {
	case nil:
		exists = exists && c.mayBeOwnMethod(name) || (&compiler{Script: c.Script}).frameFunction(n) != nil
	case *syntax.Constant:
		if owner, builtin := c.program.builtinConstant(receiver); builtin && !c.defined[receiver.Name] {
			exists = m.findMethod(owner, name) != nil && (name != "new" || canInstantiate(owner))
			label = constantName(receiver) + "." + name
		} else if !c.defined[receiver.Name] {
			return // the constant is reported
		}
	case *syntax.Local:
		if receiver.Name != "event" {
			break
		}
		if (name == "[]" || name == "[]=") && c.role == perEvent && !c.defined[otherEvent] {
			c.fault(Doubtful, n.Line(), "event[...] raises an exception, as it has since Logstash 5: write event.get or event.set")
			return
		}
		if c.role == perEvent && !c.defined[otherEvent] {
			exists = m.search(lib.core[coreEvent].ancestors, name) != nil
			label = "event." + name
		}
	}
	switch {
	case exists || c.defined[anyMethod] && label == name:
	case n.Bare:
		c.fault(Unsupported, n.Line(), "%s is neither a variable here nor a supported Ruby method: correct the name, or %s", name, wayOut)
	default:
		c.fault(Unsupported, n.Line(), "the Ruby method %s is not supported: %s", label, wayOut)
	}
}

// mayBeOwnMethod reports whether a built-in method can be called on self. Within a script's class, any can.
func (c *checker) mayBeOwnMethod(name string) bool {
	lib := c.program.lib
	inTest := lib.classes[(*scriptTest)(nil).className()].methods[name] != nil
	return c.defined[otherSelf] || inTest || lib.kernel.meta.methods[name] != nil || lib.object.methods[name] != nil
}

func canInstantiate(v value) bool {
	c, ok := v.(*class)
	hasNew := func(ancestor *class) bool { return ancestor.methods["new"] != nil }
	return ok && (c.extensible || slices.ContainsFunc(c.meta.ancestors, hasNew))
}
