// Package syntax parses Logstash's config language. It knows no plugin, and expands no variable.
package syntax

import (
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/internal/config"
)

// The limits of a config. One that passes any of them is refused.
const (
	// MaxSize is the most bytes in all the files of one pipeline.
	MaxSize = 16 << 20
	// MaxDepth is how deep blocks, lists, hashes and brackets may nest, taken together.
	MaxDepth = 100
	// MaxParts is the most operands in one condition, branches in one if, and options in one plugin.
	MaxParts = 10_000
	// MaxNodes is the most plugins, branches, values and operands in all.
	MaxNodes = 250_000
)

// File is a part of a config.
type File struct{ Name, Text string }

// Config holds the statements of all the sections of each kind, in the order written.
type Config struct{ Inputs, Filters, Outputs []Statement }

// Statement is either a plugin or an if.
type Statement struct {
	Plugin   *Plugin
	Branches []Branch
}

// Branch is an if, an else if, or an else, which has no condition.
type Branch struct {
	Position  config.Position
	Condition *Expression
	// Source is the condition as it was written.
	Source string
	Body   []Statement
}

// Plugin is a block such as `grok { ... }`. Its options may repeat.
type Plugin struct {
	Position config.Position
	Name     string
	Options  []Entry
}

// Entry is `key => value`, in a plugin or a hash.
type Entry struct {
	Position config.Position
	Key      string
	Value    Value
}

// Kind is the type of a [Value].
type Kind uint8

// The kinds. A bare word, true and false among them, is a String. Field and Regexp occur only in
// conditions.
const (
	String Kind = iota
	Number
	List
	Hash
	Block
	Field
	Regexp
)

// Value is the value of an option, or an operand.
type Value struct {
	Position config.Position
	Kind     Kind
	// Text is a string or a regular expression without its delimiters, a field reference, or a number
	// as Ruby prints it.
	Text    string
	Items   []Value // of a List
	Entries []Entry // of a Hash
	Plugin  *Plugin // of a Block, such as a codec with options
}

// String returns the value as Ruby's to_s would.
func (v Value) String() string {
	var parts []string
	switch v.Kind {
	case List:
		for _, item := range v.Items {
			parts = append(parts, item.inspect())
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case Hash:
		return inspectEntries(v.Entries)
	case Block:
		return v.Plugin.Name + inspectEntries(v.Plugin.Options)
	}
	return v.Text
}

func inspectEntries(entries []Entry) string {
	var parts []string
	for _, entry := range entries {
		parts = append(parts, strconv.Quote(entry.Key)+"=>"+entry.Value.inspect())
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

func (v Value) inspect() string {
	if v.Kind == String {
		return strconv.Quote(v.Text)
	}
	return v.String()
}

// Elements returns a list's items, or any other value as a list of one.
func (v Value) Elements() []Value {
	if v.Kind == List {
		return v.Items
	}
	return []Value{v}
}

// Any returns the value as a string, an int64, a float64, a []any or a map[string]any.
func (v Value) Any() any {
	switch v.Kind {
	case Number:
		if n, err := strconv.ParseInt(v.Text, 10, 64); err == nil {
			return n
		}
		f, _ := strconv.ParseFloat(v.Text, 64) // the parser has read it
		return f
	case List:
		items := make([]any, len(v.Items))
		for i, item := range v.Items {
			items[i] = item.Any()
		}
		return items
	case Hash:
		entries := map[string]any{}
		for _, entry := range v.Entries {
			entries[entry.Key] = entry.Value.Any()
		}
		return entries
	}
	return v.String()
}

// Expression is a condition, or a part of one.
type Expression struct {
	// Operator is as written, such as "and", "!", "==" or "not in". It is empty for a bare operand.
	Operator string
	// Terms are those of "!", "and", "or", "xor" and "nand".
	Terms []*Expression
	// Left and Right are the operands of any other operator. A bare operand is Left.
	Left, Right Value
}
