package syslog

import (
	"bytes"

	"github.com/pipeline/pipeline/core/event"
)

const (
	// maxParameters bounds the work of finding repeated names. An element counts as one too.
	maxParameters = 128
	// maxStructured bounds the copy that unescaping makes.
	maxStructured = 64 << 10
)

// parameter is a name and its value, still escaped, or else without a name the start of an element.
type parameter struct {
	element, name, value []byte
	written              bool
}

// cutStructuredData takes the structured data off the text. If that is missing, malformed or too
// large, the text is returned whole.
func (p *Parser) cutStructuredData(text []byte) []byte {
	size := min(len(text), maxStructured)
	c := cursor{rest: text[:size]}
	if !c.accept('-') {
		p.readElements(&c)
	}
	rest, spaced := bytes.CutPrefix(text[size-len(c.rest):], []byte(" "))
	if c.failed || !spaced && len(rest) > 0 {
		clear(p.parameters)
		p.parameters = p.parameters[:0]
		return text
	}
	return rest
}

func (p *Parser) readElements(c *cursor) {
	for !c.failed && c.accept('[') {
		element := c.name()
		p.add(c, parameter{element: element})
		for !c.failed && c.accept(' ') {
			name := c.name()
			c.expect('=')
			p.add(c, parameter{element: element, name: name, value: c.quoted()})
		}
		c.expect(']')
	}
}

func (p *Parser) add(c *cursor, next parameter) {
	p.parameters = append(p.parameters, next)
	c.require(len(p.parameters) <= maxParameters)
}

func (c *cursor) name() []byte {
	end := 0
	for end < len(c.rest) && c.rest[end] > ' ' && c.rest[end] <= '~' && c.rest[end] != '=' && c.rest[end] != ']' && c.rest[end] != '"' {
		end++
	}
	c.require(end > 0)
	name := c.rest[:end]
	c.rest = c.rest[end:]
	return name
}

func (c *cursor) quoted() []byte {
	c.expect('"')
	for i := 0; i < len(c.rest); i++ {
		switch c.rest[i] {
		case '\\':
			i++
		case '"':
			value := c.rest[:i]
			c.rest = c.rest[i+1:]
			return value
		}
	}
	c.failed = true
	return nil
}

// appendStructuredData appends an object of objects. No key is repeated, since stores refuse that:
// elements of one name are merged, and the values of one name become a list.
func (p *Parser) appendStructuredData(dst []byte) []byte {
	dst = append(dst, '{')
	for i, first := range p.parameters {
		if first.written {
			continue
		}
		dst = append(appendKey(dst, first.element), '{')
		for j := i; j < len(p.parameters); j++ {
			if next := &p.parameters[j]; !next.written && bytes.Equal(next.element, first.element) {
				next.written = true
				if next.name != nil {
					dst = p.appendValues(appendKey(dst, next.name), p.parameters[j:])
				}
			}
		}
		dst = append(dst, '}')
	}
	return append(dst, '}')
}

// appendValues appends the value of the first parameter, with those of any others of its name.
func (p *Parser) appendValues(dst []byte, parameters []parameter) []byte {
	first, start, listed := parameters[0], len(dst), false
	dst = p.appendValue(append(dst, '['), first.value)
	for i := 1; i < len(parameters); i++ {
		if next := &parameters[i]; bytes.Equal(next.name, first.name) && bytes.Equal(next.element, first.element) {
			dst, next.written, listed = p.appendValue(append(dst, ','), next.value), true, true
		}
	}
	if listed {
		return append(dst, ']')
	}
	return append(dst[:start], dst[start+1:]...)
}

// appendValue undoes the three escapes. Before any other character, a backslash is itself.
func (p *Parser) appendValue(dst, value []byte) []byte {
	if bytes.IndexByte(value, '\\') >= 0 {
		p.unescaped = p.unescaped[:0]
		for i := 0; i < len(value); i++ {
			if value[i] == '\\' && (value[i+1] == '"' || value[i+1] == '\\' || value[i+1] == ']') {
				i++
			}
			p.unescaped = append(p.unescaped, value[i])
		}
		value = p.unescaped
	}
	return event.TextBytes(value).AppendJSON(dst)
}

func appendKey(dst, key []byte) []byte {
	if dst[len(dst)-1] != '{' {
		dst = append(dst, ',')
	}
	return append(event.TextBytes(key).AppendJSON(dst), ':')
}
