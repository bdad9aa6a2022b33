// Package prune removes top-level fields by their names or their values.
package prune

import (
	"errors"
	"strconv"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/lang/regex"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type config struct {
	KeepNames    []string          `toml:"keep_names" help:"Regular expressions. A field whose name matches none is removed."`
	RemoveNames  []string          `toml:"remove_names" help:"Regular expressions. A field whose name matches one is removed."`
	KeepValues   sdk.Table[string] `toml:"keep_values" help:"Names, each with a regular expression. A value, or an element of a list, that does not match is removed."`
	RemoveValues sdk.Table[string] `toml:"remove_values" help:"Names, each with a regular expression. A value, or an element of a list, that matches is removed."`
	Interpolate  bool              `toml:"interpolate" help:"Whether those names and expressions are templates. What an event fills in is read as an expression too."`
	edit.SuccessSettings
	TagOnFailure []string `toml:"tag_on_failure" default:"_prunefailure" help:"The tags of an event for which an expression was invalid or took too long. It counts as not matching."`
}

// Spec describes the prune filter.
func Spec() sdk.Spec[sdk.Filter] {
	return sdk.NewSpec("prune", "Removes top-level fields by regular expressions on their names or values.", build)
}

type filter struct {
	config
	keepNames, removeNames []pattern
	values                 []valueRule
	success                *edit.Success
}

// valueRule removes what matches its pattern in a field or, if it keeps, what does not.
type valueRule struct {
	name    event.Template // unless the name is fixed
	path    event.Path
	pattern pattern
	keeps   bool
}

func build(c config) (sdk.Filter, error) {
	var assets []sdk.Asset
	var errs []error
	compile := func(key, source string) pattern {
		p, err := newPattern(source, c.Interpolate)
		if err != nil {
			errs = append(errs, sdk.Invalid(key, "%w", err))
		} else if p.fixed != nil {
			assets = append(assets, p.fixed.Asset())
		}
		return p
	}
	f := &filter{config: c}
	addRules := func(key string, table sdk.Table[string], keeps bool) {
		for _, entry := range table {
			rule := valueRule{path: event.PathOf(entry.Key), pattern: compile(key+"."+entry.Key, entry.Value), keeps: keeps}
			if c.Interpolate {
				if err := rule.name.UnmarshalText([]byte(entry.Key)); err != nil {
					errs = append(errs, sdk.Invalid(key+"."+entry.Key, "%w", err))
				}
			}
			f.values = append(f.values, rule)
		}
	}
	for i, source := range c.KeepNames {
		f.keepNames = append(f.keepNames, compile("keep_names."+strconv.Itoa(i), source))
	}
	for i, source := range c.RemoveNames {
		f.removeNames = append(f.removeNames, compile("remove_names."+strconv.Itoa(i), source))
	}
	addRules("keep_values", c.KeepValues, true)
	addRules("remove_values", c.RemoveValues, false)
	success, err := c.Success()
	f.success = success
	return edit.WithAssets(assets, f.apply), errors.Join(append(errs, err)...)
}

func (f *filter) apply(e *event.Event, s *edit.Scratch) {
	// Templates are filled in before anything is removed, since they may name what goes.
	m := matcher{Scratch: s}
	var few [16]*regex.Regexp
	var fewPaths [4]event.Path
	expressions := m.resolve(few[:0], e, f.keepNames...)
	expressions = m.resolve(expressions, e, f.removeNames...)
	names := len(expressions)
	paths := fewPaths[:0]
	for _, rule := range f.values {
		expressions = m.resolve(expressions, e, rule.pattern)
		if !rule.name.IsLiteral() {
			rule.path = event.PathOf(string(rule.name.Append(nil, e)))
		}
		paths = append(paths, rule.path)
	}
	if names > 0 {
		pruneNames(e, expressions[:len(f.keepNames)], expressions[len(f.keepNames):names], &m)
	}
	for i, path := range paths {
		pruneValue(e, path, expressions[names+i], f.values[i].keeps, &m)
	}
	if m.failure != nil {
		e.Fail(m.failure.Error, f.TagOnFailure...)
	} else {
		f.success.Apply(e, s)
	}
}

func pruneNames(e *event.Event, keep, remove []*regex.Regexp, m *matcher) {
	for key := range e.Get(event.Path{}).Members() {
		if len(keep) > 0 && !m.matches(key, keep...) || m.matches(key, remove...) {
			e.Remove(event.PathOf(string(key)))
		}
	}
}

func pruneValue(e *event.Event, path event.Path, re *regex.Regexp, keeps bool, m *matcher) {
	v := e.Get(path)
	if v.Kind() != event.Array {
		if v.Kind() > event.Null && m.matches(v.Bytes(), re) != keeps {
			e.Remove(path)
		}
		return
	}
	m.List = m.List[:0]
	changed := false
	for element := range v.Elements() {
		if m.matches(element.Bytes(), re) == keeps {
			m.List = edit.AppendElement(m.List, element)
		} else {
			changed = true
		}
	}
	// A list that cannot be stored goes whole, lest it keep what was to be removed.
	if changed && (len(m.List) == 0 || !e.Set(path, m.EndList())) {
		e.Remove(path)
	}
}
