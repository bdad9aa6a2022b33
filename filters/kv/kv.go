// Package kv parses text of the form key=value.
package kv

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/edit/pairs"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type config struct {
	Field                event.Path        `toml:"field" default:"message" help:"The field to parse: text, or a list of texts. An event without it is left alone."`
	Target               event.Path        `toml:"target" help:"The field to replace with an object of the pairs. Default: they become fields of the event."`
	FieldSplit           string            `toml:"field_split" default:" " help:"The characters that separate pairs, written as within the brackets of a regular expression."`
	ValueSplit           string            `toml:"value_split" default:"=" help:"The characters that separate a key from its value."`
	FieldSplitPattern    string            `toml:"field_split_pattern" help:"A regular expression in place of field_split. It may end in a lookahead of any length."`
	ValueSplitPattern    string            `toml:"value_split_pattern" help:"A regular expression in place of value_split."`
	Whitespace           string            `toml:"whitespace" default:"lenient" enum:"lenient,strict" help:"Whether spaces may surround the value's separator."`
	IncludeBrackets      bool              `toml:"include_brackets" default:"true" help:"Whether (), [] and <> wrap a value as quotes do."`
	TrimKey              characters        `toml:"trim_key" help:"Characters to trim from both ends of a key."`
	TrimValue            characters        `toml:"trim_value" help:"Characters to trim from both ends of a value."`
	RemoveCharKey        characters        `toml:"remove_char_key" help:"Characters to remove from a key."`
	RemoveCharValue      characters        `toml:"remove_char_value" help:"Characters to remove from a value."`
	TransformKey         edit.Case         `toml:"transform_key" enum:"lowercase,uppercase,capitalize" help:"The case to put keys in."`
	TransformValue       edit.Case         `toml:"transform_value" enum:"lowercase,uppercase,capitalize" help:"The case to put values in."`
	IncludeKeys          []string          `toml:"include_keys" help:"The only keys to keep. Default: all."`
	ExcludeKeys          []string          `toml:"exclude_keys" help:"Keys to leave out."`
	Prefix               event.Template    `toml:"prefix" help:"A template to put before each key."`
	DefaultKeys          sdk.Table[string] `toml:"default_keys" help:"Values for keys that the text lacks."`
	AllowEmptyValues     bool              `toml:"allow_empty_values" help:"Whether a key with an empty value is kept."`
	AllowDuplicateValues bool              `toml:"allow_duplicate_values" default:"true" help:"Whether the list of a repeated key may repeat a value."`
	edit.SuccessSettings
	TagOnFailure []string `toml:"tag_on_failure" default:"_kv_filter_error" help:"The tags of an event whose text is past a limit, or whose pairs have nowhere to go."`
}

// Spec describes the kv filter.
func Spec() sdk.Spec[sdk.Filter] {
	return sdk.NewSpec("kv", "Parses pairs such as key=value into fields. A repeated key becomes a list.", build)
}

type filter struct {
	config
	grammar
	success      *edit.Success
	keys, values pairs.Cleaner
}

func build(c config) (sdk.Filter, error) {
	success, err := c.Success()
	g, fault := newGrammar(&c)
	f := &filter{config: c, grammar: g, success: success}
	f.keys = pairs.Cleaner{Trim: c.TrimKey.set, Remove: c.RemoveCharKey.set, Case: c.TransformKey}
	f.values = pairs.Cleaner{Trim: c.TrimValue.set, Remove: c.RemoveCharValue.set, Case: c.TransformValue}
	if err := errors.Join(fault, err); err != nil {
		return nil, err
	}
	assets := []sdk.Asset{g.item.Asset()}
	if g.between != nil {
		assets = append(assets, g.between.Asset())
	}
	return edit.WithAssets(assets, f.apply), nil
}

// Pairs wait in s.Values, a key and then its value, so that a failure changes nothing.
func (f *filter) apply(e *event.Event, s *edit.Scratch) {
	s.Values = s.Values[:0]
	s.Text = f.Prefix.Append(s.Text[:0], e)
	prefix, v := s.Text, e.Get(f.Field)
	ok := len(prefix) <= maxPrefix && (v.Kind() != event.String || f.collect(v.Bytes(), prefix, s))
	for element := range v.Elements() {
		ok = ok && f.collect(element.Bytes(), prefix, s)
	}
	for _, entry := range f.DefaultKeys {
		if !pairs.Has(s.Values, entry.Key) {
			s.Values = append(s.Values, event.Text(entry.Key), event.Text(entry.Value))
		}
	}
	switch {
	case ok && len(s.Values) == 0:
	case ok && f.store(e, s):
		f.success.Apply(e, s)
	case ok:
		e.Fail(func() string { return edit.WhyNotFilled(e, f.Target) }, f.TagOnFailure...)
	default:
		e.Fail(func() string { return f.whichLimit(prefix, s) }, f.TagOnFailure...)
	}
}

func (f *filter) whichLimit(prefix []byte, s *edit.Scratch) string {
	switch {
	case len(prefix) > maxPrefix:
		return fmt.Sprintf("the prefix is longer than %d bytes", maxPrefix)
	case len(s.Values) > 2*edit.MaxFields:
		return fmt.Sprintf("%s has more than %d pairs", f.Field, edit.MaxFields)
	}
	return fmt.Sprintf("%s takes too long to search: look for quotes or brackets that are never closed", f.Field)
}

// maxPrefix keeps a prefix that comes from the event from multiplying its size.
const maxPrefix = 256

// collect adds the pairs of a text, and reports false if it is past a limit.
func (f *filter) collect(text, prefix []byte, s *edit.Scratch) bool {
	// A quote that is never closed is looked for to the end of the text, once for each such pair.
	const maxPasses = 64
	maxRead := s.Matcher.Read + maxPasses*(len(text)+1)
	marked := text
	if f.lookahead != nil {
		s.List = f.lookahead.appendMarked(s.List[:0], text, &s.Matcher, maxRead)
		marked = s.List
	}
	for pos := 0; pos < len(text); {
		var it item
		f.next(&it, &s.Matcher, marked, pos)
		if s.Matcher.Read > maxRead {
			return false
		}
		pos = it.end
		key, value := it.key.of(text), it.value.of(text)
		if !it.isPair || len(value) == 0 && !f.AllowEmptyValues {
			continue
		}
		key = f.keys.Clean(key, s)
		if len(key) == 0 || len(f.IncludeKeys) > 0 && !contains(f.IncludeKeys, key) || contains(f.ExcludeKeys, key) {
			continue
		}
		if start := len(s.Text); len(prefix) > 0 {
			s.Text = append(append(s.Text, prefix...), key...)
			key = s.Text[start:]
		}
		value = f.values.Clean(value, s)
		s.Values = append(s.Values, event.TextBytes(key), event.TextBytes(value))
		if len(s.Values) > 2*edit.MaxFields {
			return false
		}
	}
	return true
}

func contains(keys []string, key []byte) bool {
	return slices.ContainsFunc(keys, func(listed string) bool { return listed == string(key) })
}

func (f *filter) store(e *event.Event, s *edit.Scratch) bool {
	if !edit.Reserve(e, s.Values...) {
		return false
	}
	if !f.Target.IsZero() && !e.Set(f.Target, event.ParseJSON(append(s.List[:0], "{}"...))) {
		return false
	}
	for key, value := range pairs.Grouped(s.Values, !f.AllowDuplicateValues, s) {
		if !edit.SetSent(e, f.Target, key, value) {
			return false
		}
	}
	return true
}
