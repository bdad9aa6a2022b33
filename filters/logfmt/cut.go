package logfmt

import (
	"bytes"
	"strconv"
	"unicode/utf8"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
)

// cut leaves a line's keys and values in s.Values by turns, some of them in s.Text. A key that stands
// alone is true. It reports false unless there is a pair, and at most edit.MaxFields keys.
//
// Logstash's plugin leaves out a key with no value, reads numbers as numbers, and knows only the escaped quote.
func cut(line []byte, asLogstash bool, s *edit.Scratch) (found bool) {
	s.Values = s.Values[:0]
	s.Text = s.Text[:0]
	for len(line) > 0 {
		key := line[:wordLength(line, '=')]
		if len(key) == 0 {
			line = line[1:]
			continue
		}
		if len(s.Values) == 2*edit.MaxFields {
			return false
		}
		value := event.Boolean(true)
		var paired bool
		line, paired = bytes.CutPrefix(line[len(key):], []byte("="))
		word := line[:wordLength(line, ' ')]
		switch {
		case paired && bytes.HasPrefix(line, []byte(`"`)):
			value, line = cutQuoted(line[1:], asLogstash, s)
		case asLogstash && (!paired || len(word) == 0):
			continue
		case asLogstash:
			value = numberOrText(word)
			line = line[len(word):]
		case paired:
			value = event.TextBytes(word)
			line = line[len(word):]
		}
		s.Values = append(s.Values, event.TextBytes(key), value)
		found = found || paired
	}
	return found
}

func numberOrText(word []byte) event.Value {
	number := edit.Integer(word)
	if bytes.ContainsAny(word, ".eE") {
		number = edit.Float(word)
	}
	if !number.Exists() {
		return event.TextBytes(word)
	}
	return number
}

// wordLength returns how many bytes come before a space, a quote or stop.
func wordLength(text []byte, stop byte) int {
	for i, c := range text {
		if c <= ' ' || c == '"' || c == stop {
			return i
		}
	}
	return len(text)
}

// cutQuoted reads a value from after its opening quote. One that is not closed goes to the line's end.
func cutQuoted(line []byte, asLogstash bool, s *edit.Scratch) (value event.Value, rest []byte) {
	const longestEscape = len(`\U0001F600`)
	start := len(s.Text)
	for len(line) > 0 && line[0] != '"' {
		if line[0] == '\\' && (!asLogstash || bytes.HasPrefix(line, []byte(`\"`))) {
			escape := string(line[:min(len(line), longestEscape)])
			if r, multibyte, tail, err := strconv.UnquoteChar(escape, '"'); err == nil {
				if multibyte {
					s.Text = utf8.AppendRune(s.Text, r)
				} else {
					s.Text = append(s.Text, byte(r))
				}
				line = line[len(escape)-len(tail):]
				continue
			}
		}
		s.Text = append(s.Text, line[0])
		line = line[1:]
	}
	return event.TextBytes(s.Text[start:]), line[min(1, len(line)):]
}
