// Package syslog turns syslog messages into JSON objects with the fields that Logstash gives them.
//
// It reads RFC 5424 strictly, and takes anything else for the loose family around RFC 3164, in which
// each part of the header is optional. Whatever is not recognised stays in the message.
package syslog

import (
	"bytes"
	"time"
)

const (
	maxPriority = 191
	// defaultPriority is user.notice, which RFC 3164 has a relay assume.
	defaultPriority = 13
	// maxName is the longest host name, and bounds the search for the header's other words too.
	maxName = 255

	byteOrderMark = "\xEF\xBB\xBF"
)

// Parser reads one message at a time. Its zero value is ready, and once it has grown it allocates
// nothing.
type Parser struct {
	header
	parameters []parameter
	unescaped  []byte
}

// header is a message taken apart. Absent parts are empty.
type header struct {
	priority   int
	versioned  bool // it is RFC 5424
	recognised bool
	cisco      bool // it starts with a counter, or with the colon that is left where that is turned off
	time       time.Time

	// counter is Cisco's count of the messages sent, and sequence its count of those logged.
	counter, sequence []byte
	// chain is the host as it was sent, if that names a source, relays or a card too.
	host, chain []byte

	program, process, id, text []byte
}

// Parse takes a message apart, and refers to it until Reset. A time without a zone is taken to be in
// zone, and one without a year to be recent as of now.
func (p *Parser) Parse(message []byte, now time.Time, zone *time.Location) {
	for len(message) > 0 && (message[len(message)-1] == 0 || message[len(message)-1] == '\n') {
		message = message[:len(message)-1] // Python, for one, ends each with a zero byte
	}
	priority, rest, ok := cutPriority(message)
	start := header{priority: priority, recognised: ok}
	p.header = start
	if ok && p.parseVersioned(skipSpaces(rest), zone) {
		return
	}
	p.Reset()
	p.header = start
	p.parseLoose(rest, now, zone)
	if !p.recognised {
		p.header = header{priority: defaultPriority, text: message}
	}
}

// Reset lets go of the message.
func (p *Parser) Reset() {
	clear(p.parameters)
	p.header = header{}
	p.parameters = p.parameters[:0]
}

func cutPriority(message []byte) (priority int, rest []byte, ok bool) {
	c := cursor{rest: message}
	c.expect('<')
	priority = c.number(1, 3)
	c.expect('>')
	if c.failed || priority > maxPriority {
		return defaultPriority, message, false
	}
	return priority, c.rest, true
}

// parseVersioned reads what follows the priority in RFC 5424.
func (p *Parser) parseVersioned(rest []byte, zone *time.Location) bool {
	rest, p.versioned = bytes.CutPrefix(rest, []byte("1 "))
	if !p.versioned {
		return false
	}
	c := cursor{rest: rest}
	if !c.accept('-') {
		t := c.isoDateTime()
		var exists bool
		p.time, exists = c.offset().place(t, zone)
		c.require(exists)
	}
	c.expect(' ')
	if c.failed {
		return false
	}
	rest = skipSpaces(c.rest)
	for _, field := range [...]*[]byte{&p.host, &p.program, &p.process, &p.id} {
		*field, rest = cutWord(rest)
		if len(*field) == 0 {
			return false
		}
		if string(*field) == "-" {
			*field = nil
		}
	}
	if p.hasLooseTag(rest) {
		return false
	}
	p.text = bytes.TrimPrefix(p.cutStructuredData(rest), []byte(byteOrderMark))
	return true
}

// hasLooseTag reports whether the fields of RFC 5424 were filled from "program: " and the words of a text.
// rest is what follows those fields.
func (p *Parser) hasLooseTag(rest []byte) bool {
	if !bytes.HasSuffix(p.program, []byte(":")) || p.time.IsZero() {
		return false
	}
	hasStructuredData := len(rest) > 0 && (rest[0] == '-' || rest[0] == '[')
	return !hasStructuredData && len(p.process) > 0 && len(p.id) > 0
}

// parseLoose reads
//
//	[1 ][counter: ][host: ][sequence: ][time [zone] [host]] [program[[process]]:] text
func (p *Parser) parseLoose(rest []byte, now time.Time, zone *time.Location) {
	rest = skipSpaces(rest)
	if p.recognised {
		rest = p.cutCiscoStart(rest)
	}
	after, timed := p.cutTime(rest, p.cisco, now, zone)
	if !timed && p.recognised {
		after, timed = p.cutLaterTime(rest, now, zone)
	}
	// IOS ends its header with a colon, and has named any host before that.
	ended := p.cisco && bytes.HasSuffix(rest[:len(rest)-len(after)], []byte(": "))
	rest = after
	if timed {
		p.recognised = true
		rest = p.cutHost(rest, ended)
	}
	if p.cisco && isUptime(rest) {
		p.text = rest
		return
	}
	p.text = p.cutTag(rest)
}

// cutLaterTime takes a time off the text, with what some senders put before it.
func (p *Parser) cutLaterTime(text []byte, now time.Time, zone *time.Location) (rest []byte, timed bool) {
	rest, timed = p.cutPrefixedTime(text, now, zone)
	if len(rest) < len(text) {
		return rest, timed
	}
	rest, timed = p.cutVersionAndTime(text, now, zone)
	if timed {
		return rest, true
	}
	rest, timed = p.cutNodeAndTime(text, now, zone)
	if timed {
		return rest, true
	}
	return p.cutTaskAndTime(text, now, zone)
}

// cutWord splits text at its first space. The word is empty if it is longer than any name.
func cutWord(text []byte) (word, rest []byte) {
	if end := bytes.IndexByte(text[:min(len(text), maxName+1)], ' '); end >= 0 {
		return text[:end], text[end+1:]
	}
	if len(text) > maxName {
		return nil, text
	}
	return text, nil
}

func skipSpaces(text []byte) []byte {
	for len(text) > 0 && text[0] == ' ' {
		text = text[1:]
	}
	return text
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// isNumber reports whether text is a whole number that any store can hold.
func isNumber(text []byte) bool {
	for _, c := range text {
		if !isDigit(c) {
			return false
		}
	}
	return len(text) > 0 && len(text) <= 18
}
