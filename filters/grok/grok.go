// Package grok takes text apart with named, reusable regular expressions.
package grok

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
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
	edit.SuccessSettings
	TagOnFailure []string `toml:"tag_on_failure" default:"_grokparsefailure" help:"The tags of an event that no pattern matches."`
}

// Spec describes the grok filter.
func Spec() sdk.Spec[sdk.Filter] {
	return sdk.NewSpec("grok", "Takes text apart into fields with named regular expressions, in time linear in the text.", build)
}

type filter struct {
	edit.Func
	config
	success  *edit.Success
	patterns atomic.Pointer[[]*pattern]
}

func build(c config) (sdk.Filter, error) {
	success, err := c.Success()
	f := &filter{config: c, success: success}
	f.Func = f.apply
	f.patterns.Store(new([]*pattern))
	return f, errors.Join(f.Reload(), err)
}

// Reload compiles the patterns from the files as they now are. After a fault the old ones stay.
func (f *filter) Reload() error {
	custom, err := readPatternFiles(f.PatternFiles)
	if err != nil {
		return sdk.Invalid("pattern_files", "%w", err)
	}
	maps.Copy(custom, f.Patterns)
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(f.Patterns)) {
		if err := custom.check(name); err != nil {
			errs = append(errs, sdk.Invalid("patterns."+name, "%w", err))
		}
	}
	if len(errs) > 0 {
		return errors.Join(errs...)
	}
	patterns := make([]*pattern, len(f.Match))
	for i, source := range f.Match {
		if patterns[i], err = newPattern(source, custom, &f.config); err != nil {
			errs = append(errs, sdk.Invalid("match."+strconv.Itoa(i), "%w", err))
		}
	}
	if len(errs) == 0 {
		f.patterns.Store(&patterns)
	}
	return errors.Join(errs...)
}

// Assets implements sdk.AssetHolder. An edit to one named pattern can replace all the compiled ones.
func (f *filter) Assets() []sdk.Asset {
	const captureSize = 320 // its field, and its part of the layout
	var assets []sdk.Asset
	var own sdk.Asset
	for _, p := range *f.patterns.Load() {
		compiled := p.regexp.Asset()
		assets = append(assets, compiled)
		own.Size += captureSize * len(p.captures)
		own.Loading += captureSize*len(p.captures) + compiled.Size
	}
	return append(assets, own)
}

func (f *filter) apply(e *event.Event, s *edit.Scratch) {
	matched := false
	switch v := e.Get(f.Field); v.Kind() {
	case event.Missing, event.Null:
	case event.Array:
		matched = f.matchEach(e, v, s)
	default:
		matched = f.match(e, v.Bytes(), s)
	}
	if matched {
		f.success.Apply(e, s)
	} else {
		edit.Tag(e, f.TagOnFailure)
	}
}

// maxTexts bounds the lists that captures are added to one at a time, at a cost that is quadratic.
const maxTexts = 32

func (f *filter) matchEach(e *event.Event, list event.Value, s *edit.Scratch) (matched bool) {
	texts := 0
	for v := range list.Elements() {
		texts++
		if texts > maxTexts {
			return false
		}
		matched = f.match(e, v.Bytes(), s) || matched
	}
	return matched
}

func (f *filter) match(e *event.Event, text []byte, s *edit.Scratch) (matched bool) {
	patterns := *f.patterns.Load()
	for _, p := range patterns {
		if len(patterns) > 1 && !p.regexp.MayMatch(text) {
			continue
		}
		found := s.Matcher.Find(p.regexp, text, 0)
		if found == nil {
			continue
		}
		matched = p.store(e, text, found, s)
		if f.BreakOnMatch || !matched {
			break
		}
	}
	return matched
}
