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

	// counter is Cisco's count of the messages sent, and sequence its count of those logged.
	counter, sequence []byte
	// chain is the host as it was sent, if that names a source or relays too.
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
		t := c.isoDateTime()
		var exists bool
		p.time, exists = c.offset().place(t, zone)
		if !exists || c.failed || len(c.rest) > 0 {
			return false
		}
	}
	p.text = bytes.TrimPrefix(p.cutStructuredData(rest), []byte(byteOrderMark))
	return true
}

// parseLoose reads
//
//	[counter: ][host: ][sequence: ][time [zone] [host]] [program[[process]]:] text
func (p *Parser) parseLoose(rest []byte, now time.Time, zone *time.Location) {
	rest = skipSpaces(rest)
	if p.recognised {
		p.counter, rest = cutCounter(rest)
	}
	after, timed := p.cutTime(rest, p.counter != nil, now, zone)
	if !timed && p.recognised {
		after, timed = p.cutPrefixedTime(rest, now, zone)
	}
	// IOS ends its header with a colon, and has named any host before that.
	ended := p.counter != nil && bytes.HasSuffix(rest[:len(rest)-len(after)], []byte(": "))
	rest = after
	if timed {
		p.recognised = true
		rest = p.cutHost(rest, ended)
	}
	if p.counter != nil && isUptime(rest) {
		p.text = rest
		return
	}
	p.text = p.cutTag(rest)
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
	case timed && (p.counter != nil || len(host) == 0 || yearFirst || startsWithCode(rest)):
	case !timed && p.counter != nil && (startsWithCode(rest) || isUptime(rest)):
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

// startsWithCode reports whether text starts with a message code of Cisco's, such as %SYS-5-RESTART.
func startsWithCode(text []byte) bool {
	if len(text) == 0 || text[0] != '%' {
		return false
	}
	word, _ := cutWord(text)
	return bytes.Count(word, []byte("-")) >= 2
}

// isUptime reports whether text starts with what Cisco sends in place of a time, such as "1w2d: ".
func isUptime(text []byte) bool {
	word, rest := cutWord(text)
	return len(word) > 2 && isDigit(word[0]) && startsWithCode(rest) &&
		bytes.ContainsAny(word[:len(word)-1], "ywdh:") && len(bytes.Trim(word, "0123456789ywdh:")) == 0
}

// cutHost takes the host that follows a time off the text. Local senders and many devices leave it
// out, and go straight on with "program:". If the header has ended, a word is a host only before a
// message code.
func (p *Parser) cutHost(text []byte, ended bool) []byte {
	word, rest := cutWord(text)
	if p.host != nil || len(rest) == 0 {
		return text
	}
	if startsWithCode(rest) {
		word = bytes.TrimSuffix(word, []byte(":"))
	} else if ended {
		return text
	}
	p.host = originOf(word)
	if p.host == nil {
		return text
	}
	if len(p.host) < len(word) {
		p.chain = word
	}
	return bytes.TrimPrefix(rest, []byte(": "))
}

// originOf returns the host that word names, or nil. syslog-ng writes source@host for a message of
// its own machine, and each relay adds /name.
func originOf(word []byte) []byte {
	if isHost(word) {
		return word
	}
	chain := word
	if source, hosts, found := bytes.Cut(word, []byte("@")); found && isHost(source) {
		chain = hosts
	}
	origin, _, _ := bytes.Cut(chain, []byte("/"))
	for more := true; more; {
		var host []byte
		host, chain, more = bytes.Cut(chain, []byte("/"))
		if !isHost(bytes.Trim(host, "#")) { // which anonymised logs put around a number
			return nil
		}
	}
	return origin
}

// cutTag takes "program: " or "program[process]: " off the text. The colon is optional after a
// bracket, and the space before anything but "//", which would make it a URL.
func (p *Parser) cutTag(text []byte) []byte {
	word, _ := cutWord(text)
	end := bytes.IndexAny(word, `[:="{|`)
	if end < 0 && !p.time.IsZero() {
		return p.cutSpacedTag(text)
	}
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
	p.program = word[:end]
	p.process = process
	return rest
}

// cutSpacedTag takes "Some Program[123]: " off the text. Only the number and the colon tell that from
// a sentence, so a name of many words must also end in a capital or a bracket, as titles do.
func (p *Parser) cutSpacedTag(text []byte) []byte {
	const longest, fewWords, mostWords = 64, 3, 7
	end := bytes.IndexAny(text[:min(len(text), longest+1)], `[:="{|,`)
	if end <= 0 || text[end] != '[' || text[0] == ' ' || text[end-1] == ' ' {
		return text
	}
	name := text[:end]
	words := bytes.Count(name, []byte(" ")) + 1
	lastStart := name[bytes.LastIndexByte(name, ' ')+1]
	if words > mostWords || words > fewWords && lastStart >= 'a' && lastStart <= 'z' {
		return text
	}
	word, rest := cutWord(text[end+1:])
	process, closed := bytes.CutSuffix(word, []byte("]:"))
	if !closed || !isNumber(process) {
		return text
	}
	p.program = name
	p.process = process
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
