package syslog

import (
	"strconv"

	"github.com/pipeline/pipeline/core/event"
)

// FailureTag is Logstash's tag for a message with neither a priority nor a time.
const FailureTag = "_grokparsefailure_sysloginput"

// Overhead is about the most that the fields' names and labels add to a message.
const Overhead = 384

// The labels are Logstash's.
var (
	facilities = [...]string{
		"kernel", "user-level", "mail", "system", "security/authorization", "syslogd", "line printer", "network news",
		"UUCP", "clock", "security/authorization", "FTP", "NTP", "log audit", "log alert", "clock",
		"local0", "local1", "local2", "local3", "local4", "local5", "local6", "local7",
	}
	severities = [...]string{"Emergency", "Alert", "Critical", "Error", "Warning", "Notice", "Informational", "Debug"}
)

// Recognised reports whether the message had a priority or a time.
func (p *Parser) Recognised() bool { return p.recognised }

// AppendFields appends the members of the message's object, without its braces. Call it once.
func (p *Parser) AppendFields(dst []byte) []byte {
	if !p.time.IsZero() {
		var stamp [40]byte
		dst = append(append(append(dst, `"@timestamp":"`...), event.Timestamp(stamp[:0], p.time).Bytes()...), `",`...)
	}
	dst = event.TextBytes(p.text).AppendJSON(append(dst, `"message":`...))
	if len(p.host) > 0 {
		dst = append(appendText(dst, `,"host":{"hostname":`, p.host), '}')
	}
	numbered := isNumber(p.process)
	switch {
	case len(p.program) > 0 && numbered:
		dst = append(appendNumber(appendText(dst, `,"process":{"name":`, p.program), `,"pid":`, p.process), '}')
	case len(p.program) > 0:
		dst = append(appendText(dst, `,"process":{"name":`, p.program), '}')
	case numbered:
		dst = append(appendNumber(dst, `,"process":{"pid":`, p.process), '}')
	}
	if p.counter != nil {
		dst = append(appendNumber(dst, `,"event":{"sequence":`, p.counter), '}')
	}
	dst = strconv.AppendInt(append(dst, `,"log":{"syslog":{"priority":`...), int64(p.priority), 10)
	dst = appendLabelled(dst, `,"facility":{"code":`, p.priority/8, facilities[:])
	dst = appendLabelled(dst, `,"severity":{"code":`, p.priority%8, severities[:])
	if p.versioned {
		dst = append(dst, `,"version":"1"`...)
	}
	if p.sequence != nil {
		dst = appendNumber(dst, `,"sequence":`, p.sequence)
	}
	dst = appendText(dst, `,"hostname":`, p.chain)
	if !numbered {
		dst = appendText(dst, `,"procid":`, p.process)
	}
	dst = appendText(dst, `,"msgid":`, p.id)
	if len(p.parameters) > 0 {
		dst = p.appendStructuredData(append(dst, `,"structured_data":`...))
	}
	return append(dst, "}}"...)
}

// appendText appends nothing, not even the key, for empty text.
func appendText(dst []byte, key string, text []byte) []byte {
	if len(text) == 0 {
		return dst
	}
	return event.TextBytes(text).AppendJSON(append(dst, key...))
}

func appendNumber(dst []byte, key string, digits []byte) []byte {
	for len(digits) > 1 && digits[0] == '0' {
		digits = digits[1:]
	}
	return append(append(dst, key...), digits...)
}

func appendLabelled(dst []byte, key string, code int, labels []string) []byte {
	dst = strconv.AppendInt(append(dst, key...), int64(code), 10)
	return append(append(append(dst, `,"name":"`...), labels[code]...), `"}`...)
}
