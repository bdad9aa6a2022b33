package ruby

import (
	"fmt"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/lang/regex"
)

// machine is the state of one run. Machines are pooled, and serve any program.
type machine struct {
	run
	lib *library

	stack      []value  // the arguments of the calls under way
	frames     []*frame // free for reuse
	iterating  []*hash
	links      []link
	clones     []*event.Event // in the stream of the run's event
	fieldNames map[string]*fieldName
	json       []byte
	matcher    regex.Matcher
	// fieldTexts are the first strings that a run takes from its event, and fieldBytes holds their text:
	// see [machine.newFieldText].
	fieldTexts [8]str
	fieldBytes strings.Builder
}

// run is the part of a machine that starts afresh each time.
type run struct {
	program *Program
	event   *eventObject // nil while initialising
	at      place

	eventRoom      eventObject // holds the event if no value outlives the run
	usedFieldTexts int

	steps, depth   int // how many are left
	bytes, granted int // how many are left of those granted so far
	backtracking   time.Duration
	initialising   bool
	borrowed       int  // from the account, while initialising
	mayChangeState bool // no other machine can see what the program keeps
	stateIsFull    bool
	changedState   bool
	keepsNewEvents bool // they go to newEvents, and not into a stream
	newEvents      []*eventObject
	lastMatch      *match
	lastError      *raised
	jumpValue      value
}

// place is a line of one of a program's scripts.
type place struct {
	source *Source
	line   int
}

var machines = sync.Pool{New: func() any { return new(machine) }}

func (m *machine) release() {
	const most = 1024 // so that one large run does not leave every machine large
	clear(m.fieldTexts[:m.usedFieldTexts])
	m.run = run{}
	if cap(m.stack) > most || cap(m.links) > most || len(m.frames) > most/8 || cap(m.json) > 64*most {
		return
	}
	m.stack = emptied(m.stack)
	m.iterating = emptied(m.iterating)
	clear(m.links)
	m.links = m.links[:0]
	machines.Put(m)
}

func emptied[T any](list []T) []T {
	clear(list[:cap(list)])
	return list[:0]
}

// What a panic can carry, beside the jumps in block.go.
type (
	// raised is an exception on its way to a rescue.
	raised struct {
		exception *instance
		at        place
	}
	// fatal ends the run, and no rescue or ensure sees it.
	fatal struct {
		class, message string
		at             place
	}
)

// The classes of an [Error] that is not an exception.
const (
	limitClass    = "LimitError"
	internalClass = "InternalError"
)

func (m *machine) exceed(format string, args ...any) {
	panic(&fatal{limitClass, fmt.Sprintf(format, args...), m.at})
}

// raise throws an exception of a built-in class.
func (m *machine) raise(className, format string, args ...any) {
	const longest = 1000 // a message may quote a huge value
	message := fmt.Sprintf(format, args...)
	if len(message) > longest {
		message = strings.ToValidUTF8(message[:longest], "") + "..."
	}
	exception := m.newInstance(m.lib.classes[className])
	m.setField(exception, messageField, m.str(message))
	m.throw(exception)
}

func (m *machine) throw(exception *instance) {
	m.step(unwindSteps)
	panic(&raised{exception, m.at})
}

// try returns what body gives or, with the machine as it was before, what it throws.
func (m *machine) try(body func() value) (result value, thrown any) {
	stack, iterating, depth := len(m.stack), len(m.iterating), m.depth
	defer func() {
		thrown = recover()
		switch thrown.(type) {
		case nil:
			return
		case *raised, *fatal, jump, *leaving, *tagThrown:
		default:
			thrown = &fatal{internalClass, fmt.Sprintf("%v\n%s", thrown, debug.Stack()), m.at}
		}
		m.stack = m.stack[:stack]
		m.iterating = m.iterating[:iterating]
		m.steps -= unwindSteps + m.stepsFor(depth-m.depth)
		m.depth = depth
	}()
	return body(), nil
}

// stepsFor is what it costs to unwind so many calls.
func (m *machine) stepsFor(calls int) int { return calls * unwindSteps / 4 }

// rescued reports whether body raises an exception, and if so gives nil.
func (m *machine) rescued(body func() value) (result value, failed bool) {
	result, thrown := m.try(body)
	if thrown != nil && !is[*raised](thrown) {
		panic(thrown)
	}
	return result, thrown != nil
}

// Error is why a script did not run to its end.
type Error struct {
	File string
	Line int
	// Class is that of the exception, or "LimitError".
	Class   string
	Message string
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s:%d: %s (%s)", e.File, e.Line, e.Message, e.Class)
}

// isLimit reports whether the script was stopped, and did not raise an exception.
func (e *Error) isLimit() bool { return e.Class == limitClass || e.Class == internalClass }

// protect runs body, and turns whatever it throws into an *Error.
func (m *machine) protect(body func()) error {
	_, thrown := m.try(func() value {
		body()
		return nil
	})
	end := &fatal{"LocalJumpError", "break, return or throw has nowhere to go", m.at}
	switch thrown := thrown.(type) {
	case nil:
		return nil
	case *fatal:
		end = thrown
	case *raised:
		end = &fatal{thrown.exception.class.name, thrown.exception.class.name, thrown.at}
		m.try(func() value {
			end.message = m.toS(m.send(thrown.exception, "message"))
			return nil
		})
	}
	const longest = 4000
	message := strings.ToValidUTF8(end.message[:min(len(end.message), longest)], "")
	return &Error{File: end.at.source.File, Line: end.at.line, Class: end.class, Message: message}
}
