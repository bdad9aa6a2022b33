package ruby

import (
	"fmt"
	"math"
	"math/big"
	"strings"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/lang/field"
)

// jsonStyle says how JSON is read or written.
type jsonStyle struct {
	pretty    bool
	symbolize bool
	// logstash is for LogStash::Json, which has BigDecimals for numbers with a fraction.
	logstash bool
}

func (m *machine) parseJSON(text string, style jsonStyle) value {
	m.charge(len(text))
	m.scan(4 * len(text))
	parsed := event.ParseJSON(bytesOf(text))
	if !parsed.Exists() && !style.logstash {
		m.charge(len(text))
		m.scanRunes(len(text))
		parsed = event.ParseJSON(strictJSON(text))
	}
	switch {
	case parsed.Exists():
	case style.logstash:
		m.raise("LogStash::Json::ParserError", "unexpected token at '%.200s'", text)
	default:
		m.raise("JSON::ParserError", "unexpected token at '%.200s'", text)
	}
	if !style.symbolize && !style.logstash {
		return m.fromEvent(parsed, 0)
	}
	return m.fromJSON(parsed, style)
}

// strictJSON takes out what Ruby accepts beyond the standard: comments, and the backslash of an unknown escape.
func strictJSON(text string) []byte {
	strict := make([]byte, 0, len(text))
	inString := false
	for i := 0; i < len(text); i++ {
		c := text[i]
		switch {
		case c == '"':
			inString = !inString
		case c == '\\' && inString && i+1 < len(text):
			i++
			c = text[i]
			if strings.IndexByte(`"\/bfnrtu`, c) >= 0 {
				strict = append(strict, '\\')
			}
		case c == '/' && !inString:
			length := commentLength(text[i:])
			if length == 0 {
				return nil
			}
			i += length - 1
			c = ' '
		}
		strict = append(strict, c)
	}
	return strict
}

// commentLength returns 0 unless text begins with a whole comment.
func commentLength(text string) int {
	end := "\n"
	if strings.HasPrefix(text, "/*") {
		end = "*/"
	} else if !strings.HasPrefix(text, "//") {
		return 0
	}
	at := strings.Index(text[2:], end)
	if at < 0 {
		return 0
	}
	return 2 + at + len(end)
}

func (m *machine) fromJSON(v event.Value, style jsonStyle) value {
	m.enter()
	defer m.leave()
	m.scan(len(v.Bytes()))
	switch {
	case v.Kind() == event.Array:
		list := m.array()
		for element := range v.Elements() {
			list.push(m, m.fromJSON(element, style))
		}
		return list
	case v.Kind() == event.Object:
		h := m.newHash()
		for name, member := range v.Members() {
			h.set(m, m.key(string(name), style.symbolize), m.fromJSON(member, style))
		}
		return h
	case v.Kind() == event.Number && style.logstash && field.IsFloat(v):
		return m.toDecimal(&str{s: v.String()}, false)
	}
	return m.fromEvent(v, 0)
}

func (m *machine) key(name string, symbolize bool) value {
	if symbolize {
		return m.symbol(name)
	}
	return m.str(name)
}

// jsonWriter is to_json at work.
type jsonWriter struct {
	*builder
	jsonStyle
	level int
}

func (m *machine) toJSON(v value, style jsonStyle) *str {
	w := jsonWriter{builder: m.builder(), jsonStyle: style}
	w.value(v)
	return w.str()
}

func (w *jsonWriter) value(v value) {
	m := w.m
	m.enter()
	defer m.leave()
	switch v := v.(type) {
	case nil:
		w.add("null")
	case bool, int, *big.Int:
		w.add(m.toS(v))
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			m.raise("JSON::GeneratorError", "%s not allowed in JSON", formatFloat(v))
		}
		w.add(formatFloat(v))
	case *array:
		w.array(v)
	case *hash:
		w.object(v)
	default:
		if own := m.findMethod(v, "to_json"); own != nil && own.owner != m.lib.object && !is[*str](v) {
			w.add(m.text(m.send(v, "to_json")))
		} else if f, ok := v.(*fraction); ok && f.decimal && w.logstash {
			w.add(m.plainDecimal(f))
		} else {
			w.quoted(m.toS(v))
		}
	}
}

func (w *jsonWriter) newLine() {
	if w.pretty {
		w.add("\n")
		w.repeat("  ", w.level)
	}
}

func (w *jsonWriter) array(a *array) {
	w.add("[")
	w.level++
	for i := 0; i < len(a.items); i++ {
		w.add(separator(i, "", ","))
		w.newLine()
		w.value(a.items[i])
	}
	w.level--
	if w.pretty && len(a.items) == 0 {
		w.add("\n")
	}
	w.newLine()
	w.add("]")
}

func (w *jsonWriter) object(h *hash) {
	w.add("{")
	w.level++
	i := 0
	for key, v := range h.pairs(w.m) {
		w.add(separator(i, "", ","))
		w.newLine()
		w.quoted(w.m.toS(key))
		w.add(":")
		if w.pretty {
			w.add(" ")
		}
		w.value(v)
		i++
	}
	w.level--
	w.newLine()
	w.add("}")
}

func (w *jsonWriter) quoted(text string) {
	const escaped, letters = "\"\\\b\f\n\r\t", `"\bfnrt`
	w.m.scan(4 * len(text))
	w.add(`"`)
	start := 0
	for i := range len(text) {
		c := text[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		w.m.step(1)
		w.add(text[start:i])
		start = i + 1
		if letter := strings.IndexByte(escaped, c); letter >= 0 {
			w.add(`\`, letters[letter:letter+1])
		} else {
			w.add(fmt.Sprintf(`\u%04x`, c))
		}
	}
	w.add(text[start:], `"`)
}

// jsonLoader returns a load, for which nothing is nil.
func jsonLoader(style jsonStyle) func(*machine, value, call) value {
	return func(m *machine, _ value, c call) value {
		if c.args[0] == nil || strings.TrimLeft(m.contents(c.args[0]), spaces) == "" {
			return nil
		}
		return m.parseJSON(m.contents(c.args[0]), style)
	}
}

func jsonGenerator(style jsonStyle) func(*machine, value, call) value {
	return func(m *machine, _ value, c call) value { return m.toJSON(c.args[0], style) }
}

func (l *library) addJSON() {
	define(l, l.object, []def[value]{
		{"to_json", 0, many, reads, func(m *machine, v value, _ call) value {
			if is[*instance](v) {
				v = m.send(v, "to_s")
			}
			return m.toJSON(v, jsonStyle{})
		}},
	})
	l.functions("JSON", []def[value]{
		{"parse", 1, 2, reads, func(m *machine, _ value, c call) value {
			_, options := c.options()
			return m.parseJSON(m.text(c.args[0]), jsonStyle{symbolize: truthy(options.get(m, "symbolize_names"))})
		}},
		{"load", 1, 1, reads, jsonLoader(jsonStyle{})},
		{"load_file", 1, 1, readsFiles, func(m *machine, _ value, c call) value { return m.parseJSON(m.readFile(c.args[0]), jsonStyle{}) }},
		{"generate dump", 1, 2, reads, jsonGenerator(jsonStyle{})},
		{"pretty_generate", 1, 2, reads, jsonGenerator(jsonStyle{pretty: true})},
	})
	l.functions("LogStash::Json", []def[value]{
		{"load", 1, 2, reads, jsonLoader(jsonStyle{logstash: true})},
		{"dump", 1, 2, reads, jsonGenerator(jsonStyle{logstash: true})},
	})
}
