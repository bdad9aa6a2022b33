package syslog

import (
	"bytes"
	"time"
)

// maxZoneName bounds a name that an administrator has made up for a device's zone.
const maxZoneName = 32

// sentZone is what a message says of its zone. Its zero value is nothing.
type sentZone struct {
	name      []byte // an abbreviation
	offset    time.Duration
	hasOffset bool
}

// place returns the instant that a wall clock in the zone shows. usual is the configured zone, which
// applies if the message does not settle the offset, or uses one of that zone's own abbreviations.
func (z sentZone) place(t civil, usual *time.Location) (time.Time, bool) {
	if !z.hasOffset {
		return t.in(usual)
	}
	if z.name != nil {
		at, ok := t.in(usual)
		if own, _ := at.Zone(); own == string(z.name) {
			return at, ok
		}
	}
	at, ok := t.in(time.UTC)
	return at.Add(-z.offset), ok
}

// abbreviated returns the zone that a common abbreviation stands for. Those that are in use for
// several zones have no offset.
func abbreviated(name []byte) (zone sentZone, known bool) {
	var hours float64
	switch string(name) {
	case "CST", "IST", "AST", "GST", "SST":
		return sentZone{}, true
	case "UTC", "GMT", "WET":
	case "CET", "MET", "MEZ", "BST", "WEST", "WAT":
		hours = 1
	case "CEST", "MEST", "MESZ", "EET", "SAST", "CAT":
		hours = 2
	case "EEST", "MSK", "EAT", "IDT", "TRT":
		hours = 3
	case "PKT":
		hours = 5
	case "WIB", "ICT":
		hours = 7
	case "HKT", "SGT", "AWST", "WITA", "PHT", "MYT":
		hours = 8
	case "JST", "KST", "WIT":
		hours = 9
	case "ACST":
		hours = 9.5
	case "AEST":
		hours = 10
	case "ACDT":
		hours = 10.5
	case "AEDT":
		hours = 11
	case "NZST":
		hours = 12
	case "NZDT":
		hours = 13
	case "NDT":
		hours = -2.5
	case "ADT", "BRT", "ART":
		hours = -3
	case "NST":
		hours = -3.5
	case "EDT":
		hours = -4
	case "EST", "CDT":
		hours = -5
	case "MDT":
		hours = -6
	case "MST", "PDT":
		hours = -7
	case "PST", "AKDT":
		hours = -8
	case "AKST":
		hours = -9
	case "HST":
		hours = -10
	default:
		return sentZone{}, false
	}
	return sentZone{name: name, offset: time.Duration(hours * float64(time.Hour)), hasOffset: true}, true
}

// offset reads Z, or an offset such as +07:00, +0700 or +7, if one is next.
func (c *cursor) offset() sentZone {
	if c.accept('Z') {
		return sentZone{hasOffset: true}
	}
	west := c.accept('-')
	if !west && !c.accept('+') {
		return sentZone{}
	}
	hours := c.number(1, 2)
	if len(c.rest) > 1 && isDigit(c.rest[1]) {
		c.accept(':')
	}
	minutes := c.number(0, 2)
	c.require(hours < 24 && minutes < 60)
	offset := time.Duration(hours*60+minutes) * time.Minute
	if west {
		offset = -offset
	}
	return sentZone{offset: offset, hasOffset: true}
}

// zone reads what follows a clock: an offset, with or without a space before it, then a zone's name.
// Either may be missing. cisco says that the message's start showed it to be from such a device.
func (c *cursor) zone(cisco bool) sentZone {
	zone := c.offset()
	if trial := *c; !zone.hasOffset && trial.accept(' ') {
		spaced := trial.offset()
		if spaced.hasOffset && !trial.failed && trial.atBoundary() && len(c.rest)-len(trial.rest) >= len(" +07") {
			*c = trial
			zone = spaced
		}
	}
	if named := c.zoneName(cisco); !zone.hasOffset {
		return named
	}
	return zone
}

// zoneName reads a space and a zone's name, if what follows shows that it is not a host's or a program's.
func (c *cursor) zoneName(cisco bool) sentZone {
	trial := *c
	if !trial.accept(' ') {
		return sentZone{}
	}
	if trial.acceptText("UTC") || trial.acceptText("GMT") {
		zone := sentZone{offset: trial.offset().offset, hasOffset: true} // as in GMT+8
		if !trial.failed && trial.atBoundary() {
			*c = trial
			return zone
		}
	}
	trial = cursor{rest: c.rest[1:], failed: c.failed}
	name, _ := cutWord(trial.rest)
	name, _, _ = bytes.Cut(name, []byte(":"))
	if len(name) == 0 || len(name) > maxZoneName || len(name) == len(trial.rest) {
		return sentZone{}
	}
	trial.rest = trial.rest[len(name):]
	zone, known := abbreviated(name)
	var isZone bool
	switch {
	case bytes.HasPrefix(trial.rest, []byte(": %")): // Cisco's message code follows
		isZone = known || cisco || looksAbbreviated(name)
	case known && trial.rest[0] == ':':
		isZone = cisco
	case known:
		next, _ := cutWord(trial.rest[1:])
		isZone = cisco || originOf(next) != nil || bytes.HasPrefix(next, []byte("%"))
	}
	if !isZone {
		return sentZone{}
	}
	*c = trial
	return zone
}

func looksAbbreviated(name []byte) bool {
	for _, c := range name {
		if c < 'A' || c > 'Z' {
			return false
		}
	}
	return len(name) >= 3 && len(name) <= 5
}
