package syslog

import "bytes"

// cutTag takes "program: " or "program[process]: " off the text. The colon is optional after a
// bracket, and the space after a time.
func (p *Parser) cutTag(text []byte) []byte {
	word, after := cutWord(text)
	if len(word) == 0 && p.host != nil && startsWithNumberedTag(after) { // Junos puts two spaces after the host
		text = after
		word, _ = cutWord(text)
	}
	end := bytes.IndexAny(word, `[:="{|`)
	if end < 0 && p.host != nil && !p.time.IsZero() && !isLevel(word) {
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
	if !plain && (!colon || p.time.IsZero() || isOneValue(word[:end], process, rest)) {
		return text
	}
	p.program = word[:end]
	if process != nil {
		p.process = process
	}
	return rest
}

// isOneValue reports whether what lies on both sides of a colon belongs together, as in a URL, a Windows
// path, an address, a time of day or the start of CEF.
func isOneValue(name, process, rest []byte) bool {
	switch {
	case bytes.HasPrefix(rest, []byte("//")), string(name) == "CEF", string(name) == "LEEF":
		return true
	case process != nil || len(rest) == 0:
		return false
	case bytes.HasPrefix(rest, []byte("::")): // the text starts with an address such as ::1
		return false
	}
	isPath := len(name) == 1 && rest[0] == '\\'
	isIPv6 := rest[0] == ':' || len(name) == 4 && isNumber(name)
	isTimeOrPort := isDigit(name[0]) && isDigit(rest[0])
	return isPath || isIPv6 || isTimeOrPort
}

// startsWithTag reports whether the first word of text ends in a colon, or is a message code.
func startsWithTag(text []byte) bool {
	word, _ := cutWord(text)
	return bytes.HasSuffix(word, []byte(":")) || bytes.HasPrefix(word, []byte("%"))
}

// startsWithNumberedTag reports whether text starts with "program[123]: ".
func startsWithNumberedTag(text []byte) bool {
	word, _ := cutWord(text)
	name, rest, _ := bytes.Cut(word, []byte("["))
	process, closed := bytes.CutSuffix(rest, []byte("]:"))
	return len(name) > 0 && closed && isNumber(process)
}

// isLevel reports whether word is a severity, alone or after a facility and a dot. F5 and BusyBox put one
// before the program, and it is no part of that name.
func isLevel(word []byte) bool {
	switch string(word[bytes.LastIndexByte(word, '.')+1:]) {
	case "emerg", "alert", "crit", "err", "error", "warn", "warning", "notice", "info", "debug":
		return true
	}
	return false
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
