package ruby

import (
	"strings"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/lang/field"
)

// eventObject is a LogStash::Event: a view of a real event, of which only the fields that are asked for
// become Ruby values.
type eventObject struct {
	header
	e         *event.Event
	cancelled bool
	// ownGroup says that the event is in no stream, so that the script pays for its memory.
	ownGroup bool
	size     int // what it has paid
	// packed stands for e between runs, if the event was in a stream.
	packed *event.Batch
}

// groupSize is what an event that is in no stream takes beside its fields.
const groupSize = 2 << 10

func (e *eventObject) measure(t *meter) {
	t.size += objectSize + e.size
	if e.packed != nil {
		t.size += e.packed.Size()
	}
}

// open returns the real event.
func (e *eventObject) open(m *machine) *event.Event {
	if e.e == nil {
		e.unpack(m, e.packed)
	}
	return e.e
}

func (e *eventObject) unpack(m *machine, packed *event.Batch) {
	e.ownGroup = true
	e.pay(m, groupSize+packed.Size())
	reader := packed.Span().Reader()
	e.e = reader.Next(new(event.Group))
	e.packed = nil
}

// pay is for n bytes of JSON that the event is given.
func (e *eventObject) pay(m *machine, n int) {
	const withNodes = 3
	m.scan(n)
	if e.ownGroup {
		m.charge(withNodes * n)
		e.size += withNodes * n
	}
}

func pack(e *event.Event) *event.Batch {
	batch := event.NewHeapBatch(e.PackedSize())
	batch.AppendNumbered(e)
	return batch
}

// endEvents ends the life of the run's events. A script with state may have kept one, so it gets a copy.
func (m *machine) endEvents() {
	if m.program.serial && !m.event.ownGroup {
		var packed *event.Batch
		m.unlocked(func() { packed = pack(m.event.e) })
		m.event.packed = packed
		m.event.e = nil
		m.bytes -= packed.Size()
	}
	for _, clone := range m.clones {
		clone.Drop()
	}
	m.clones = emptied(m.clones)
}

// checkRoom ends the run if the event has refused a change.
func (m *machine) checkRoom(e *event.Event) {
	if !e.Reserve(0) {
		m.exceed("the event has grown too large for its scratch memory: make the script add less, or raise memory.limit")
	}
}

func (m *machine) cloneEvent(e *eventObject, _ call) value {
	const cloningSteps = 20
	source := e.open(m)
	m.step(cloningSteps)
	m.scan(source.Size())
	m.charge(2 * objectSize)
	clone := &eventObject{}
	if m.program.serial || e.ownGroup {
		var packed *event.Batch
		m.unlocked(func() { packed = pack(source) })
		clone.unpack(m, packed)
		return clone
	}
	// Within the stream a copy shares its text. It is dropped in the end, and copied again to be emitted.
	m.unlocked(func() { clone.e = m.event.e.Insert(source) })
	m.checkRoom(m.event.e)
	m.clones = append(m.clones, clone.e)
	return clone
}

// emit puts a copy of an event into the stream, after the one that the script was given.
func (m *machine) emit(e *eventObject) {
	if m.event == nil {
		m.raise("RuntimeError", "events can be emitted only while one is filtered")
	}
	switch source := e.open(m); {
	case e.cancelled:
	case m.keepsNewEvents:
		m.newEvents = append(m.newEvents, m.cloneEvent(e, call{}).(*eventObject))
	default:
		m.scan(source.Size() + e.size)
		m.unlocked(func() { m.event.e.Insert(source) })
		m.checkRoom(m.event.e)
	}
}

func (m *machine) newEvent(fields value) *eventObject {
	e := &eventObject{ownGroup: true}
	e.pay(m, groupSize)
	e.e = event.New()
	if fields != nil {
		m.fill(e, as[*hash](m, fields, "Hash"))
	}
	field.NewStamps().AddVersion(e.e)
	return e
}

// fill sets a field for each entry. A key is a name, and not a field reference.
func (m *machine) fill(e *eventObject, fields *hash) {
	for key, v := range fields.pairs(m) {
		m.fillField(e, m.toS(key), v)
	}
}

func (m *machine) fillField(e *eventObject, name string, v value) {
	if name != timestampField {
		m.write(e, field.Of(name), m.eventValue(v))
		return
	}
	stamp := m.eventValue(v)
	m.unlocked(func() { field.NewStamps().SetTimestamp(e.e, stamp) })
}

func (m *machine) eventToHash(e *eventObject, withMetadata bool) value {
	var all event.Value
	source := e.open(m)
	m.unlocked(func() { all = source.Get(event.Path{}) })
	h := m.fromEvent(all, m.addLink(link{event: e, name: &fieldName{}})).(*hash)
	if t := m.getEventField(e, m.fieldName(timestampField), nil); t != nil {
		h.set(m, m.str(timestampField), t)
	}
	if withMetadata {
		if metadata := m.getEventField(e, m.fieldName("@metadata"), nil); !isTiny(metadata) {
			h.set(m, m.str("@metadata"), metadata)
		}
	}
	return h
}

func (m *machine) tagEvent(e *eventObject, c call) value {
	tag, target := m.text(c.args[0]), e.open(m)
	m.changing(&e.header, changes)
	var tags event.Value
	m.unlocked(func() { tags = m.fieldName("tags").ref.Get(target) })
	if kind := tags.Kind(); kind != event.Array && kind != event.String && kind > event.Null {
		m.raise("TypeError", "the field tags is not a list")
	}
	e.pay(m, len(tags.Bytes())+len(tag))
	m.unlocked(func() { target.Tag(tag) })
	m.checkRoom(target)
	return nil
}

func (m *machine) sprintfEvent(e *eventObject, c call) value {
	source := m.toS(c.args[0])
	m.charge(objectSize * (4*strings.Count(source, "%{") + 1))
	template, err := field.ParseTemplate(source)
	if err != nil {
		m.raise("ArgumentError", "%v", err)
	}
	target := e.open(m)
	if e.ownGroup { // no scratch memory bounds the result
		m.charge(strings.Count(source, "%{") * e.size / 3)
	}
	var text []byte
	m.unlocked(func() { text = template.Append(nil, target) })
	m.checkRoom(target)
	return m.str(string(text))
}

func (m *machine) eventJSON(e *eventObject, _ call) value {
	var text []byte
	source := e.open(m)
	m.unlocked(func() { text = source.AppendJSON(nil) })
	return m.str(string(text))
}

// fieldMethod returns the method for a field operation whose name is known only as the script runs.
func fieldMethod(name string) def[*eventObject] {
	operation, arguments := fieldOperation(name)
	how := stores
	if name == "get" || name == "include?" {
		how = reads
	}
	return def[*eventObject]{name, arguments, arguments, how, func(m *machine, e *eventObject, c call) value {
		return operation(m, e, m.fieldName(m.text(c.args[0])), c.arg(1))
	}}
}

func canceller(cancelled bool) func(*machine, *eventObject, call) value {
	return func(_ *machine, e *eventObject, _ call) value {
		e.cancelled = cancelled
		return cancelled
	}
}

func (l *library) addEvent() {
	define(l, l.core[coreEvent], []def[*eventObject]{
		fieldMethod("get"),
		fieldMethod("set"),
		fieldMethod("remove"),
		fieldMethod("include?"),
		{"tag", 1, 1, stores, (*machine).tagEvent},
		{"cancel", 0, 0, shrinks, canceller(true)},
		{"uncancel", 0, 0, shrinks, canceller(false)},
		{"cancelled?", 0, 0, reads, func(_ *machine, e *eventObject, _ call) value { return e.cancelled }},
		{"clone dup", 0, 0, reads, (*machine).cloneEvent},
		{"to_hash", 0, 0, reads, func(m *machine, e *eventObject, _ call) value { return m.eventToHash(e, false) }},
		{"to_hash_with_metadata", 0, 0, reads, func(m *machine, e *eventObject, _ call) value { return m.eventToHash(e, true) }},
		{"to_json", 0, 1, reads, (*machine).eventJSON},
		{"sprintf", 1, 1, reads, (*machine).sprintfEvent},
		{"timestamp", 0, 0, reads, func(m *machine, e *eventObject, _ call) value {
			return m.getEventField(e, m.fieldName(timestampField), nil)
		}},
		{"timestamp=", 1, 1, stores, func(m *machine, e *eventObject, c call) value {
			return m.setEventField(e, m.fieldName(timestampField), c.args[0])
		}},
		{"to_s", 0, 0, reads, func(m *machine, e *eventObject, _ call) value {
			return m.send(e, "sprintf", m.str("%{@timestamp} %{host} %{message}"))
		}},
		{"overwrite", 1, 1, changes, func(m *machine, e *eventObject, c call) value {
			fields, target := m.eventToHash(as[*eventObject](m, c.args[0], "LogStash::Event"), false), e.open(m)
			m.unlocked(func() { target.Keep(nil) })
			m.fill(e, fields.(*hash))
			return e
		}},
	})
	l.functions("LogStash::Event", []def[value]{
		{"new", 0, 1, reads, func(m *machine, _ value, c call) value { return m.newEvent(c.arg(0)) }},
	})
	l.setConstant("LogStash::Event::TIMESTAMP", literal(timestampField))
	l.newEventBlock = &proc{header: header{frozen: true, mark: permanent}, native: func(m *machine, args []value) value {
		m.emit(as[*eventObject](m, call{args: args}.arg(0), "LogStash::Event"))
		return nil
	}}
}
