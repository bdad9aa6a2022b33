package syntax

import (
	"fmt"
	"strings"
)

// Parse reads one or more files as one config. With escapes, \n and its kind are replaced in strings,
// as under Logstash's config.support_escapes. A fault in the text is a config.Diagnostic.
func Parse(files []File, escapes bool) (*Config, error) {
	size := 0
	for _, file := range files {
		size += len(file.Text)
		if size > MaxSize {
			return nil, fmt.Errorf("%s: a pipeline's config may be at most %d MiB: move large tables to dictionary files", file.Name, MaxSize>>20)
		}
	}
	p := parser{scanner: newScanner(files), escapes: escapes}
	c := new(Config)
	for p.peek(); !p.ended(); p.peek() {
		switch p.acceptAny("input", "filter", "output") {
		case "input":
			c.Inputs = append(c.Inputs, p.body()...)
		case "filter":
			c.Filters = append(c.Filters, p.body()...)
		case "output":
			c.Outputs = append(c.Outputs, p.body()...)
		default:
			p.expected("input, filter or output")
		}
	}
	if p.err != nil {
		return nil, p.err
	}
	return c, nil
}

type parser struct {
	scanner
	escapes      bool
	depth, nodes int
	operands     int // of the condition being read
}

// enter counts a node and a level of nesting, which leave gives back.
func (p *parser) enter() {
	p.depth++
	p.nodes++
	if p.depth > MaxDepth {
		p.failAt(p.position(), "blocks, lists and brackets may nest at most %d deep", MaxDepth)
	}
	if p.nodes > MaxNodes {
		p.failAt(p.position(), "a config may have at most %d plugins, branches and values: move large tables to dictionary files", MaxNodes)
	}
}

func (p *parser) leave() { p.depth-- }

func (p *parser) limitParts(count int, what string) {
	if count > MaxParts {
		p.failAt(p.position(), "there may be at most %d %s", MaxParts, what)
	}
}

func (p *parser) body() []Statement {
	p.enter()
	defer p.leave()
	p.expect("{")
	opened := p.position()
	var statements []Statement
	for !p.closes("}", opened) {
		position := p.position()
		switch name := p.name("a plugin, if or }"); name {
		case "if":
			statements = append(statements, Statement{Branches: p.branches()})
		case "else":
			p.failAt(position, "this else follows no if: check the braces above it")
		default:
			statements = append(statements, Statement{Plugin: p.plugin(Plugin{Position: position, Name: name})})
		}
	}
	return statements
}

// branches reads what follows an "if".
func (p *parser) branches() []Branch {
	var branches []Branch
	for conditional := true; ; conditional = p.accept("if") {
		p.peek()
		branch := Branch{Position: p.position()}
		if conditional {
			start := p.at
			p.operands = 0
			branch.Condition = p.condition()
			branch.Source = strings.TrimSpace(p.text[start:p.at])
			if p.peek() != '{' {
				p.expected("an operator or {")
			}
		}
		branch.Body = p.body()
		branches = append(branches, branch)
		p.limitParts(len(branches), "branches in one if")
		if !conditional || !p.accept("else") {
			return branches
		}
	}
}

// name reads a word or a string.
func (p *parser) name(expected string) string {
	if next := p.peek(); next == '"' || next == '\'' {
		return p.quoted()
	}
	word := p.word()
	if word == "" {
		p.expected(expected)
	}
	return word
}

func (p *parser) quoted() string {
	text := p.delimited()
	if p.escapes {
		return unescape(text)
	}
	return text
}

func unescape(text string) string {
	const letters, meanings = `rnt0\"'`, "\r\n\t\x00\\\"'"
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '\\' && i+1 < len(text) {
			if k := strings.IndexByte(letters, text[i+1]); k >= 0 {
				c = meanings[k]
				i++
			}
		}
		out.WriteByte(c)
	}
	return out.String()
}

// plugin reads the options of a plugin whose name has been read.
func (p *parser) plugin(plugin Plugin) *Plugin {
	p.enter()
	defer p.leave()
	p.expect("{")
	for !p.closes("}", plugin.Position) {
		option := Entry{Position: p.position()}
		option.Key = p.name("an option's name or }")
		p.expect("=>")
		option.Value = p.value()
		plugin.Options = append(plugin.Options, option)
		p.limitParts(len(plugin.Options), "options in one plugin")
	}
	return &plugin
}

func (p *parser) value() Value {
	p.enter()
	defer p.leave()
	next := p.peek()
	v := Value{Position: p.position()}
	switch {
	case next == '[':
		return p.list()
	case next == '{':
		return p.hash()
	case next == '-' || isDigit(next):
		v.Kind = Number
		v.Text = p.number()
		return v
	case next == '$':
		p.failAt(v.Position, `a variable must be in quotes, as in "${PORT}"`)
	}
	v.Text = p.name("a value")
	if p.peek() == '{' {
		v.Kind = Block
		v.Plugin = p.plugin(Plugin{Position: v.Position, Name: v.Text})
	}
	return v
}

func (p *parser) list() Value {
	v := Value{Position: p.position(), Kind: List}
	p.expect("[")
	for !p.closes("]", v.Position) {
		if len(v.Items) > 0 && !p.accept(",") {
			p.expected(`"," or "]"`)
		}
		v.Items = append(v.Items, p.value())
	}
	return v
}

func (p *parser) hash() Value {
	v := Value{Position: p.position(), Kind: Hash}
	p.expect("{")
	seen := map[string]bool{}
	for !p.closes("}", v.Position) {
		entry := Entry{Position: p.position()}
		if next := p.peek(); next == '-' || isDigit(next) {
			entry.Key = p.number()
		} else {
			entry.Key = p.name("a key or }, with no comma between entries")
		}
		if seen[entry.Key] {
			p.failAt(entry.Position, "this hash has the key %q already", entry.Key)
		}
		seen[entry.Key] = true
		p.expect("=>")
		entry.Value = p.value()
		v.Entries = append(v.Entries, entry)
	}
	return v
}
