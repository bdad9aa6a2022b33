package output

import (
	"io"
	"net/url"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/config/logstash/syntax"
	"github.com/pipeline/pipeline/internal/lang/field"
)

// mapping is the http output's option of that name, or a part of it: what to send in place of the event.
// A nil *mapping is the event itself.
type mapping struct {
	kind     syntax.Kind
	text     field.Template
	keys     []field.Template // of a hash
	children []*mapping
}

func readMapping(o *plugin.Options) *mapping {
	entries := o.Hash("mapping")
	if len(entries) == 0 {
		return nil
	}
	return newMapping(o, syntax.Value{Kind: syntax.Hash, Entries: entries})
}

func newMapping(o *plugin.Options, v syntax.Value) *mapping {
	m := &mapping{kind: v.Kind, text: o.ParseTemplate("mapping", v.Text)}
	for _, item := range v.Items {
		m.children = append(m.children, newMapping(o, item))
	}
	for _, entry := range v.Entries {
		m.keys = append(m.keys, o.ParseTemplate("mapping", entry.Key))
		m.children = append(m.children, newMapping(o, entry.Value))
	}
	return m
}

func (m *mapping) appendJSON(dst []byte, e *event.Event) []byte {
	switch m.kind {
	case syntax.Hash:
		dst = append(dst, '{')
		for i, child := range m.children {
			dst = child.appendJSON(field.AppendKey(dst, m.keys[i].Append(nil, e)), e)
		}
		return append(dst, '}')
	case syntax.List:
		dst = append(dst, '[')
		for _, child := range m.children {
			dst = child.appendJSON(field.Separate(dst), e)
		}
		return append(dst, ']')
	}
	return event.TextBytes(m.text.Append(nil, e)).AppendJSON(dst)
}

func (m *mapping) writeJSON(w io.Writer, e *event.Event) {
	_, _ = w.Write(m.appendJSON(nil, e)) // it keeps its first error
}

func (m *mapping) writeForm(w io.Writer, e *event.Event) {
	fields := e.Get(event.Path{})
	if m != nil {
		fields = event.ParseJSON(m.appendJSON(nil, e))
	}
	separator := ""
	for key, value := range fields.Members() {
		pair := url.QueryEscape(string(key)) + "=" + url.QueryEscape(string(field.AppendString(nil, value)))
		_, _ = io.WriteString(w, separator+pair) // it keeps its first error
		separator = "&"
	}
}
