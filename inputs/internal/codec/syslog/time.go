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
func (t civil) recent(now time.Time, zone *time.Location) (time.Time, bool) {
	const leapCycle = 8 // the longest wait for a 29 February
	latest := now.Add(lead)
	for back, year := 0, latest.Year(); back <= leapCycle; back++ {
		t.year = year - back
		if at, ok := t.in(zone); ok && !at.After(latest) {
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
	if c.accept('.') || c.accept(',') {
		before := len(c.rest)
		t.nanosecond = c.number(1, 9)
		for range 9 - (before - len(c.rest)) {
			t.nanosecond *= 10
		}
	}
}

// isoTime reads 2006-01-02T15:04:05+07:00. A space may stand for the T, and the zone may be missing.
func (c *cursor) isoTime(zone *time.Location) time.Time {
	var t civil
	t.year = c.number(4, 4)
	c.expect('-')
	t.month = c.number(2, 2)
	c.expect('-')
	t.day = c.number(2, 2)
	c.require(c.accept('T') || c.accept(' '))
	c.clock(&t)
	var offset time.Duration
	if west := c.accept('-'); west || c.accept('+') {
		hours := c.number(2, 2)
		c.accept(':')
		minutes := c.number(0, 2)
		c.require(hours < 24 && minutes < 60)
		zone, offset = time.UTC, time.Duration(hours*60+minutes)*time.Minute
		if west {
			offset = -offset
		}
	} else if c.accept('Z') {
		zone = time.UTC
	}
	at, ok := t.in(zone)
	c.require(ok)
	return at.Add(-offset)
}

// bsdTime reads Jan _2 15:04:05, which devices give a year before or after the clock, and a zone.
func (c *cursor) bsdTime(now time.Time, zone *time.Location) time.Time {
	t := civil{month: c.month()}
	c.expect(' ')
	c.accept(' ')
	t.day = c.number(1, 2)
	t.year = c.year()
	c.expect(' ')
	c.clock(&t)
	if c.failed {
		return time.Time{}
	}
	zone = c.zone(zone)
	if t.year == 0 {
		t.year = c.year()
	}
	var at time.Time
	var ok bool
	if t.year == 0 {
		at, ok = t.recent(now, zone)
	} else {
		at, ok = t.in(zone)
	}
	c.require(ok)
	return at
}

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
	if trial.failed || year < 1970 || year > 2099 || !trial.atBoundary() {
		return 0
	}
	*c = trial
	return year
}

// zone reads a space and a zone's abbreviation. Only those of UTC say which zone is meant, and the
// others can be told from a host's name only by Cisco's colon and percent sign after them.
func (c *cursor) zone(usual *time.Location) *time.Location {
	trial := *c
	trial.expect(' ')
	length := 0
	for length < min(len(trial.rest), 5) && trial.rest[length]-'A' < 26 {
		length++
	}
	name := trial.rest[:length]
	trial.rest = trial.rest[length:]
	switch {
	case trial.failed || length < 3:
	case (string(name) == "UTC" || string(name) == "GMT") && trial.atBoundary():
		*c = trial
		return time.UTC
	case bytes.HasPrefix(trial.rest, []byte(": %")):
		*c = trial
	}
	return usual
}

// atBoundary reports whether a word ends here. A colon alone does not show that: 2001:db8::1 is no year.
func (c *cursor) atBoundary() bool {
	rest := bytes.TrimPrefix(c.rest, []byte(":"))
	return len(rest) == 0 || rest[0] == ' ' || rest[0] == '%'
}

// cutTime takes a time of either style off the text.
func (p *Parser) cutTime(text []byte, now time.Time, zone *time.Location) (rest []byte, ok bool) {
	c := cursor{rest: text}
	_ = c.accept('*') || c.accept('.') // Cisco's marks for a clock that is not in sync
	var at time.Time
	if len(c.rest) > 0 && isDigit(c.rest[0]) {
		at = c.isoTime(zone)
	} else {
		at = c.bsdTime(now, zone)
	}
	if c.failed || !c.atBoundary() {
		return text, false
	}
	c.accept(':')
	p.time = at
	return skipSpaces(c.rest), true
}
