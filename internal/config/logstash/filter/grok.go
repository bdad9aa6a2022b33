package filter

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/config/logstash/syntax"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/lang/field"
	"github.com/pipeline/pipeline/internal/lang/grok"
	"github.com/pipeline/pipeline/internal/lang/regex"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type grokOptions struct {
	ecs         bool
	sources     []grokSource
	folders     []string
	glob        string
	definitions []syntax.Entry

	target    field.Ref
	overwrite []string // as the patterns spell them

	breakOnMatch, namedOnly, keepEmpty bool

	failureTags []string
	timeoutTag  string
	timeout     time.Duration
	perEvent    bool // the timeout is for all patterns together
}

// grokSource is a field and the patterns to try on it.
type grokSource struct {
	field    field.Ref
	patterns []syntax.Value
}

func grokFilter(o *plugin.Options) plugin.Filter {
	options := grokOptions{
		ecs:          o.ECS(),
		folders:      o.PatternFolders(),
		glob:         o.String("patterns_files_glob", "*"),
		definitions:  o.Hash("pattern_definitions"),
		overwrite:    o.Strings("overwrite"),
		breakOnMatch: o.Bool("break_on_match", true),
		namedOnly:    o.Bool("named_captures_only", true),
		keepEmpty:    o.Bool("keep_empty_captures", false),
		failureTags:  o.Strings("tag_on_failure", "_grokparsefailure"),
		timeoutTag:   o.String("tag_on_timeout", "_groktimeout"),
		timeout:      o.Duration("timeout_millis", time.Millisecond, time.Second),
		perEvent:     o.Enum("timeout_scope", "pattern", "pattern", "event") == "event",
	}
	// A search holds a worker that other pipelines share, so it always has a limit.
	const longest = 30 * time.Second
	if options.timeout <= 0 || options.timeout > longest {
		options.timeout = longest
	}
	if target := strings.TrimSpace(o.String("target", "")); target != "" {
		options.target = o.ParseField("target", target)
	}
	for _, entry := range o.Hash("match") {
		if entry.Value.Kind == syntax.Hash {
			o.FailAt(entry.Position, "match", "%q must have a pattern or a list of patterns", entry.Key)
		}
		options.sources = append(options.sources, grokSource{o.ParseField("match", entry.Key), entry.Value.Elements()})
	}
	return plugin.Filter{Build: func(success *plugin.Success) (sdk.Filter, error) {
		g := &grokker{grokOptions: options, success: success}
		g.Func = g.apply
		return g, g.Reload()
	}}
}

type grokker struct {
	edit.Func
	grokOptions
	success  *plugin.Success
	matchers atomic.Pointer[[]grokMatcher]
}

// grokMatcher is a grokSource, compiled.
type grokMatcher struct {
	source   field.Ref
	list     *grok.List
	captures []grokCaptures // by pattern
}

func (g *grokOptions) library() (*grok.Library, error) {
	library := grok.NewLibrary(g.ecs)
	library.CaptureAll = !g.namedOnly
	library.Timeout = g.timeout
	for _, folder := range g.folders {
		if err := library.Read(folder, g.glob); err != nil {
			return nil, sdk.Invalid("patterns_dir", "%w", err)
		}
	}
	for _, entry := range g.definitions {
		library.Define(entry.Key, strings.TrimSuffix(strings.TrimSuffix(entry.Value.String(), "\n"), "\r"))
	}
	return library, nil
}

// Reload compiles the patterns from the files as they now are. After a fault the old ones stay.
func (g *grokker) Reload() error {
	library, err := g.library()
	if err != nil {
		return err
	}
	var matchers []grokMatcher
	var errs []error
	for _, source := range g.sources {
		m := grokMatcher{source: source.field}
		var patterns []*grok.Pattern
		for _, text := range source.patterns {
			p, err := library.Compile(text.String())
			if err != nil {
				errs = append(errs, config.Diagnostic{Position: text.Position, Message: "match: " + err.Error()})
				continue
			}
			patterns = append(patterns, p)
			m.captures = append(m.captures, newGrokCaptures(p, &g.grokOptions))
		}
		m.list = grok.NewList(patterns)
		matchers = append(matchers, m)
	}
	if len(errs) == 0 {
		g.matchers.Store(&matchers)
	}
	return errors.Join(errs...)
}

// Assets implements sdk.AssetHolder.
func (g *grokker) Assets() []sdk.Asset {
	var assets []sdk.Asset
	for _, m := range *g.matchers.Load() {
		assets = append(assets, m.list.Assets()...)
	}
	return assets
}

// FailureTags names the tags that a replay takes off dead letters.
func (g *grokker) FailureTags() []string { return append([]string{g.timeoutTag}, g.failureTags...) }

// Sources names the fields that a dead letter needs in order to be matched again.
func (g *grokker) Sources() []event.Path {
	var paths []event.Path
	for _, source := range g.sources {
		paths = append(paths, source.field.Path())
	}
	return paths
}

// OverwritesSource tells a replay that a dead letter may no longer have the text that was matched.
func (g *grokker) OverwritesSource() bool {
	return slices.ContainsFunc(g.overwrite, func(name string) bool {
		path, err := event.ParsePath(name)
		return err == nil && edit.IndexOf(g.Sources(), path) >= 0
	})
}

// Explain says why the filter fails on an event, or returns "" if it does not.
func (g *grokker) Explain(e *event.Event) string {
	var reasons []string
	for _, m := range *g.matchers.Load() {
		reason := g.explainField(&m, e)
		if reason == "" {
			return ""
		}
		reasons = append(reasons, reason)
	}
	return strings.Join(reasons, "; ")
}

func (g *grokker) explainField(m *grokMatcher, e *event.Event) string {
	v := m.source.Get(e)
	if v.Kind() == event.Array && field.Len(v) > grokMaxTexts {
		return fmt.Sprintf("%s is a list of more than %d texts", m.source, grokMaxTexts)
	}
	if reason := m.list.ExplainField(m.source.String(), v); reason != "" {
		return reason
	}
	// A pattern matches, so try it on a copy to see what else goes wrong.
	switch g.matchField(m, event.New().Insert(e), new(edit.Scratch)) {
	case grokBlocked:
		return m.source.String() + " matches, but " + edit.WhyNotFilled(e, g.target.Path())
	case grokMissed:
		return m.source.String() + " does not match the last pattern, which alone counts with break_on_match => false"
	}
	return ""
}

func (g *grokker) apply(e *event.Event, s *edit.Scratch) {
	matchers := *g.matchers.Load()
	matched := false
	for i := range matchers {
		outcome := g.matchField(&matchers[i], e, s)
		if outcome == grokTimedOut {
			e.Fail(func() string { return matchers[i].source.String() + ": " + regex.ErrTimeout.Error() }, g.timeoutTag)
			return
		}
		matched = matched || outcome == grokMatched
		if matched && g.breakOnMatch {
			break
		}
	}
	if matched {
		g.success.Apply(e, s)
	} else {
		fail(e, nil, g.failureTags...) // Explain finds out why
	}
}

// grokMaxTexts bounds the lists that captures are added to one at a time, at a cost that is quadratic.
const grokMaxTexts = 1024

// grokOutcome is what came of a field. Of several, the greatest counts.
type grokOutcome int

const (
	grokMissed grokOutcome = iota
	grokMatched
	grokBlocked // something in the event is in the way of a capture
	grokTimedOut
)

func (g *grokker) matchField(m *grokMatcher, e *event.Event, s *edit.Scratch) grokOutcome {
	v := m.source.Get(e)
	if v.Kind() != event.Array {
		return g.matchText(m, e, v, s)
	}
	if field.Len(v) > grokMaxTexts {
		return grokMissed
	}
	outcome := grokMissed
	for element := range v.Elements() {
		outcome = max(outcome, g.matchText(m, e, element, s))
		if outcome > grokMatched {
			break
		}
	}
	return outcome
}

func (g *grokker) matchText(m *grokMatcher, e *event.Event, v event.Value, s *edit.Scratch) grokOutcome {
	var text []byte // a missing field is matched as empty text
	if v.Kind() == event.String {
		text = v.Bytes()
	} else if v.Kind() > event.Null {
		s.Text = field.AppendString(s.Text[:0], v)
		text = s.Text
	}
	search := m.list.Search(&s.Matcher, text)
	if g.perEvent {
		search.Deadline = time.Now().Add(g.timeout)
	}
	outcome := grokMissed
	for search.Next() {
		if !m.captures[search.Index].store(e, text, search.Found, s) {
			return grokBlocked
		}
		// When Logstash tries every pattern, the last alone decides whether the event is tagged.
		if g.breakOnMatch || search.Index == len(m.captures)-1 {
			outcome = grokMatched
			break
		}
	}
	if search.Err != nil {
		return grokTimedOut
	}
	return outcome
}
