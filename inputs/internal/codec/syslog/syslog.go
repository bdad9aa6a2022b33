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
	time       time.Time

	sequence, host, program, process, id, text []byte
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
	if ok && p.parseVersioned(rest, zone) {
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
	p.header, p.parameters = header{}, p.parameters[:0]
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
	var stamp []byte
	for _, field := range [...]*[]byte{&stamp, &p.host, &p.program, &p.process, &p.id} {
		*field, rest = cutWord(rest)
		if len(*field) == 0 {
			return false
		}
		if string(*field) == "-" {
			*field = nil
		}
	}
	if stamp != nil {
		c := cursor{rest: stamp}
		p.time = c.isoTime(zone)
		if c.failed || len(c.rest) > 0 {
			return false
		}
	}
	p.text = bytes.TrimPrefix(p.cutStructuredData(rest), []byte(byteOrderMark))
	return true
}

// parseLoose reads
//
//	[sequence: [host: ]] [time [host]] [program[[process]]:] text
func (p *Parser) parseLoose(rest []byte, now time.Time, zone *time.Location) {
	rest = skipSpaces(rest)
	if word, after := cutWord(rest); p.recognised && len(word) > 1 && word[len(word)-1] == ':' && isNumber(word[:len(word)-1]) {
		p.sequence, rest = word[:len(word)-1], skipSpaces(after)
	}
	after, timed := p.cutTime(rest, now, zone)
	if word, next := cutWord(rest); !timed && p.sequence != nil && bytes.HasSuffix(word, []byte(":")) {
		after, timed = p.cutTime(next, now, zone)
		if timed {
			p.host = word[:len(word)-1]
		}
	}
	if timed {
		p.recognised, rest = true, after
		// Local senders and many devices leave the host out, and go straight on with "program:".
		if word, after := cutWord(rest); p.host == nil && isHost(word) && len(after) > 0 {
			p.host, rest = word, bytes.TrimPrefix(after, []byte(": "))
		}
	}
	p.text = p.cutTag(rest)
}

// cutTag takes "program: " or "program[process]: " off the text. The colon is optional after a
// bracket, and the space before anything but "//", which would make it a URL.
func (p *Parser) cutTag(text []byte) []byte {
	word, _ := cutWord(text)
	end := bytes.IndexAny(word, `[:="{|`)
	if end <= 0 {
		return text
	}
	var process []byte
	rest := text[end:]
	if word[end] == '[' {
		length := bytes.IndexByte(word[end:], ']')
		if length < 0 {
			return text
		}
		process, rest = rest[1:length], rest[length+1:]
	}
	rest, colon := bytes.CutPrefix(rest, []byte(":"))
	rest, space := bytes.CutPrefix(rest, []byte(" "))
	spaced := space || len(rest) == 0
	// Without a time before it, a word is too likely to be text unless it is plainly a tag.
	plain := spaced && (colon || isNumber(process))
	tight := colon && !p.time.IsZero() && !bytes.HasPrefix(rest, []byte("//")) && string(word[:end]) != "CEF" && string(word[:end]) != "LEEF"
	if !plain && !tight {
		return text
	}
	p.program, p.process = word[:end], process
	return rest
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

// isHost reports whether word is a name or an address. Only an IPv6 address has colons.
func isHost(word []byte) bool {
	colons, hexadecimal := 0, true
	for _, c := range word {
		switch {
		case isDigit(c), c|0x20-'a' < 6, c == '.':
		case c == ':':
			colons++
		case c|0x20-'a' < 26, c == '-', c == '_':
			hexadecimal = false
		default:
			return false
		}
	}
	return len(word) > 0 && (colons == 0 || colons > 1 && hexadecimal)
}
