package ruby

import (
	"math/big"
	"time"
)

// date is a Date, which is at midnight in UTC, or a DateTime. It never changes.
type date struct {
	t        time.Time
	withTime bool
}

const secondsInDay = 24 * 60 * 60

func (d *date) time() time.Time { return d.t }

func (d *date) className() string {
	if d.withTime {
		return "DateTime"
	}
	return "Date"
}

func (m *machine) newDate(t time.Time, withTime bool) *date {
	m.charge(4 * objectSize)
	if !withTime {
		t = time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC)
	}
	return &date{t.In(time.FixedZone("", offsetOf(t))), withTime}
}

func (d *date) addDays(m *machine, days value) value {
	return m.newDate(m.addSeconds(d.t, m.arithmetic('*', secondsInDay, days), 1), d.withTime)
}

// addMonths keeps the day of the month, or takes the last one.
func (d *date) addMonths(m *machine, months int) value {
	moved := d.t.AddDate(0, months, 0)
	if moved.Day() != d.t.Day() {
		moved = moved.AddDate(0, 0, -moved.Day())
	}
	return m.newDate(moved, d.withTime)
}

func monthAdder(months int) func(*machine, *date, call) value {
	return func(m *machine, d *date, c call) value { return d.addMonths(m, months*m.position(c.or(0, 1))) }
}

func (m *machine) subtractDate(d *date, c call) value {
	other, ok := c.args[0].(*date)
	if !ok {
		return d.addDays(m, m.arithmetic('*', -1, c.args[0]))
	}
	seconds := big.NewRat(int64(d.t.Nanosecond()-other.t.Nanosecond()), 1e9)
	seconds.Add(seconds, big.NewRat(d.t.Unix()-other.t.Unix(), 1))
	return m.fractionArithmetic('/', seconds, big.NewRat(secondsInDay, 1), false)
}

// dateZone takes an offset as text, or as a fraction of a day.
func (m *machine) dateZone(v value) *time.Location {
	if isNumber(v) {
		v = m.round(m.arithmetic('*', v, secondsInDay), 0, halfUp)
	}
	return m.zone(v)
}

func (p timeParts) isValidDate() bool {
	return p.inRange() && time.Date(p.year, time.Month(p.month), p.day, 0, 0, 0, 0, time.UTC).Day() == p.day
}

// civilDate takes a year, a month and a day. A negative day counts from the end of the month.
func (m *machine) civilDate(c call) timeParts {
	p := timeParts{year: m.position(c.args[0]), month: m.position(c.or(1, 1)), day: m.position(c.or(2, 1))}
	if p.day < 0 {
		p.day += time.Date(p.year, time.Month(p.month+1), 0, 0, 0, 0, 0, time.UTC).Day() + 1
	}
	return p
}

func isLeap(year int) bool { return year%4 == 0 && (year%100 != 0 || year%400 == 0) }

func dateFunctions(withTime bool, defaultLayout string) []def[value] {
	from := func(m *machine, parts timeParts, ok bool) value {
		if !ok || !parts.complete().isValidDate() {
			m.raise("Date::Error", "invalid date")
		}
		return m.newDate(parts.complete().in(time.UTC), withTime)
	}
	return []def[value]{
		{"today now", 0, 0, reads, func(m *machine, _ value, _ call) value { return m.newDate(time.Now().Round(0), withTime) }},
		{"new civil", 1, 7, reads, func(m *machine, _ value, c call) value {
			day := m.civilDate(c)
			if !day.isValidDate() {
				m.raise("Date::Error", "invalid date")
			}
			args := []value{day.year, day.month, day.day, c.arg(3), c.arg(4), c.arg(5)}
			return m.newDate(m.civilTime(call{args: args}, m.dateZone(c.or(6, 0))), withTime)
		}},
		{"parse iso8601 rfc3339 xmlschema rfc2822 httpdate", 1, 1, reads, func(m *machine, _ value, c call) value {
			parts, ok := m.parseTime(m.text(c.args[0]))
			return from(m, parts, ok)
		}},
		{"strptime", 1, 2, reads, func(m *machine, _ value, c call) value {
			parts, ok := m.strptime(m.text(c.args[0]), m.text(c.or(1, literal(defaultLayout))), false)
			return from(m, parts, ok)
		}},
		{"valid_date? valid_civil?", 3, 3, reads, func(m *machine, _ value, c call) value { return m.civilDate(c).isValidDate() }},
		{"leap?", 1, 1, reads, func(m *machine, _ value, c call) value { return isLeap(m.int(c.args[0])) }},
	}
}

// nameList returns a constant such as Date::DAYNAMES. Those of months begin with nil.
func nameList(name func(int) string, count int, short bool) *array {
	list := &array{}
	if count == 12 {
		list.items = append(list.items, nil)
	}
	for i := range count {
		text := name(i)
		if short {
			text = text[:3]
		}
		list.items = append(list.items, literal(text))
	}
	return list
}

func (l *library) addDate() {
	dateClass := l.classes["Date"]
	define(l, dateClass, calendarDefs())
	define(l, dateClass, []def[*date]{
		{"+ next_day succ next", 0, 1, reads, func(m *machine, d *date, c call) value { return d.addDays(m, c.or(0, 1)) }},
		{"prev_day", 0, 1, reads, func(m *machine, d *date, c call) value { return d.addDays(m, -m.int(c.or(0, 1))) }},
		{"-", 1, 1, reads, (*machine).subtractDate},
		{">> next_month", 0, 1, reads, monthAdder(1)},
		{"<< prev_month", 0, 1, reads, monthAdder(-1)},
		{"next_year", 0, 1, reads, monthAdder(12)},
		{"prev_year", 0, 1, reads, monthAdder(-12)},
		{"leap?", 0, 0, reads, func(_ *machine, d *date, _ call) value { return isLeap(d.t.Year()) }},
		{"cwday", 0, 0, reads, func(_ *machine, d *date, _ call) value { return isoWeekday(d.t) }},
		{"cweek", 0, 0, reads, func(_ *machine, d *date, _ call) value { return isoWeek(d.t) }},
		{"cwyear", 0, 0, reads, func(_ *machine, d *date, _ call) value { return isoYear(d.t) }},
		{"to_s iso8601 xmlschema", 0, 0, reads, func(m *machine, d *date, _ call) value { return m.formatTime(d.t, "%F") }},
		{"rfc3339", 0, 1, reads, func(m *machine, d *date, c call) value { return m.formatTime(d.t, m.isoLayout(c.or(0, 0), "%:z")) }},
		{"inspect", 0, 0, reads, func(m *machine, d *date, _ call) value { return m.str("#<" + d.className() + ": " + m.toS(d) + ">") }},
		{"to_time", 0, 0, reads, func(m *machine, d *date, _ call) value {
			if d.withTime {
				return m.newTime(d.t)
			}
			return m.newTime(time.Date(d.t.Year(), d.t.Month(), d.t.Day(), 0, 0, 0, 0, time.Local))
		}},
	})
	define(l, l.class("DateTime", dateClass), []def[*date]{
		{"to_s iso8601 xmlschema", 0, 1, reads, func(m *machine, d *date, c call) value { return m.call(d, "rfc3339", c) }},
		{"zone", 0, 0, reads, func(m *machine, d *date, _ call) value { return m.formatTime(d.t, "%:z") }},
		{"offset", 0, 0, reads, func(m *machine, d *date, _ call) value {
			return m.newFraction(big.NewRat(int64(offsetOf(d.t)), secondsInDay), false)
		}},
		{"new_offset", 0, 1, reads, func(m *machine, d *date, c call) value { return m.newDate(d.t.In(m.dateZone(c.or(0, 0))), true) }},
	})
	l.functions("Date", dateFunctions(false, "%F"))
	l.functions("DateTime", dateFunctions(true, "%FT%T%z"))
	l.setConstant("Date::MONTHNAMES", nameList(monthName, 12, false))
	l.setConstant("Date::ABBR_MONTHNAMES", nameList(monthName, 12, true))
	l.setConstant("Date::DAYNAMES", nameList(dayName, 7, false))
	l.setConstant("Date::ABBR_DAYNAMES", nameList(dayName, 7, true))
}
