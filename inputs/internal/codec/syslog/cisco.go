package syslog

import (
	"bytes"
	"time"
)

// cutCiscoStart takes the first counter off the text, or a lone colon before a header of Cisco's.
func (p *Parser) cutCiscoStart(text []byte) []byte {
	if rest, colon := bytes.CutPrefix(text, []byte(":")); colon {
		const longestHeader = 2 * maxName
		p.cisco = bytes.Contains(text[:min(len(text), longestHeader)], []byte(": %"))
		if p.cisco {
			return skipSpaces(rest)
		}
	}
	p.counter, text = cutCounter(text)
	p.cisco = p.counter != nil
	return text
}

// cutNodeAndTime reads the header of IOS XR: a host if it is set to send one, a card such as
// RP/0/RSP0/CPU0, a colon and the time.
func (p *Parser) cutNodeAndTime(text []byte, now time.Time, zone *time.Location) (rest []byte, timed bool) {
	origin, rest, _ := bytes.Cut(text[:min(len(text), maxName)], []byte(":"))
	if len(rest) == 0 || !bytes.Contains(origin, []byte("/CPU")) {
		return text, false
	}
	host, node := cutWord(origin)
	if len(node) > 0 && (!isHost(host) || bytes.Contains(node, []byte(" "))) {
		return text, false
	}
	rest, timed = p.cutTime(text[len(origin)+1:], true, now, zone)
	if !timed {
		return text, false
	}
	p.cisco = true
	p.chain = origin
	if len(node) > 0 {
		p.host = host
	}
	return bytes.TrimPrefix(rest, []byte(": ")), true
}

// cutTaskAndTime reads the header of a wireless controller, "host: *task: time: ", if a message code follows.
func (p *Parser) cutTaskAndTime(text []byte, now time.Time, zone *time.Location) (rest []byte, timed bool) {
	word, rest := cutWord(text)
	host, colon := bytes.CutSuffix(word, []byte(":"))
	if !colon || !bytes.HasPrefix(rest, []byte("*")) {
		return text, false
	}
	task, _, colon := bytes.Cut(rest[:min(len(rest), maxName)], []byte(": "))
	if !colon {
		return text, false
	}
	rest, timed = p.cutTime(rest[len(task)+len(": "):], true, now, zone)
	if !timed || !startsWithCode(rest) {
		p.time = time.Time{}
		return text, false
	}
	p.host = host
	p.process = task[1:]
	return rest, true
}

// cutCounter takes "123: " off the text.
func cutCounter(text []byte) (digits, rest []byte) {
	word, rest := cutWord(text)
	digits, colon := bytes.CutSuffix(word, []byte(":"))
	if !colon || !isNumber(digits) {
		return nil, text
	}
	return digits, skipSpaces(rest)
}

// cutPrefixedTime reads the host and the second counter that Cisco puts before the time, and then
// the time. Without a time, they are taken only between a counter and a message code.
func (p *Parser) cutPrefixedTime(text []byte, now time.Time, zone *time.Location) (rest []byte, timed bool) {
	var host []byte
	sequence, rest := cutCounter(text)
	if word, after := cutWord(rest); bytes.HasSuffix(word, []byte(":")) && !isUptime(rest) {
		host = word[:len(word)-1] // NX-OS sends the colon even if it has no name to put before it
		if bytes.HasPrefix(host, []byte("%")) {
			host = nil
		} else {
			rest = skipSpaces(after)
		}
	}
	if sequence == nil {
		sequence, rest = cutCounter(rest)
	}
	first, _ := cutWord(rest)
	yearFirst := len(first) == 4 && isNumber(first) // as only NX-OS writes it
	rest, timed = p.cutTime(rest, true, now, zone)
	switch {
	case timed && (p.cisco || len(host) == 0 || yearFirst || startsWithCode(rest)):
	case !timed && p.cisco && (startsWithCode(rest) || isUptime(rest)):
	default:
		// As in "app: 2006-01-02 15:04:05 started", where the time is part of a program's text.
		p.time = time.Time{}
		return text, false
	}
	p.sequence = sequence
	if len(host) > 0 {
		p.host = host
	}
	return rest, timed
}

// startsWithCode reports whether text starts with a message code of Cisco's, such as %SYS-5-RESTART. Its
// severity is a digit, or on small switches a capital.
func startsWithCode(text []byte) bool {
	if len(text) == 0 || text[0] != '%' {
		return false
	}
	word, _ := cutWord(text)
	for i := 1; i < len(word)-1; i++ {
		if word[i-1] == '-' && word[i+1] == '-' && (isDigit(word[i]) || word[i]-'A' < 26) {
			return true
		}
	}
	return false
}

// isUptime reports whether text starts with what Cisco sends in place of a time, such as "1w2d: ".
func isUptime(text []byte) bool {
	word, rest := cutWord(text)
	return len(word) > 2 && isDigit(word[0]) && startsWithCode(rest) &&
		bytes.ContainsAny(word[:len(word)-1], "ywdh:") && len(bytes.Trim(word, "0123456789ywdh:")) == 0
}
