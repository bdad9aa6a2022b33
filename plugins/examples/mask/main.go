// Mask is a filter plugin that hides secrets: fields with telling names, and text that looks like a
// credential, anywhere in an event.
package main

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/plugins/sdk"
	"github.com/pipeline/pipeline/plugins/sdk/serve"
)

func main() { serve.Filter(spec()) }

type config struct {
	Keys        []string `toml:"keys" default:"password,passwd,secret,token,api_key,authorization" help:"Names that end a secret's name, in any case: of a field, or in text such as NAME=VALUE."`
	Patterns    []string `toml:"patterns" help:"Further regular expressions. What the first group matches is hidden, or else the whole match."`
	Replacement string   `toml:"replacement" default:"[masked]" help:"What stands in a secret's place."`
}

func spec() sdk.Spec[sdk.Filter] {
	return sdk.NewSpec("mask", "Hides passwords, tokens and keys.", build)
}

func build(c config) (sdk.Filter, error) {
	m := &mask{replacement: c.Replacement, patterns: []*regexp.Regexp{
		regexp.MustCompile(`(?i)\bbearer +([\w.~+/=-]{8,})`),
		regexp.MustCompile(`://[^/\s:@]*:([^/\s]+)@`), // in a URL
		regexp.MustCompile(`\b(?:AKIA|ASIA)[0-9A-Z]{16}\b`),
	}}
	var faults []error
	var quoted []string
	for i, key := range c.Keys {
		if key == "" {
			faults = append(faults, sdk.Invalid("keys."+strconv.Itoa(i), "cannot be empty"))
		}
		m.keys, quoted = append(m.keys, strings.ToLower(key)), append(quoted, regexp.QuoteMeta(key))
	}
	if len(quoted) > 0 {
		const value = `("(?:[^"\\]|\\.)*"|'[^']*'|(?:basic +|bearer +)?[^\s&,;]+)`
		m.patterns = append(m.patterns, regexp.MustCompile(`(?i)(?:`+strings.Join(quoted, "|")+`)["']? *[=:] *`+value))
	}
	for i, source := range c.Patterns {
		pattern, err := regexp.Compile(source)
		if err != nil {
			faults = append(faults, sdk.Invalid("patterns."+strconv.Itoa(i), "%w", err))
		}
		m.patterns = append(m.patterns, pattern)
	}
	return m, errors.Join(faults...)
}

type mask struct {
	keys        []string
	patterns    []*regexp.Regexp
	replacement string
	masked      atomic.Int64
}

func (m *mask) Filter(_ context.Context, events []*event.Event) error {
	for _, e := range events {
		for key, value := range e.Get(event.Path{}).Members() {
			if clean, changed := m.field(string(key), value); changed {
				e.SetMember(event.Path{}, key, clean)
				m.masked.Add(1)
			}
		}
	}
	return nil
}

// field returns a field's value without its secrets, if it has any.
func (m *mask) field(key string, value event.Value) (clean event.Value, changed bool) {
	key = strings.ToLower(key)
	if slices.ContainsFunc(m.keys, func(telling string) bool { return strings.HasSuffix(key, telling) }) {
		return event.Text(m.replacement), true
	}
	// Containers are rebuilt as JSON, which keeps the order of keys and the digits of numbers.
	var text []byte
	separator := ""
	add := func(key string, member event.Value) {
		if clean, hidden := m.field(key, member); hidden {
			member, changed = clean, true
		}
		text, separator = member.AppendJSON(text), ","
	}
	switch value.Kind() {
	case event.String:
		hidden := m.hide(value.String())
		return event.Text(hidden), hidden != string(value.Bytes())
	case event.Array:
		text = append(text, '[')
		for element := range value.Elements() {
			text = append(text, separator...)
			add("", element)
		}
		text = append(text, ']')
	case event.Object:
		text = append(text, '{')
		for key, member := range value.Members() {
			text = append(event.TextBytes(key).AppendJSON(append(text, separator...)), ':')
			add(string(key), member)
		}
		text = append(text, '}')
	default:
	}
	if !changed {
		return value, false
	}
	return event.ParseJSON(text), true
}

func (m *mask) hide(text string) string {
	for _, pattern := range m.patterns {
		var clean strings.Builder
		kept := 0
		for _, match := range pattern.FindAllStringSubmatchIndex(text, -1) {
			if len(match) > 2 && match[2] >= 0 {
				match = match[2:]
			}
			if match[0] < match[1] {
				clean.WriteString(text[kept:match[0]] + m.replacement)
				kept = match[1]
			}
		}
		text = clean.String() + text[kept:]
	}
	return text
}

// Measure appears in the daemon's metrics as pipeline_plugin_custom_masked_fields_total.
func (m *mask) Measure() []sdk.Metric {
	return []sdk.Metric{{Name: "masked_fields_total", Value: float64(m.masked.Load())}}
}
