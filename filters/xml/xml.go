// Package xml parses a field that holds XML.
package xml

import (
	"bytes"
	"errors"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/filters/internal/shape"
	"github.com/pipeline/pipeline/internal/compat"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/lang/field"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type config struct {
	Field            event.Path            `toml:"field" default:"message" help:"The field that holds the text. An event without it is left alone."`
	Target           event.Path            `toml:"target" help:"The field to replace with the whole document. Default: it is not stored."`
	XPath            sdk.Table[event.Path] `toml:"xpath" help:"XPath 1.0 expressions, each with the field that gets its results as text."`
	Namespaces       map[string]string     `toml:"namespaces" help:"The expressions' prefixes, each with its URI. Default: the document's own prefixes."`
	RemoveNamespaces bool                  `toml:"remove_namespaces" help:"Whether the expressions see the document without its namespaces."`
	ForceArray       bool                  `toml:"force_array" default:"true" help:"Whether a lone child element, or a lone result, is a list too."`
	ForceContent     bool                  `toml:"force_content" help:"Whether an element with nothing but text is an object too, with the key content."`
	SuppressEmpty    bool                  `toml:"suppress_empty" default:"true" help:"Whether empty elements are left out or null, and not empty objects."`
	Strict           bool                  `toml:"strict" default:"true" help:"Whether the expressions need a well-formed document. Otherwise they see what comes before the first fault."`
	edit.SuccessSettings
	TagOnFailure []string `toml:"tag_on_failure" default:"_xmlparsefailure" help:"The tags of an event whose text is not XML, or passes a limit."`
	compat.Logstash
}

// Spec describes the xml filter.
func Spec() sdk.Spec[sdk.Filter] {
	return sdk.NewSpec("xml", "Parses a field that holds XML, whole or by XPath.", build)
}

type filter struct {
	config
	queries []*query
	success *edit.Success
}

func build(c config) (sdk.Filter, error) {
	success, err := c.Success()
	f := &filter{config: c, success: success}
	errs := []error{err}
	if c.Target.IsZero() && len(c.XPath) == 0 && !c.FollowsLogstash() {
		errs = append(errs, sdk.Invalid("target", "give this, xpath or both"))
	}
	for _, entry := range c.XPath {
		q, err := newQuery(entry.Key, c.Namespaces, entry.Value)
		if err != nil {
			errs = append(errs, sdk.Invalid("xpath", "%q is not an XPath expression: %w", entry.Key, err))
		}
		f.queries = append(f.queries, q)
	}
	return edit.Func(f.apply), errors.Join(errs...)
}

func (f *filter) apply(e *event.Event, s *edit.Scratch) {
	source := e.Get(f.Field)
	if !field.Truthy(source) {
		return
	}
	if field.Len(source) == 1 {
		source = shape.First(source)
	}
	if len(bytes.TrimSpace(source.Bytes())) == 0 {
		return
	}
	if f.store(e, source, s) {
		f.success.Apply(e, s)
	}
}

// store reports whether it has set any field and all went well. It tags the event if not all did.
func (f *filter) store(e *event.Event, source event.Value, s *edit.Scratch) bool {
	// A node's share covers the decoder's garbage, and the text's its copies up to the JSON.
	const nodeSize, textCopies = 256, 4
	text := source.Bytes()
	nodes := 1 + 2*bytes.Count(text, []byte("<")) - bytes.Count(text, []byte("</")) + bytes.Count(text, []byte("="))
	if source.Kind() != event.String || !e.Reserve(nodes*nodeSize+textCopies*len(text)) {
		e.Fail(func() string { return f.Field.String() + " is " + edit.Describe(source) + ", not text" }, f.TagOnFailure...)
		return false
	}
	copied := string(text)
	d, outermost, fault := parse(copied, nodes)
	if fault.err != nil && (f.Strict || errors.Is(fault.err, errTooDeep)) {
		f.failToParse(e, copied, fault)
		return false
	}
	stored, ok := f.storeQueries(e, d, s)
	switch {
	case !ok, f.Target.IsZero():
		return stored && ok
	case fault.err != nil:
		f.failToParse(e, copied, fault)
		return false
	}
	s.Text = converter{d, &f.config}.appendElement(s.Text[:0], outermost)
	if !e.Set(f.Target, event.ParseJSON(s.Text)) {
		edit.FailToSet(e, f.Target, f.TagOnFailure)
		return false
	}
	return true
}

// storeQueries reports whether it has set any field, and whether all went well. It tags the event if not.
func (f *filter) storeQueries(e *event.Event, d document, s *edit.Scratch) (stored, ok bool) {
	for _, q := range f.queries {
		results, ok := q.run(e, d, &f.config, s)
		if !ok {
			e.Fail(func() string {
				return "the XPath expression for " + q.target.String() + " failed, or took too much time or memory"
			}, f.TagOnFailure...)
			return stored, false
		}
		if results > 0 && !e.Set(q.target, f.endResults(results, s)) {
			edit.FailToSet(e, q.target, f.TagOnFailure)
			return stored, false
		}
		stored = stored || results > 0
	}
	return stored, true
}

func (f *filter) failToParse(e *event.Event, text string, fault fault) {
	e.Fail(func() string { return f.Field.String() + ", " + fault.describe(text) }, f.TagOnFailure...)
}

func (f *filter) endResults(results int, s *edit.Scratch) event.Value {
	if results == 1 && !f.ForceArray {
		return shape.First(s.EndList())
	}
	return s.EndList()
}
