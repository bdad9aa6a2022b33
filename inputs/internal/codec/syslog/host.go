package syslog

import (
	"bytes"
	"net/netip"
	"unicode/utf8"
)

// cutHost takes the host that follows a time off the text. Local senders and many devices leave it
// out, and go straight on with "program:". If the header has ended, a word is a host only before a
// message code.
func (p *Parser) cutHost(text []byte, ended bool) []byte {
	word, rest := cutWord(text)
	if p.host != nil || len(rest) == 0 {
		return text
	}
	switch string(word) {
	case "Message", "Forwarded":
		if host, after := cutForwarder(text); host != nil {
			p.host = host
			return after
		}
	case "last":
		if bytes.HasPrefix(rest, []byte("message repeated ")) {
			return text
		}
	}
	if startsWithCode(rest) {
		word = bytes.TrimSuffix(word, []byte(":"))
	} else if ended {
		return text
	}
	p.host = originOf(word)
	if p.host != nil && len(p.host) < len(word) {
		p.chain = word
	}
	if p.host == nil && isUnusualHost(word) && startsWithTag(rest) {
		p.host = bytes.Trim(word, "[]")
	}
	if p.host == nil {
		return text
	}
	return bytes.TrimPrefix(rest, []byte(": "))
}

// cutForwarder takes the phrase in which AIX names the host off the text.
func cutForwarder(text []byte) (host, rest []byte) {
	rest, found := bytes.CutPrefix(text, []byte("Message forwarded from "))
	if !found {
		rest, found = bytes.CutPrefix(text, []byte("Forwarded from "))
	}
	if !found {
		return nil, text
	}
	word, rest := cutWord(rest)
	host, colon := bytes.CutSuffix(word, []byte(":"))
	if !colon || !isHost(host) {
		return nil, text
	}
	return host, rest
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
	origin, relays, _ := bytes.Cut(chain, []byte("/"))
	if slot, found := bytes.CutPrefix(origin, []byte("slot")); found && isNumber(slot) && len(relays) > 0 {
		origin, _, _ = bytes.Cut(relays, []byte("/")) // F5 names the blade first
	}
	for more := true; more; {
		var host []byte
		host, chain, more = bytes.Cut(chain, []byte("/"))
		if !isHost(bytes.Trim(host, "#")) { // which anonymised logs put around a number
			return nil
		}
	}
	return origin
}

// isUnusualHost reports whether word is a name that machines have although DNS does not allow it, or an
// address in brackets or with an interface.
func isUnusualHost(word []byte) bool {
	if address, _, found := bytes.Cut(word, []byte("%")); found {
		return bytes.Contains(address, []byte("::")) && isHost(address)
	}
	if address, found := bytes.CutPrefix(word, []byte("[")); found {
		_, err := netip.ParseAddr(string(bytes.TrimSuffix(address, []byte("]"))))
		return err == nil
	}
	for i, c := range word {
		if c < utf8.RuneSelf && !isHost(word[i:i+1]) {
			return string(word) == "(none)"
		}
	}
	return len(word) > 0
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
