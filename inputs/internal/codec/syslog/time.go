package syslog

import (
	"bytes"
	"time"
)

// lead is how far ahead of now a date without a year may lie before it is taken for last year's.
const lead = 31 * 24 * time.Hour

// cursor reads tokens from the front of rest. Once one is missing, what it returns means nothing.
type cursor struct {
	rest   []byte
	failed bool
}

func (c *cursor) accept(token byte) bool {
	found := len(c.rest) > 0 && c.rest[0] == token
	if found {
		c.rest = c.rest[1:]
	}
	return found
}

func (c *cursor) acceptText(text string) (found bool) {
	c.rest, found = bytes.CutPrefix(c.rest, []byte(text))
	return found
}

func (c *cursor) expect(token byte) { c.require(c.accept(token)) }

func (c *cursor) require(ok bool) { c.failed = c.failed || !ok }

func (c *cursor) number(fewest, most int) (n int) {
	digits := 0
	for ; digits < most && digits < len(c.rest) && isDigit(c.rest[digits]); digits++ {
		n = n*10 + int(c.rest[digits]-'0')
	}
	c.require(digits >= fewest)
	c.rest = c.rest[digits:]
	return n
}

// civil is a time as a calendar and a clock show it.
type civil struct{ year, month, day, hour, minute, second, nanosecond int }

// in reports false for a day that the month does not have.
func (t civil) in(zone *time.Location) (time.Time, bool) {
	at := time.Date(t.year, time.Month(t.month), t.day, t.hour, t.minute, t.second, t.nanosecond, zone)
	exists := t.day <= 28 || time.Date(t.year, time.Month(t.month), t.day, 0, 0, 0, 0, time.UTC).Day() == t.day
	return at, exists && t.day >= 1 && t.month >= 1 && t.month <= 12 && t.year >= 1000 && t.year < 9999
}

// recent gives the time the latest year that does not put it well ahead of now.
func (t civil) recent(now time.Time, zone sentZone, usual *time.Location) (time.Time, bool) {
	const leapCycle = 8 // the longest wait for a 29 February
	latest := now.Add(lead)
	for back, year := 0, latest.Year(); back <= leapCycle; back++ {
		t.year = year - back
		if at, ok := zone.place(t, usual); ok && !at.After(latest) {
			return at, true
		}
	}
	return time.Time{}, false
}

// clock reads 15:04:05, with any fraction of a second.
func (c *cursor) clock(t *civil) {
	t.hour = c.number(1, 2)
	c.expect(':')
	t.minute = c.number(2, 2)
	c.expect(':')
	t.second = c.number(2, 2)
	c.require(t.hour < 24 && t.minute < 60 && t.second <= 60)
	switch {
	case c.accept('.') || c.accept(','):
		t.nanosecond = c.fraction()
		if len(c.rest) > 1 && c.rest[0] == '.' && isDigit(c.rest[1]) { // Huawei numbers the messages of one millisecond
			c.accept('.')
			c.fraction()
		}
	case len(c.rest) > 4 && c.rest[0] == ':' && c.rest[4] == ' ' && isNumber(c.rest[1:4]): // H3C's milliseconds
		c.accept(':')
		t.nanosecond = c.fraction()
	}
}

// fraction reads the digits after a decimal mark, as billionths.
func (c *cursor) fraction() int {
	before := len(c.rest)
	n := c.number(1, 9)
	for range 9 - (before - len(c.rest)) {
		n *= 10
	}
	for len(c.rest) > 0 && isDigit(c.rest[0]) {
		c.rest = c.rest[1:]
	}
	return n
}

// halfOfDay reads AM or PM after a clock, if a host follows.
func (c *cursor) halfOfDay(t *civil) {
	word := c.rest[:min(len(" PM "), len(c.rest))]
	afternoon := string(word) == " PM "
	if !afternoon && string(word) != " AM " || t.hour < 1 || t.hour > 12 {
		return
	}
	if next, _ := cutWord(c.rest[len(word):]); originOf(next) == nil {
		return
	}
	c.rest = c.rest[len(" PM"):]
	t.hour %= 12
	if afternoon {
		t.hour += 12
	}
}

// isoDateTime reads 2006-01-02T15:04:05. A space may stand for the T.
func (c *cursor) isoDateTime() (t civil) {
	t.year = c.number(4, 4)
	c.expect('-')
	t.month = c.number(2, 2)
	c.expect('-')
	t.day = c.number(2, 2)
	c.require(c.accept('T') || c.accept(' ') || c.accept('t'))
	c.clock(&t)
	return t
}

// numericDateTime reads the other dates that start with the year: 2006/01/02 15:04:05, Huawei's
// 2006-1-2 15:04:05 and Sophos's 2006:01:02-15:04:05.
func (c *cursor) numericDateTime() (t civil) {
	t.year = c.number(4, 4)
	c.require(c.accept('-') || c.accept('/') || c.accept(':'))
	t.month = c.number(1, 2)
	c.require(c.accept('-') || c.accept('/') || c.accept(':'))
	t.day = c.number(1, 2)
	c.require(c.accept(' ') || c.accept('-'))
	c.clock(&t)
	return t
}

// bsdDateTime reads Jan _2 15:04:05, which devices give a year before the month or before the clock, and
// some a weekday first.
func (c *cursor) bsdDateTime() (t civil) {
	c.acceptWeekday()
	if len(c.rest) > 0 && isDigit(c.rest[0]) {
		t.year = c.number(4, 4)
		c.require(isPlausibleYear(t.year))
		c.expect(' ')
	}
	t.month = c.month()
	c.expect(' ')
	c.accept(' ')
	t.day = c.number(1, 2)
	if t.year == 0 {
		t.year = c.year()
	}
	c.expect(' ')
	c.clock(&t)
	return t
}

func (c *cursor) acceptWeekday() {
	if len(c.rest) < 4 {
		return
	}
	switch string(c.rest[:4]) {
	case "Mon ", "Tue ", "Wed ", "Thu ", "Fri ", "Sat ", "Sun ":
		c.rest = c.rest[4:]
	}
}

func isPlausibleYear(year int) bool { return year >= 1970 && year <= 2099 }

func (c *cursor) month() int {
	const names = "janfebmaraprmayjunjulaugsepoctnovdec"
	for i := 0; i < len(names) && len(c.rest) >= 3; i += 3 {
		if c.rest[0]|0x20 == names[i] && c.rest[1]|0x20 == names[i+1] && c.rest[2]|0x20 == names[i+2] {
			c.rest = c.rest[3:]
			return i/3 + 1
		}
	}
	c.failed = true
	return 0
}

// year reads a space and a plausible year, or returns 0 having read nothing.
func (c *cursor) year() int {
	trial := *c
	trial.expect(' ')
	year := trial.number(4, 4)
	if trial.failed || !isPlausibleYear(year) || !trial.atBoundary() {
		return 0
	}
	*c = trial
	return year
}

// atBoundary reports whether a word ends here. A colon alone does not show that: 2001:db8::1 is no year.
func (c *cursor) atBoundary() bool {
	rest := bytes.TrimPrefix(c.rest, []byte(":"))
	return len(rest) == 0 || rest[0] == ' ' || rest[0] == '%'
}

// cutTime takes a time of either style off the text. prefixed says that a counter or a host came before it.
func (p *Parser) cutTime(text []byte, prefixed bool, now time.Time, usual *time.Location) (rest []byte, ok bool) {
	c := cursor{rest: text}
	marked := c.accept('*') || c.accept('.') // Cisco's marks for a clock that is not in sync
	var t civil
	if len(c.rest) > 4 && c.rest[4] == '-' {
		t = c.isoDateTime()
	} else {
		t = c.bsdDateTime()
	}
	// Programs start their own text with such a time too, so it counts only before a host and a program.
	doubtful := c.failed && len(text) > 0 && isDigit(text[0])
	if doubtful {
		c = cursor{rest: text}
		t = c.numericDateTime()
	}
	if c.failed {
		return text, false
	}
	c.halfOfDay(&t)
	zone := c.zone(prefixed || marked)
	if t.year == 0 {
		t.year = c.year()
	}
	var at time.Time
	if t.year == 0 {
		at, ok = t.recent(now, zone, usual)
	} else {
		at, ok = zone.place(t, usual)
	}
	if !ok || c.failed || !c.atBoundary() {
		return text, false
	}
	c.accept(':')
	rest = skipSpaces(c.rest)
	if doubtful && !startsWithHostAndTag(rest) {
		return text, false
	}
	p.time = at
	return rest, true
}

func startsWithHostAndTag(text []byte) bool {
	host, rest := cutWord(text)
	return isHost(host) && (startsWithNumberedTag(rest) || bytes.HasPrefix(rest, []byte("%%")) || startsWithCode(rest))
}

// cutVersionAndTime reads the start of a message that has the version of RFC 5424 without its other fields.
// Meraki sends Unix time there.
func (p *Parser) cutVersionAndTime(text []byte, now time.Time, zone *time.Location) (rest []byte, timed bool) {
	c := cursor{rest: text}
	if !c.acceptText("1 ") {
		return text, false
	}
	rest, timed = p.cutTime(c.rest, false, now, zone)
	if timed {
		return rest, true
	}
	seconds := c.number(10, 10)
	c.expect('.')
	nanoseconds := c.fraction()
	c.expect(' ')
	if c.failed {
		return text, false
	}
	p.time = time.Unix(int64(seconds), int64(nanoseconds))
	return c.rest, true
}
