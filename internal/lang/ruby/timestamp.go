package ruby

import (
	"time"

	"github.com/pipeline/pipeline/core/event"
)

const timestampClass = "LogStash::Timestamp"

// timestamp is a LogStash::Timestamp. It never changes.
type timestamp struct{ t time.Time }

func (*timestamp) className() string { return timestampClass }
func (s *timestamp) time() time.Time { return s.t }

func (m *machine) newTimestamp(t time.Time) *timestamp {
	if year := t.UTC().Year(); year < 0 || year > 9999 {
		m.raise("RangeError", "a timestamp's year must be from 0 to 9999, and this one is %d", year)
	}
	m.charge(objectSize)
	return &timestamp{t.UTC()}
}

// asTimestamp reads a string whose stamp is set.
func (m *machine) asTimestamp(s *str) *timestamp {
	t, _ := event.ParseTime(event.Text(s.s))
	return m.newTimestamp(t)
}

func (m *machine) toTimestamp(_ value, c call) value {
	switch v := c.arg(0).(type) {
	case nil:
		return m.newTimestamp(time.Now())
	case *str:
		m.scan(len(v.s))
		if t, ok := event.ParseTime(event.Text(v.s)); ok {
			return m.newTimestamp(t)
		}
		m.raise("LogStash::TimestampParserError", "invalid timestamp string format %s", v.s)
	}
	return m.newTimestamp(as[clock](m, c.args[0], "Time").time())
}

func (l *library) addTimestamp() {
	c := l.class(timestampClass, l.object, l.classes["Comparable"])
	define(l, c, append(epochDefs(), clockOrder()))
	define(l, c, []def[*timestamp]{
		{"time to_time", 0, 0, reads, func(m *machine, s *timestamp, _ call) value { return m.newTime(s.t) }},
		{"utc gmtime", 0, 0, reads, itself[*timestamp]},
		{"year", 0, 0, reads, func(_ *machine, s *timestamp, _ call) value { return s.t.Year() }},
		{"to_s to_iso8601 inspect", 0, 0, reads, func(m *machine, s *timestamp, _ call) value {
			return m.str(event.Timestamp(nil, s.t).String())
		}},
		{"+", 1, 1, reads, func(m *machine, s *timestamp, c call) value { return m.newTime(m.addSeconds(s.t, c.args[0], 1)) }},
		{"-", 1, 1, reads, func(m *machine, s *timestamp, c call) value {
			return m.subtractTime(s.t, c.args[0], func(t time.Time) value { return m.newTime(t) })
		}},
	})
	l.functions(timestampClass, []def[value]{
		{"new now parse_iso8601", 0, 1, reads, (*machine).toTimestamp},
		{"coerce", 1, 1, reads, func(m *machine, _ value, c call) value {
			if !is[clock](c.args[0]) && !is[*str](c.args[0]) {
				return nil
			}
			return m.toTimestamp(nil, c)
		}},
		{"at", 1, 3, reads, func(m *machine, _ value, c call) value { return m.newTimestamp(m.timeAt(c)) }},
	})
}
