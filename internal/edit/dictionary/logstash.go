package dictionary

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
)

// readLogstashCSV takes the first two columns of each row as they are. An empty or absent value is null.
func readLogstashCSV(d *Dictionary, text []byte) error {
	dialect := edit.Dialect{Separator: []byte(","), Quote: []byte(`"`), MaxColumns: edit.MaxFields, Exact: true}
	s := new(edit.Scratch)
	for number, row := range rows(text) {
		if !dialect.Cut(row, s) {
			return quoteError(number)
		}
		if len(s.Values) == 0 || s.Values[0].Kind() == event.Null {
			continue
		}
		s.Values = append(s.Values, event.Nil())
		if err := d.add(s.Values[0].Bytes(), s.Values[1]); err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	return nil
}

// isPlainScalar reports whether a node has no quotes and no tag, so that its spelling decides its type.
func isPlainScalar(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Style == 0 }

// isLogstashText reports whether Logstash takes a key for text. It looks only text up, so a key such as
// 200, without quotes, never matches.
func isLogstashText(key *yaml.Node, dialect Dialect) bool {
	if !isPlainScalar(key) {
		return true
	}
	tag, _ := logstashScalar(key.Value, dialect)
	return tag == "!!str"
}

// yamlNumbers match the numbers of YAML 1.1, and the only ones that the streaming loader knows.
type yamlNumbers struct{ integer, float, sexagesimal, streaming *regexp.Regexp }

var numberForms = sync.OnceValue(func() yamlNumbers {
	return yamlNumbers{
		integer:     regexp.MustCompile(`^[-+]?(0b[01_,]+|0x[0-9a-fA-F_,]+|0[0-7_,]*|[1-9]([,_]?\d)*)$`),
		float:       regexp.MustCompile(`^[-+]?(\d[\d_,]*\.\d*|\.\d+)([eE][-+]\d+)?$`),
		sexagesimal: regexp.MustCompile(`^[-+]?\d[\d_]*(:[0-5]?\d){1,2}$`),
		streaming:   regexp.MustCompile(`^-?\d+(\.\d+)?$`),
	}
})

// logstashScalar returns the type that Logstash gives a plain scalar, and a spelling that has the same
// value to the YAML library.
func logstashScalar(text string, dialect Dialect) (tag, spelling string) {
	word := text
	if dialect == Logstash && len(text) <= len("false") {
		word = strings.ToLower(text)
	}
	switch {
	case word == "" || word == "~" || word == "null":
		return "!!null", "null"
	case word == "true" || dialect == Logstash && (word == "yes" || word == "on"):
		return "!!bool", "true"
	case word == "false" || dialect == Logstash && (word == "no" || word == "off"):
		return "!!bool", "false"
	case strings.IndexAny(text, "+-.0123456789") != 0 || strings.Count(text, ".") > 1:
		return "!!str", text
	}
	return logstashNumber(text, dialect)
}

func logstashNumber(text string, dialect Dialect) (tag, spelling string) {
	forms := numberForms()
	digits := strings.ReplaceAll(strings.ReplaceAll(text, ",", ""), "_", "")
	base := 0
	if dialect == LogstashStreaming {
		base = 10
	}
	switch {
	case dialect == LogstashStreaming && !forms.streaming.MatchString(text):
	case forms.float.MatchString(text):
		if f, err := strconv.ParseFloat(digits, 64); err == nil {
			return "!!float", event.Float(f).String()
		}
	case dialect == LogstashStreaming || forms.integer.MatchString(text):
		if n, err := strconv.ParseInt(digits, base, 64); err == nil {
			return "!!int", strconv.FormatInt(n, 10)
		}
	case forms.sexagesimal.MatchString(text):
		seconds, unit := 0, 3600
		for part := range strings.SplitSeq(digits, ":") {
			n, _ := strconv.Atoi(part) // the form has only digits
			seconds += n * unit
			unit /= 60
		}
		return "!!int", strconv.Itoa(seconds)
	}
	return "!!str", text
}
