package ruby

import (
	"math/big"
	"strings"
	"time"
)

// clock is a Time, a Date, a DateTime or a LogStash::Timestamp.
type clock interface{ time() time.Time }

// instant is a Time.
type instant struct {
	header
	t time.Time
}

func (*instant) className() string { return "Time" }
func (i *instant) time() time.Time { return i.t }

func (m *machine) newTime(t time.Time) *instant {
	m.charge(objectSize)
	return &instant{t: t}
}

func epochSeconds(t time.Time) float64 { return float64(t.Unix()) + float64(t.Nanosecond())/1e9 }

// addSeconds moves a time by some number of units, of which perSecond make a second.
func (m *machine) addSeconds(t time.Time, units value, perSecond int) time.Time {
	const most = 1 << 50
	if !isNumber(units) {
		m.raise("TypeError", "can't convert %s into an exact number", m.typeName(units))
	}
	seconds, nanoseconds := units, 0
	if !is[int](units) || perSecond != 1 {
		exact := new(big.Rat).Quo(m.toRational(units).Rat, big.NewRat(int64(perSecond), 1))
		whole := roundToInteger(exact, down)
		exact.Sub(exact, new(big.Rat).SetInt(whole))
		seconds, nanoseconds = m.integer(whole), int(roundToInteger(exact.Mul(exact, big.NewRat(1e9, 1)), down).Int64())
	}
	n, ok := seconds.(int)
	if !ok || max(n, -n) > most || max(t.Unix(), -t.Unix()) > most {
		m.raise("RangeError", "out of Time range")
	}
	return time.Unix(t.Unix()+int64(n), int64(t.Nanosecond()+nanoseconds)).In(t.Location())
}

// subtractTime gives the seconds since another time, or the time some seconds earlier.
func (m *machine) subtractTime(t time.Time, v value, wrap func(time.Time) value) value {
	if other, ok := m.timeOf(v); ok {
		seconds, _ := big.NewRat(int64(t.Nanosecond()-other.Nanosecond()), 1e9).Float64()
		if whole := t.Unix() - other.Unix(); max(whole, -whole) > 1e6 {
			return float64(whole) + seconds
		}
		return float64(t.Sub(other)) / 1e9
	}
	if !isNumber(v) {
		m.raise("TypeError", "can't convert %s into an exact number", m.typeName(v))
	}
	return wrap(m.addSeconds(t, m.arithmetic('*', v, -1), 1))
}

func (m *machine) timeOf(v value) (time.Time, bool) {
	if s, ok := v.(*str); ok && s.stamp {
		return m.asTimestamp(s).t, true
	}
	if c, ok := v.(clock); ok {
		return c.time(), true
	}
	return time.Time{}, false
}

// zone takes an offset such as "+02:00" or 7200, or "UTC". nil is the local zone.
func (m *machine) zone(v value) *time.Location {
	switch v := v.(type) {
	case nil:
		return time.Local
	case *str:
		if zone := parseZone(v.s); zone != nil {
			return zone
		}
	case int:
		if max(v, -v) < 24*3600 {
			return time.FixedZone("", v)
		}
	}
	m.raise("ArgumentError", `"+HH:MM", "-HH:MM" or "UTC" expected for utc_offset: %s`, m.toS(v))
	return nil
}

func (m *machine) timeAt(c call) time.Time {
	c, options := c.options()
	m.checkArity(len(c.args), 1, 3)
	t, isTime := m.timeOf(c.args[0])
	if !isTime {
		t = m.addSeconds(time.Unix(0, 0), c.args[0], 1)
	}
	if c.has(1) {
		perSecond := int(1e6)
		switch c.arg(2) {
		case symbol("millisecond"):
			perSecond = 1e3
		case symbol("nsec"), symbol("nanosecond"):
			perSecond = 1e9
		}
		t = m.addSeconds(t, c.args[1], perSecond)
	}
	if zone := options.get(m, "in"); zone != nil {
		return t.In(m.zone(zone))
	}
	return t
}

// civilTime takes a year, a month, a day, an hour, a minute and a second, or some of the first.
func (m *machine) civilTime(c call, zone *time.Location) time.Time {
	part := func(i, fallback int) int {
		switch v := c.arg(i).(type) {
		case nil:
			return fallback
		case *str:
			if month, _ := matchName(v.s, monthName, 12); month >= 0 {
				return month + 1
			}
			return m.position(m.strictInteger(call{args: []value{v, 10}}))
		default:
			return m.position(v)
		}
	}
	parts := timeParts{year: part(0, 0), month: part(1, 1), day: part(2, 1), hour: part(3, 0), minute: part(4, 0), second: part(5, 0)}
	if !parts.inRange() {
		m.raise("ArgumentError", "argument out of range")
	}
	t := parts.in(zone)
	if isNumber(c.arg(5)) {
		t = m.addSeconds(t, m.arithmetic('%', c.args[5], 1), 1)
	}
	return t
}

func (m *machine) formatTime(t time.Time, layout string) value { return m.strftime(t, layout, false) }

// isoLayout has some digits of the second's fraction.
func (m *machine) isoLayout(digits value, zone string) string {
	if n := m.count(digits); n > 0 {
		return "%FT%T.%" + m.formatInteger(n, 10) + "N" + zone
	}
	return "%FT%T" + zone
}

func zoneLayout(t time.Time, utc, other string) string {
	if t.Location() == time.UTC {
		return utc
	}
	return other
}

func timeField(get func(time.Time) int) func(*machine, clock, call) value {
	return func(_ *machine, c clock, _ call) value { return get(c.time()) }
}

func clockOrder() def[clock] {
	return def[clock]{"<=>", 1, 1, reads, func(m *machine, c clock, a call) value {
		other, ok := m.timeOf(a.args[0])
		return orNil(c.time().Compare(other), ok)
	}}
}

// calendarDefs are what Time and Date have in common.
func calendarDefs() []def[clock] {
	defs := []def[clock]{
		clockOrder(),
		{"year", 0, 0, reads, timeField(time.Time.Year)},
		{"month mon", 0, 0, reads, timeField(func(t time.Time) int { return int(t.Month()) })},
		{"day mday", 0, 0, reads, timeField(time.Time.Day)},
		{"hour", 0, 0, reads, timeField(time.Time.Hour)},
		{"min minute", 0, 0, reads, timeField(time.Time.Minute)},
		{"sec second", 0, 0, reads, timeField(time.Time.Second)},
		{"wday", 0, 0, reads, timeField(func(t time.Time) int { return int(t.Weekday()) })},
		{"yday", 0, 0, reads, timeField(time.Time.YearDay)},
		{"subsec sec_fraction", 0, 0, reads, func(m *machine, c clock, _ call) value {
			return m.newFraction(big.NewRat(int64(c.time().Nanosecond()), 1e9), false)
		}},
		{"strftime", 1, 1, reads, func(m *machine, c clock, a call) value { return m.strftime(c.time(), m.text(a.args[0]), is[*date](c)) }},
		{"rfc2822 rfc822", 0, 0, reads, func(m *machine, c clock, _ call) value {
			return m.formatTime(c.time(), "%a, %d %b %Y %T "+zoneLayout(c.time(), "-0000", "%z"))
		}},
		{"httpdate", 0, 0, reads, func(m *machine, c clock, _ call) value { return m.formatTime(c.time().UTC(), "%a, %d %b %Y %T GMT") }},
		{"ctime asctime", 0, 0, reads, func(m *machine, c clock, _ call) value { return m.formatTime(c.time(), "%c") }},
		{"to_date", 0, 0, reads, func(m *machine, c clock, _ call) value { return m.newDate(c.time(), false) }},
		{"to_datetime", 0, 0, reads, func(m *machine, c clock, _ call) value { return m.newDate(c.time(), true) }},
	}
	for day := range time.Weekday(7) {
		defs = append(defs, def[clock]{strings.ToLower(day.String()) + "?", 0, 0, reads, func(_ *machine, c clock, _ call) value {
			return c.time().Weekday() == day
		}})
	}
	return defs
}

// epochDefs are what Time and LogStash::Timestamp have in common.
func epochDefs() []def[clock] {
	return []def[clock]{
		{"to_i tv_sec", 0, 0, reads, timeField(func(t time.Time) int { return int(t.Unix()) })},
		{"usec tv_usec", 0, 0, reads, timeField(func(t time.Time) int { return t.Nanosecond() / 1000 })},
		{"nsec tv_nsec", 0, 0, reads, timeField(time.Time.Nanosecond)},
		{"to_f", 0, 0, reads, func(_ *machine, c clock, _ call) value { return epochSeconds(c.time()) }},
	}
}

func timeRounder(mode rounding) func(*machine, *instant, call) value {
	return func(m *machine, i *instant, c call) value {
		part := m.round(m.send(i, "subsec"), m.count(c.or(0, 0)), mode)
		return m.newTime(m.addSeconds(i.t.Truncate(time.Second), part, 1))
	}
}

func (l *library) addTime() {
	timeClass := l.class("Time", l.object, l.classes["Comparable"])
	define(l, timeClass, append(calendarDefs(), epochDefs()...))
	define(l, timeClass, []def[*instant]{
		{"+", 1, 1, reads, func(m *machine, i *instant, c call) value { return m.newTime(m.addSeconds(i.t, c.args[0], 1)) }},
		{"-", 1, 1, reads, func(m *machine, i *instant, c call) value {
			return m.subtractTime(i.t, c.args[0], func(t time.Time) value { return m.newTime(t) })
		}},
		{"to_time", 0, 0, reads, itself[*instant]},
		{"to_r", 0, 0, reads, func(m *machine, i *instant, _ call) value {
			return m.arithmetic('+', m.send(i, "subsec"), int(i.t.Unix()))
		}},
		{"round", 0, 1, reads, timeRounder(halfUp)},
		{"floor", 0, 1, reads, timeRounder(down)},
		{"ceil", 0, 1, reads, timeRounder(up)},
		{"getutc getgm", 0, 0, reads, func(m *machine, i *instant, _ call) value { return m.newTime(i.t.UTC()) }},
		{"getlocal", 0, 1, reads, func(m *machine, i *instant, c call) value { return m.newTime(i.t.In(m.zone(c.arg(0)))) }},
		{"utc gmtime", 0, 0, shrinks, func(_ *machine, i *instant, _ call) value {
			i.t = i.t.UTC()
			return i
		}},
		{"localtime", 0, 1, shrinks, func(m *machine, i *instant, c call) value {
			i.t = i.t.In(m.zone(c.arg(0)))
			return i
		}},
		{"utc? gmt?", 0, 0, reads, func(_ *machine, i *instant, _ call) value { return i.t.Location() == time.UTC }},
		{"dst? isdst", 0, 0, reads, func(_ *machine, i *instant, _ call) value { return i.t.IsDST() }},
		{"utc_offset gmt_offset gmtoff", 0, 0, reads, func(_ *machine, i *instant, _ call) value { return offsetOf(i.t) }},
		{"zone", 0, 0, reads, func(m *machine, i *instant, _ call) value {
			name, _ := i.t.Zone()
			return orNil(m.str(name), name != "")
		}},
		{"iso8601 xmlschema", 0, 1, reads, func(m *machine, i *instant, c call) value {
			return m.formatTime(i.t, m.isoLayout(c.or(0, 0), zoneLayout(i.t, "Z", "%:z")))
		}},
		{"to_s", 0, 0, reads, func(m *machine, i *instant, _ call) value {
			return m.formatTime(i.t, "%F %T "+zoneLayout(i.t, "UTC", "%z"))
		}},
		{"inspect", 0, 0, reads, func(m *machine, i *instant, _ call) value {
			return m.formatTime(i.t, "%F %T"+i.t.Format(".999999999 ")+zoneLayout(i.t, "UTC", "%z"))
		}},
	})
	l.functions("Time", []def[value]{
		{"now", 0, 1, reads, func(m *machine, _ value, c call) value {
			_, options := c.options()
			return m.newTime(time.Now().Round(0).In(m.zone(options.get(m, "in"))))
		}},
		{"at", 1, 4, reads, func(m *machine, _ value, c call) value { return m.newTime(m.timeAt(c)) }},
		{"new", 0, 7, reads, func(m *machine, self value, c call) value {
			if !c.has(0) {
				return m.send(self, "now")
			}
			return m.newTime(m.civilTime(c, m.zone(c.arg(6))))
		}},
		{"utc gm", 1, 7, reads, func(m *machine, _ value, c call) value {
			return m.newTime(m.addSeconds(m.civilTime(c, time.UTC), c.or(6, 0), 1e6))
		}},
		{"local mktime", 1, 7, reads, func(m *machine, _ value, c call) value {
			return m.newTime(m.addSeconds(m.civilTime(c, time.Local), c.or(6, 0), 1e6))
		}},
		{"parse rfc2822 rfc822 httpdate", 1, 1, reads, func(m *machine, _ value, c call) value {
			return m.timeFrom(m.parseTime(m.text(c.args[0])))
		}},
		{"iso8601 xmlschema", 1, 1, reads, func(m *machine, _ value, c call) value {
			if _, ok := m.strptime(m.text(c.args[0]), "%Y-%m-%dT%H:%M:%S", true); !ok {
				m.raise("ArgumentError", "invalid xmlschema format: %s", m.inspect(c.args[0]))
			}
			return m.timeFrom(m.parseTime(m.text(c.args[0])))
		}},
		{"strptime", 2, 2, reads, func(m *machine, _ value, c call) value {
			return m.timeFrom(m.strptime(m.text(c.args[0]), m.text(c.args[1]), false))
		}},
	})
}

func (m *machine) timeFrom(parts timeParts, ok bool) value {
	if !ok || !parts.complete().inRange() {
		m.raise("ArgumentError", "invalid date or time")
	}
	return m.newTime(parts.complete().in(time.Local))
}

func offsetOf(t time.Time) int {
	_, offset := t.Zone()
	return offset
}
