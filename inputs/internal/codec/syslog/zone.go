package syslog

import (
	"bytes"
	"time"

	"github.com/pipeline/pipeline/internal/lang/dates"
)

// maxZoneName bounds a name that an administrator has made up for a device's zone.
const maxZoneName = 32

// sentZone is what a message says of its zone. Its zero value is nothing.
type sentZone struct {
	name      []byte // an abbreviation
	offset    time.Duration
	hasOffset bool
	location  *time.Location // of a name such as Europe/Paris
}

// place returns the instant that a wall clock in the zone shows. usual is the configured zone, which
// applies if the message does not settle the offset, or uses one of that zone's own abbreviations.
func (z sentZone) place(t civil, usual *time.Location) (time.Time, bool) {
	if z.location != nil {
		return t.in(z.location)
	}
	if z.name != nil {
		z.preferOwn(t, usual)
	}
	if !z.hasOffset {
		return t.in(usual)
	}
	at, ok := t.in(time.UTC)
	return at.Add(-z.offset), ok
}

// preferOwn takes the offset that the configured zone has for the abbreviation, if it uses that within an
// hour of t. So the abbreviation tells apart the two times that the end of summer time gives one reading.
func (z *sentZone) preferOwn(t civil, usual *time.Location) {
	at, _ := t.in(usual)
	for _, shift := range [...]time.Duration{0, time.Hour, -time.Hour} {
		if own, seconds := at.Add(shift).Zone(); own == string(z.name) {
			z.offset = time.Duration(seconds) * time.Second
			z.hasOffset = true
			return
		}
	}
}

// located returns the zone of a name such as Europe/Paris, or nil. The area tells it from a chain of hosts.
func located(name []byte) *time.Location {
	slash := bytes.IndexByte(name, '/')
	if slash < 0 {
		return nil
	}
	switch string(name[:slash]) {
	case "Africa", "America", "Asia", "Atlantic", "Australia", "Etc", "Europe", "Indian", "Pacific", "US":
		return dates.Zone(name)
	}
	return nil
}

// abbreviatedInLowerCase is abbreviated, for a word that is known to name a zone. One in mixed case, such as
// West, is a made-up name.
func abbreviatedInLowerCase(name []byte) sentZone {
	var upper [maxZoneName]byte
	for i, c := range name {
		if c-'a' >= 26 {
			return sentZone{}
		}
		upper[i] = c - 'a' + 'A'
	}
	zone, _ := abbreviated(upper[:len(name)])
	return sentZone{offset: zone.offset, hasOffset: zone.hasOffset}
}

// abbreviated returns the zone that a common abbreviation stands for. Those that are in use for
// several zones have no offset.
func abbreviated(name []byte) (zone sentZone, known bool) {
	var hours float64
	switch string(name) {
	case "CST", "IST", "AST", "GST", "SST", "DST":
		return sentZone{name: name}, true
	case "UTC", "GMT", "WET", "Z":
	case "CET", "MET", "MEZ", "BST", "WEST", "WAT":
		hours = 1
	case "CEST", "MEST", "MESZ", "EET", "SAST", "CAT":
		hours = 2
	case "EEST", "MSK", "EAT", "IDT", "TRT":
		hours = 3
	case "PKT":
		hours = 5
	case "NPT":
		hours = 5.75
	case "WIB", "ICT":
		hours = 7
	case "HKT", "SGT", "AWST", "WITA", "PHT", "MYT":
		hours = 8
	case "JST", "KST", "WIT":
		hours = 9
	case "ACST":
		hours = 9.5
	case "AEST", "ChST":
		hours = 10
	case "ACDT":
		hours = 10.5
	case "AEDT":
		hours = 11
	case "NZST":
		hours = 12
	case "NZDT":
		hours = 13
	case "BRST":
		hours = -2
	case "NDT":
		hours = -2.5
	case "ADT", "BRT", "ART", "CLST":
		hours = -3
	case "NST":
		hours = -3.5
	case "EDT", "CLT":
		hours = -4
	case "EST", "CDT":
		hours = -5
	case "MDT":
		hours = -6
	case "MST", "PDT":
		hours = -7
	case "PST", "AKDT":
		hours = -8
	case "AKST", "HDT":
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
	if c.accept('Z') || c.accept('z') {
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
	if !known {
		zone.location = located(name)
	}
	var isZone bool
	switch {
	case zone.location != nil:
		isZone = true
	case bytes.HasPrefix(trial.rest, []byte(": %")): // Cisco's message code follows
		isZone = known || cisco || looksAbbreviated(name)
	case known && trial.rest[0] == ':':
		isZone = cisco
	case trial.rest[0] == ':': // a made-up name before the text of a debug command
		isZone = cisco && name[0]-'A' < 26 && bytes.HasPrefix(trial.rest, []byte(": "))
	case known:
		next, _ := cutWord(trial.rest[1:])
		isZone = cisco || originOf(next) != nil || bytes.HasPrefix(next, []byte("%"))
	}
	if !isZone {
		return sentZone{}
	}
	*c = trial
	if !known && zone.location == nil {
		return abbreviatedInLowerCase(name)
	}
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
