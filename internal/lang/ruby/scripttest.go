package ruby

import (
	"errors"
	"fmt"

	"github.com/pipeline/pipeline/plugins/sdk"
)

// Expectation is the outcome of an expect in a script file's test block, or of a test that broke before it.
type Expectation struct {
	Name string
	File string
	Line int
	// Failure is empty if it holds.
	Failure string
}

// scriptTest is a test block.
type scriptTest struct {
	header
	name         string
	body         *proc
	at           place
	params       value
	events       []value
	expectations []scriptTest
}

func (*scriptTest) className() string { return "LogStash::Filters::Ruby::Script::TestContext" }

// Test runs the test blocks of a script file, each in a program of its own.
func (s *Script) Test() ([]Expectation, error) {
	var outcomes []Expectation
	for i, count := 0, 1; i < count && s.role == scriptFile; i++ {
		p := NewProgram(s.program.limits)
		p.tests = new([]scriptTest)
		copied := p.compile(*s.source, scriptFile, nil)
		if err := p.Open(sdk.Env{}); err != nil {
			return nil, err
		}
		count = len(*p.tests)
		if i < count {
			outcomes = append(outcomes, copied.runTest(&(*p.tests)[i])...)
		}
		p.Close()
	}
	return outcomes, nil
}

func (s *Script) runTest(t *scriptTest) (outcomes []Expectation) {
	s.program.serial = true // so that clones need no stream
	m := s.program.newMachine(s, true)
	defer m.release()
	var results *array
	err := m.protect(func() {
		body := *t.body
		body.self = t
		m.yield(&body)
		if t.params != nil {
			m.register(t.params)
		}
		if t.events == nil {
			m.raise("RuntimeError", "the test needs an in_event")
		}
		results = m.array()
		for _, e := range t.events {
			results.push(m, m.checkResults(m.callFilter(e.(*eventObject)))...)
		}
	})
	if err != nil {
		return []Expectation{{t.name, s.source.File, t.at.line, err.Error()}}
	}
	for _, expectation := range t.expectations {
		var failure error
		err := m.protect(func() {
			if !m.holds(expectation.body, results) {
				events := mapped(m, results.items, func(e value) value { return m.send(e, "to_hash_with_metadata") })
				failure = fmt.Errorf("it is not true of the events %s", m.toJSON(events, jsonStyle{}).s)
			}
		})
		outcome := Expectation{Name: t.name + ": " + expectation.name, File: s.source.File, Line: expectation.at.line}
		if err := errors.Join(err, failure); err != nil {
			outcome.Failure = err.Error()
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes
}

func (m *machine) newTest(c call) scriptTest {
	m.charge(4 * objectSize)
	return scriptTest{name: m.toS(c.args[0]), body: m.keep(c.block), at: m.at}
}

func (l *library) addScriptTests() {
	l.functions("Kernel", []def[value]{
		{"test", 1, 1, needsBlock, func(m *machine, _ value, c call) value {
			if tests := m.program.tests; tests != nil {
				*tests = append(*tests, m.newTest(c))
			}
			return nil
		}},
	})
	define(l, l.class((*scriptTest)(nil).className(), l.object), []def[*scriptTest]{
		{"parameters", 0, 0, reads, func(m *machine, t *scriptTest, c call) value {
			if c.block != nil {
				t.params = as[*hash](m, m.yield(c.block), "Hash")
			}
			return t.params
		}},
		{"in_event in_events", 0, 0, needsBlock, func(m *machine, t *scriptTest, c call) value {
			t.events = mapped(m, m.flatten(m.array(), m.array(m.yield(c.block)), 1).items, func(fields value) value {
				return m.newEvent(fields)
			}).items
			return nil
		}},
		{"expect", 1, 1, needsBlock, func(m *machine, t *scriptTest, c call) value {
			t.expectations = append(t.expectations, m.newTest(c))
			return nil
		}},
	})
}
