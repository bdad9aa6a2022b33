package ruby

import (
	"encoding/base64"
	"strings"
)

func (m *machine) encodeBase64(text string, wrapped bool) string {
	const bytesInLine = 45
	m.charge(2 * len(text))
	if !wrapped {
		return base64.StdEncoding.EncodeToString(bytesOf(text))
	}
	b := m.builder()
	for start := 0; start < len(text); start += bytesInLine {
		b.add(base64.StdEncoding.EncodeToString(bytesOf(text[start:min(start+bytesInLine, len(text))])), "\n")
	}
	return b.String()
}

// decodeBase64 skips what is not base64, unless it is strict.
func (m *machine) decodeBase64(text string, strict bool) *str {
	m.charge(len(text))
	m.scanRunes(len(text))
	if strict {
		data, err := base64.StdEncoding.Strict().DecodeString(text)
		if err != nil || strings.ContainsAny(text, "\r\n") {
			m.raise("ArgumentError", "invalid base64")
		}
		return m.binary(data)
	}
	digits := make([]byte, 0, len(text))
	for i := 0; i < len(text) && (text[i] != '=' || len(digits)%4 < 2); i++ {
		if c := text[i]; digitValue(c) < 36 || c == '+' || c == '/' {
			digits = append(digits, c)
		}
	}
	data, _ := base64.RawStdEncoding.AppendDecode(nil, digits) // the error is for a last digit that makes no byte
	return m.binary(data)
}

func (l *library) addBase64() {
	l.functions("Base64", []def[value]{
		{"encode64", 1, 1, reads, func(m *machine, _ value, c call) value { return m.str(m.encodeBase64(m.text(c.args[0]), true)) }},
		{"strict_encode64", 1, 1, reads, func(m *machine, _ value, c call) value { return m.str(m.encodeBase64(m.text(c.args[0]), false)) }},
		{"decode64", 1, 1, reads, func(m *machine, _ value, c call) value { return m.decodeBase64(m.text(c.args[0]), false) }},
		{"strict_decode64", 1, 1, reads, func(m *machine, _ value, c call) value { return m.decodeBase64(m.text(c.args[0]), true) }},
		{"urlsafe_encode64", 1, 2, reads, func(m *machine, _ value, c call) value {
			encoding := base64.URLEncoding
			if _, options := c.options(); options.get(m, "padding") == false {
				encoding = base64.RawURLEncoding
			}
			m.charge(len(m.text(c.args[0])))
			return m.str(encoding.EncodeToString(bytesOf(m.text(c.args[0]))))
		}},
		{"urlsafe_decode64", 1, 1, reads, func(m *machine, _ value, c call) value {
			text := m.text(c.args[0])
			m.charge(2 * len(text))
			if !strings.HasSuffix(text, "=") {
				text += "==="[:-len(text)&3]
			}
			return m.decodeBase64(strings.ReplaceAll(strings.ReplaceAll(text, "-", "+"), "_", "/"), true)
		}},
	})
}
