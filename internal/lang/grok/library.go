// Package grok compiles grok patterns, which are regular expressions that refer to others by name, and
// writes what they capture into events. The filters of TOML and Logstash configs both build on it.
package grok

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/pipeline/pipeline/internal/lang/regex"
	"github.com/pipeline/pipeline/internal/settings"
)

// Library is patterns by name: the stock ones, then those of files, then those defined one by one. A later
// one replaces an earlier one of its name. It must not be changed once it has compiled a pattern.
type Library struct {
	// DotAll lets a dot match a newline.
	DotAll bool
	// CaptureAll makes %{NAME} capture into the field NAME.
	CaptureAll bool
	// Timeout is as in [regex.Options].
	Timeout time.Duration

	logstash bool // references and files are read as Logstash does, which overlooks many mistakes
	stock    definitions
	files    []*file
	defined  definitions
}

type definitions map[string]string

// NewLibrary returns the library of a Logstash config, with ECS or legacy field names in its stock patterns.
func NewLibrary(ecs bool) *Library {
	if ecs {
		return &Library{DotAll: true, logstash: true, stock: ecsStock()}
	}
	return &Library{DotAll: true, logstash: true, stock: legacyStock()}
}

// NewNativeLibrary returns the library of a TOML config.
func NewNativeLibrary() *Library { return &Library{stock: nativeStock()} }

// Define adds a pattern.
func (l *Library) Define(name, pattern string) {
	if l.defined == nil {
		l.defined = definitions{}
	}
	l.defined[name] = pattern
}

func (l *Library) lookup(name string) (string, bool) {
	if definition, ok := l.defined[name]; ok {
		return definition, true
	}
	for _, f := range slices.Backward(l.files) {
		if definition, ok := f.definitions[name]; ok {
			return definition, true
		}
	}
	definition, ok := l.stock[name]
	return definition, ok
}

func (l *Library) unknown(name string) error {
	known := slices.AppendSeq(slices.Collect(maps.Keys(l.defined)), maps.Keys(l.stock))
	for _, f := range l.files {
		known = slices.AppendSeq(known, maps.Keys(f.definitions))
	}
	slices.Sort(known)
	return fmt.Errorf("no pattern is named %s; %s", name, settings.SuggestOrRefer(name, slices.Compact(known), "docs/parsing.md"))
}

// Compile compiles a pattern. An error names the innermost pattern that is at fault.
func (l *Library) Compile(source string) (*Pattern, error) {
	x := expansion{library: l}
	if err := x.write(source); err != nil {
		return nil, err
	}
	re, err := l.compileExpanded(string(x.text))
	if err != nil {
		return nil, x.blame(fmt.Errorf("pattern `%s`: %w", source, err))
	}
	p := &Pattern{Regexp: re, source: source, library: l}
	if l.logstash {
		p.Captures = logstashCaptures(re.Names())
	} else {
		p.Captures = nativeCaptures(re.Names())
	}
	return p, nil
}

func (l *Library) compileExpanded(expanded string) (*regex.Regexp, error) {
	options := regex.Options{DotAll: l.DotAll, Timeout: l.Timeout}
	if l.logstash {
		return regex.CompileRuby(expanded, options)
	}
	if l.DotAll {
		expanded = "(?m)" + expanded
	}
	if re, err := regex.Compile(expanded); err == nil {
		return re, nil
	}
	return regex.CompileRuby("(?a)"+expanded, options) // classes are ASCII, as they are to Compile
}

func (l *Library) checkExpanded(expanded string) error {
	if !l.logstash && regex.Check(expanded) == nil {
		return nil
	}
	return regex.CheckRuby(expanded)
}

// Check finds the faults of a named pattern, whether or not anything uses it.
func (l *Library) Check(name string) error {
	if leadingName(name) != name {
		return errors.New("a pattern's name is made of letters, digits and underscores")
	}
	x := expansion{library: l}
	if err := x.refer(reference{name: name}); err != nil || l.checkExpanded(string(x.text)) == nil {
		return err
	}
	return x.blame(nil)
}
