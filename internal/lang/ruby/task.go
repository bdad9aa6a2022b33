package ruby

import (
	"strings"
	"time"

	"github.com/pipeline/pipeline/core/event"
)

// Task is what the aggregate filter keeps for one task: a script sees its map, and the task itself as
// map_meta. It may go to the scripts of several programs, one call at a time.
type Task struct {
	Created, LastEvent         time.Time
	Timeout, InactivityTimeout time.Duration
	// Full makes a script fail if it adds to the map.
	Full bool

	id                string
	fields            *hash
	measured, pending int
	marked            bool // nothing has been added since it was measured
}

func (*Task) className() string { return "LogStash::Filters::Aggregate::Element" }

// NewTask returns a task with an empty map.
func NewTask(id string) *Task {
	t := &Task{id: strings.Clone(id), fields: &hash{}}
	t.measure()
	return t
}

// Size returns at least the bytes that the task takes.
func (t *Task) Size() int { return t.measured + t.pending }

// Empty reports whether the map has no entry.
func (t *Task) Empty() bool { return t.fields.size == 0 }

func (t *Task) measure() {
	meter := newMeter()
	meter.add(t.fields)
	t.measured = 3*objectSize + len(t.id) + meter.total()
	t.pending = 0
	t.marked = true
}

// settle is as [store.settle].
func (t *Task) settle(allocated int, changed bool) {
	if t.Full && !changed {
		return
	}
	t.pending += allocated
	t.marked = false
	if t.Full || t.pending > t.measured/4 {
		t.measure()
	}
}

// RunTask is [Script.Run] for a script that takes a task's map and map_meta.
func (s *Script) RunTask(e *event.Event, t *Task) error {
	m := s.program.newMachine(s, false)
	defer m.release()
	if t.Full && !t.marked {
		t.measure()
	}
	keep, err := m.runEvent(s, e, t)
	if !keep {
		e.Drop()
	}
	return err
}

// withoutScript runs Go code that needs a machine, within the default limits.
func withoutScript(body func(m *machine)) error {
	p := NewProgram(DefaultLimits())
	p.store = &store{}
	m := p.newMachine(&Script{source: &Source{File: "aggregate"}}, true)
	defer m.release()
	return m.protect(func() { body(m) })
}

// Fill sets a field of e for each entry of the map. Its error is for the first value that an event cannot
// hold; the other fields are set.
func (t *Task) Fill(e *event.Event) error {
	return withoutScript(func(m *machine) {
		var first any
		target := &eventObject{e: e}
		for key, v := range t.fields.pairs(m) {
			_, thrown := m.try(func() value {
				m.fillField(target, m.toS(key), v)
				return nil
			})
			if first == nil {
				first = thrown
			}
		}
		if first != nil {
			panic(first)
		}
	})
}

// Load makes the fields of e the entries of the map.
func (t *Task) Load(e *event.Event) error {
	defer t.measure()
	return withoutScript(func(m *machine) { t.fields = m.eventToHash(&eventObject{e: e}, true).(*hash) })
}

func timeoutDefs(name string, of func(*Task) *time.Duration) []def[*Task] {
	return []def[*Task]{
		{name, 0, 0, reads, func(_ *machine, t *Task, _ call) value {
			if d := *of(t); d%time.Second == 0 {
				return int(d / time.Second)
			}
			return of(t).Seconds()
		}},
		{name + "=", 1, 1, stores, func(m *machine, t *Task, c call) value {
			*of(t) = time.Duration(min(max(m.float(c.args[0]), 0), farthest) * float64(time.Second))
			return c.args[0]
		}},
	}
}

func (l *library) addTask() {
	c := l.class((*Task)(nil).className(), l.object)
	define(l, c, timeoutDefs("timeout", func(t *Task) *time.Duration { return &t.Timeout }))
	define(l, c, timeoutDefs("inactivity_timeout", func(t *Task) *time.Duration { return &t.InactivityTimeout }))
	define(l, c, []def[*Task]{
		{"task_id", 0, 0, reads, func(m *machine, t *Task, _ call) value { return m.str(t.id) }},
		{"creation_timestamp", 0, 0, reads, func(m *machine, t *Task, _ call) value { return m.newTime(t.Created) }},
		{"lastevent_timestamp", 0, 0, reads, func(m *machine, t *Task, _ call) value { return m.newTime(t.LastEvent) }},
	})
}
