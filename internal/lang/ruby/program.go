package ruby

import (
	"errors"
	"log/slog"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/lang/ruby/syntax"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// baseState is what a program may keep without charging its account.
const baseState = 2 << 10

// Program is the scripts of one filter, which share self, methods and constants.
//
// Compile its scripts, call Check, Open, and then Commit. After that they may run concurrently unless it is Serial.
type Program struct {
	limits  Limits
	lib     *library
	scripts []*Script
	faults  []Fault
	assets  []sdk.Asset

	files       map[string]fileVersion // that it has read
	selectors   map[string]*selector
	usesGlobals bool
	// changesStrings says that some call may do so, which makes it worth linking strings to fields.
	changesStrings bool
	params         event.Value // for a script file's register

	// What running the scripts has defined.
	main       *instance
	top        *scope
	functions  map[string]*method
	extensions map[*class]map[string]*method // the methods that it has added to built-in classes
	tests      *[]scriptTest                 // nil unless its test blocks are wanted

	store     *store
	logger    *slog.Logger
	serial    bool
	committed bool
}

// Script is a compiled script.
type Script struct {
	program *Program
	source  *Source
	code    *function // nil if it has a fault of syntax
	role    role
}

type role uint8

const (
	perEvent role = iota
	initialiser
	scriptFile
)

// NewProgram returns a program without scripts.
func NewProgram(limits Limits) *Program {
	p := &Program{limits: limits, lib: builtins(), selectors: map[string]*selector{}, functions: map[string]*method{}}
	p.files = map[string]fileVersion{}
	p.top = &scope{class: newClass("Object", p.lib.object)}
	p.main = &instance{class: p.top.class}
	return p
}

// Compile adds a script that runs for each event. The first of params is the event, and the others are a
// task's map and map_meta. Faults are left for [Program.Check].
func (p *Program) Compile(source Source, params ...string) *Script {
	return p.compile(source, perEvent, append(params[:len(params):len(params)], "new_event_block"))
}

// CompileInit adds a script that runs once, in [Program.Open].
func (p *Program) CompileInit(source Source) { p.compile(source, initialiser, nil) }

// CompileFile adds a script that defines filter(event) and perhaps register(params). params is an object.
func (p *Program) CompileFile(source Source, params event.Value) *Script {
	p.params = params
	p.files[source.File] = source.version
	return p.compile(source, scriptFile, nil)
}

func (p *Program) compile(source Source, role role, params []string) *Script {
	s := &Script{program: p, source: &source, role: role}
	p.scripts = append(p.scripts, s)
	tree, err := syntax.Parse(source.Text, params...)
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		s.fault(Invalid, fault.Line, "%s", fault.Message)
		return s
	}
	c := compiler{Script: s, unread: findUnread(tree, role != perEvent)}
	s.code = c.function(tree, methodBody)
	const nodeSize = 200 // in the tree and as a closure
	p.assets = append(p.assets, sdk.Asset{Size: c.nodes*nodeSize + 2*len(source.Text) + baseState})
	return s
}

// Assets returns the memory that the compiled scripts take.
func (p *Program) Assets() []sdk.Asset {
	return append(p.assets[:len(p.assets):len(p.assets)], p.lib.asset())
}

// Serial reports whether the program keeps state, and so must see one event at a time. Call it after Open.
func (p *Program) Serial() bool { return p.serial }

// Open runs what initialises the program, which alone may read files. State is charged to env.Memory.
func (p *Program) Open(env sdk.Env) error {
	for _, fault := range p.faults {
		if fault.Severity == Invalid {
			return fault
		}
	}
	p.logger = env.Log
	p.changesStrings = p.mayChangeStrings()
	p.store = joinStore(p, env.Memory)
	err := p.initialise()
	if err != nil {
		p.Close()
	}
	return err
}

func (p *Program) initialise() error {
	m := p.newMachine(p.scripts[0], true)
	defer m.release()
	m.lock()
	defer m.unlock()
	p.store.stageLocked()
	err := m.protect(func() {
		for _, s := range p.scripts {
			m.initialise(s)
		}
	})
	if m.borrowed > 0 {
		p.store.account.Release(m.borrowed, accounting.Plain)
	}
	if err != nil {
		return err
	}
	p.serial = keepsState(p, p.store.measure())
	if p.store.full {
		return &Error{m.at.source.File, m.at.source.Line, limitClass, p.store.describeFull()}
	}
	return nil
}

func (m *machine) initialise(s *Script) {
	p := m.program
	m.at = place{s.source, s.source.Line}
	if s.role == perEvent {
		// With its methods defined beforehand, a def in the script changes nothing when it is reached.
		for _, def := range s.code.definitions {
			m.define(p.top, def.name, def.code)
		}
		return
	}
	m.runBody(s.code, p.main, p.top, call{})
	if s.role == scriptFile && p.tests == nil {
		m.register(m.fromEvent(p.params, 0))
	}
}

func (m *machine) register(params value) {
	if register := m.program.functions["register"]; register != nil {
		m.invoke(register, m.program.main, call{args: []value{params}})
	}
}

// Close gives back the program's state.
func (p *Program) Close() {
	if p.store != nil {
		p.store.leave(p)
		p.store = nil
	}
}

func (p *Program) newMachine(s *Script, initialising bool) *machine {
	m := machines.Get().(*machine)
	m.lib = p.lib
	m.program = p
	m.at = place{s.source, s.source.Line}
	m.initialising = initialising
	m.mayChangeState = initialising || p.serial
	m.steps = m.stepLimit()
	m.depth = maxDepth
	m.granted = min(firstGrant, p.limits.Bytes)
	m.bytes = m.granted
	return m
}

// Run runs the script on an event of a filter. It drops the event if the script cancels it, and inserts
// those that the script makes. Its error is an [*Error]; the changes made until then stay.
func (s *Script) Run(e *event.Event) error {
	keep, err := s.Filter(e)
	if !keep {
		e.Drop()
	}
	return err
}

// Filter is [Script.Run], but leaves it to the caller to drop the event.
func (s *Script) Filter(e *event.Event) (keep bool, err error) {
	m := s.program.newMachine(s, false)
	defer m.release()
	return m.runEvent(s, e, nil)
}

// RunDetached is [Script.Filter] for an event that is in no stream. It returns those that the script makes.
func (s *Script) RunDetached(e *event.Event) (extra []*event.Event, keep bool, err error) {
	m := s.program.newMachine(s, false)
	defer m.release()
	m.keepsNewEvents = true
	keep, err = m.runEvent(s, e, nil)
	for _, made := range m.newEvents {
		extra = append(extra, made.e)
	}
	return extra, keep, err
}

func (m *machine) runEvent(s *Script, e *event.Event, task *Task) (keep bool, err error) {
	store := m.program.store
	m.lock()
	defer m.unlock()
	m.stateIsFull = store.full || task != nil && task.Full
	m.event = &m.eventRoom
	if m.mayChangeState {
		m.event = new(eventObject)
	}
	m.event.e = e
	m.event.ownGroup = m.keepsNewEvents
	err = m.protect(func() {
		if s.role == scriptFile {
			m.filterWithFile()
			return
		}
		m.stack = append(m.stack, m.event)
		if task != nil {
			m.stack = append(m.stack, task.fields, task)
		}
		m.stack = append(m.stack[:min(len(m.stack), len(s.code.params)-1)], m.lib.newEventBlock)
		m.runBody(s.code, m.program.main, m.program.top, call{args: m.stack})
	})
	m.endEvents()
	if task != nil {
		task.settle(m.allocated(), m.changedState)
	}
	if m.program.serial {
		store.settle(m.allocated(), m.changedState)
	}
	// A limit may have cut short what was to take the event's place, so then the event stays.
	failure, failed := errors.AsType[*Error](err)
	return !m.event.cancelled || failed && failure.isLimit(), err
}

// filterWithFile calls filter(event), whose result says which events go on.
func (m *machine) filterWithFile() {
	results := m.checkResults(m.callFilter(m.event))
	returned := false
	for _, result := range results {
		if result == m.event {
			returned = true
		} else {
			m.emit(result.(*eventObject))
		}
	}
	m.event.cancelled = m.event.cancelled || !returned
}

func (m *machine) callFilter(e *eventObject) value {
	filter := m.program.functions["filter"]
	if filter == nil {
		m.raise("NameError", "the script must define filter(event)")
	}
	m.stack = append(m.stack, e)
	return m.invoke(filter, m.program.main, call{args: m.stack[len(m.stack)-1:]})
}

// NoEventsMessage is the message for a script file whose filter ran to its end, but did not return events.
const NoEventsMessage = "filter must return an array of events, such as [event]"

func (m *machine) checkResults(v value) []value {
	results, ok := v.(*array)
	for i := 0; ok && i < len(results.items); i++ {
		ok = is[*eventObject](results.items[i])
	}
	if !ok {
		m.raise("RuntimeError", NoEventsMessage)
	}
	return results.items
}
