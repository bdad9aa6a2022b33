// Package grok takes text apart with named, reusable regular expressions.
package grok

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/lang/grok"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type config struct {
	Field             event.Path        `toml:"field" default:"message" help:"The field to match: text, or a list of texts."`
	Match             []string          `toml:"match" required:"true" help:"The patterns to try, in order. One matches anywhere in the text unless ^ or $ anchors it."`
	Patterns          map[string]string `toml:"patterns" help:"Patterns of your own, by name."`
	PatternFiles      []sdk.FilePath    `toml:"pattern_files" help:"Files, or folders of files, with a name and a pattern on each line. They are read again on reload."`
	Target            event.Path        `toml:"target" help:"The object to put the captures in. Default: the event."`
	Overwrite         []event.Path      `toml:"overwrite" help:"Fields that a capture replaces. Any other field that exists becomes a list."`
	BreakOnMatch      bool              `toml:"break_on_match" default:"true" help:"Whether to stop at the first pattern that matches."`
	KeepEmptyCaptures bool              `toml:"keep_empty_captures" help:"Whether a capture of no text sets its field, and one that took no part sets null."`
	DotMatchesNewline bool              `toml:"dot_matches_newline" help:"Whether a dot, and so DATA and GREEDYDATA, matches past the end of a line, as in Logstash."`
	edit.SuccessSettings
	TagOnFailure []string `toml:"tag_on_failure" default:"_grokparsefailure" help:"The tags of an event that no pattern matches."`
}

// Spec describes the grok filter.
func Spec() sdk.Spec[sdk.Filter] {
	return sdk.NewSpec("grok", "Takes text apart into fields with named regular expressions.", build)
}

type filter struct {
	edit.Func
	config
	success  *edit.Success
	patterns atomic.Pointer[patterns]
}

// patterns is `match`, compiled.
type patterns struct {
	*grok.List
	captures []captures // by pattern
}

func build(c config) (sdk.Filter, error) {
	success, err := c.Success()
	f := &filter{config: c, success: success}
	f.Func = f.apply
	f.patterns.Store(&patterns{List: grok.NewList(nil)})
	return f, errors.Join(f.Reload(), err)
}

// Reload compiles the patterns from the files as they now are. After a fault the old ones stay.
func (f *filter) Reload() error {
	library, err := f.library()
	if err != nil {
		return err
	}
	var errs []error
	compiled := make([]*grok.Pattern, len(f.Match))
	all := make([]captures, len(f.Match))
	for i, source := range f.Match {
		compiled[i], err = library.Compile(source)
		if err == nil {
			all[i], err = newCaptures(compiled[i], &f.config)
		}
		if err != nil {
			errs = append(errs, sdk.Invalid("match."+strconv.Itoa(i), "%w", err))
		}
	}
	if len(errs) == 0 {
		f.patterns.Store(&patterns{List: grok.NewList(compiled), captures: all})
	}
	return errors.Join(errs...)
}

func (c *config) library() (*grok.Library, error) {
	library := grok.NewNativeLibrary()
	library.DotAll = c.DotMatchesNewline
	for _, path := range c.PatternFiles {
		if err := library.Read(string(path), "*"); err != nil {
			return nil, sdk.Invalid("pattern_files", "%w", err)
		}
	}
	for name, pattern := range c.Patterns {
		library.Define(name, pattern)
	}
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(c.Patterns)) {
		if err := library.Check(name); err != nil {
			errs = append(errs, sdk.Invalid("patterns."+name, "%w", err))
		}
	}
	return library, errors.Join(errs...)
}

// Assets implements sdk.AssetHolder.
func (f *filter) Assets() []sdk.Asset { return f.patterns.Load().Assets() }

// OverwritesSource tells a replay that a dead letter may no longer have the text that was matched.
func (f *filter) OverwritesSource() bool { return edit.IndexOf(f.Overwrite, f.Field) >= 0 }

// Explain says why the filter fails on an event, or returns "" if it does not.
func (f *filter) Explain(e *event.Event) string {
	p := f.patterns.Load()
	if reason := p.ExplainField(f.Field.String(), e.Get(f.Field)); reason != "" {
		return reason
	}
	for _, captures := range p.captures {
		for _, field := range captures.fields {
			if edit.Obstacle(e, field.path) != "" {
				return edit.WhyNotSet(e, field.path)
			}
		}
	}
	return ""
}

func (f *filter) apply(e *event.Event, s *edit.Scratch) {
	var matched bool
	var err error
	switch v := e.Get(f.Field); v.Kind() {
	case event.Missing, event.Null:
	case event.Array:
		matched, err = f.matchEach(e, v, s)
	default:
		matched, err = f.match(e, v.Bytes(), s)
	}
	switch {
	case err != nil:
		e.Fail(func() string { return f.Field.String() + ": " + err.Error() }, "_groktimeout")
	case matched:
		f.success.Apply(e, s)
	default:
		e.Fail(nil, f.TagOnFailure...) // if no pattern matches, Explain finds out why
	}
}

// maxTexts bounds the lists that captures are added to one at a time, at a cost that is quadratic.
const maxTexts = 32

func (f *filter) matchEach(e *event.Event, list event.Value, s *edit.Scratch) (matched bool, _ error) {
	texts := 0
	for v := range list.Elements() {
		texts++
		if texts > maxTexts {
			e.Fail(func() string { return fmt.Sprintf("%s is a list of more than %d texts", f.Field, maxTexts) })
			return false, nil
		}
		fits, err := f.match(e, v.Bytes(), s)
		if err != nil {
			return false, err
		}
		matched = matched || fits
	}
	return matched, nil
}

func (f *filter) match(e *event.Event, text []byte, s *edit.Scratch) (matched bool, _ error) {
	p := f.patterns.Load()
	search := p.Search(&s.Matcher, text)
	for search.Next() {
		matched = p.captures[search.Index].store(e, text, search.Found, s)
		if f.BreakOnMatch || !matched {
			break
		}
	}
	return matched, search.Err
}
