package filter

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/edit/pairs"
	"github.com/pipeline/pipeline/internal/lang/field"
	"github.com/pipeline/pipeline/internal/lang/regex"
)

// The limits of one event's text. Past any of them the filter fails.
const (
	kvMaxDepth  = 32  // of recursion
	kvMaxPasses = 256 // over the text: an unclosed quote is looked for to its end, once for each pair
	kvMaxPrefix = 256
)

var errKVLimit = fmt.Errorf("the text has more than %d pairs or %d levels, or quotes that are never closed, or the prefix has more than %d bytes",
	edit.MaxFields, kvMaxDepth, kvMaxPrefix)

type kvParser struct {
	source, target   field.Ref
	pair             *regex.Regexp
	keys, values     pairs.Cleaner
	prefix           field.Template
	include, exclude []field.Template
	defaults         []event.Value // keys and values in turn
	distinct         bool
	keepsEmpty       bool
	recursive        bool
	timeoutTag       string
	failureTags      []string
}

func kvFilter(o *plugin.Options) plugin.Filter {
	p := &kvParser{
		source:      o.Field("source", "message"),
		target:      o.Field("target", ""),
		pair:        kvPairPattern(o),
		keys:        kvCleaner(o, "key"),
		values:      kvCleaner(o, "value"),
		prefix:      o.Template("prefix", ""),
		include:     o.Templates("include_keys"),
		exclude:     o.Templates("exclude_keys"),
		distinct:    !o.Bool("allow_duplicate_values", true),
		keepsEmpty:  o.Bool("allow_empty_values", false),
		recursive:   o.Bool("recursive", false),
		timeoutTag:  o.String("tag_on_timeout", "_kv_filter_timeout"),
		failureTags: o.Strings("tag_on_failure", "_kv_filter_error"),
	}
	for _, entry := range o.Hash("default_keys") {
		value, err := event.ValueOf(entry.Value.Any())
		o.Check("default_keys", err)
		p.defaults = append(p.defaults, event.Text(entry.Key), value)
	}
	if p.pair == nil {
		return plugin.Filter{}
	}
	return eachEventTagging(append([]string{p.timeoutTag}, p.failureTags...), p.apply, p.pair.Asset())
}

// kvScan is the work on one event. Pairs wait in s.Values, a key and then its value.
type kvScan struct {
	*kvParser
	e       *event.Event
	s       *edit.Scratch
	start   []byte // the prefix of every key
	maxRead int
	found   int
}

func (p *kvParser) apply(e *event.Event, s *edit.Scratch) bool {
	v := p.source.Get(e)
	s.Values = s.Values[:0]
	s.Text = p.prefix.Append(s.Text[:0], e)
	scan := kvScan{kvParser: p, e: e, s: s, start: s.Text, maxRead: s.Matcher.Read + kvMaxPasses*(len(v.Bytes())+1)}
	err := scan.source(v)
	for i := 0; i < len(p.defaults); i += 2 {
		if !pairs.Has(s.Values, p.defaults[i].String()) {
			s.Values = append(s.Values, p.defaults[i:i+2]...)
		}
	}
	switch {
	case errors.Is(err, regex.ErrTimeout):
		e.Fail(func() string { return p.source.String() + ": " + err.Error() }, p.timeoutTag)
	case err == nil && len(s.Values) == 0:
	case err == nil && p.store(e, s):
		return true
	case err == nil:
		fail(e, func() string { return edit.WhyNotFilled(e, p.target.Path()) }, p.failureTags...)
	default:
		fail(e, func() string { return p.source.String() + ": " + err.Error() }, p.failureTags...)
	}
	return false
}

func (k *kvScan) source(v event.Value) error {
	if v.Kind() == event.String {
		return k.text(v.Bytes(), 0)
	}
	for element := range v.Elements() {
		if element.Kind() != event.String {
			continue
		}
		if err := k.text(element.Bytes(), 0); err != nil {
			return err
		}
	}
	return nil
}

// text appends the pairs of a text to s.Values.
func (k *kvScan) text(text []byte, depth int) error {
	s := k.s
	first := len(s.Values)
	for from := 0; from < len(text); {
		match, err := s.Search(k.pair, text, from)
		if err != nil {
			return err
		}
		if match == nil {
			break
		}
		k.add(kvGroups(text, match))
		if k.found > edit.MaxFields || s.Matcher.Read > k.maxRead || len(k.start) > kvMaxPrefix || depth > kvMaxDepth {
			return errKVLimit
		}
		from = match[1]
	}
	if !k.recursive {
		return nil
	}
	for i, end := first+1, len(s.Values); i < end; i += 2 {
		if err := k.text(s.Values[i].Bytes(), depth+1); err != nil {
			return err
		}
		if inner := s.Values[end:]; len(inner) > 0 {
			s.Values[i] = k.object(nil, inner, s)
		}
		s.Values = s.Values[:end]
	}
	return nil
}

func (k *kvScan) add(key, value []byte) {
	s := k.s
	if len(value) == 0 && !k.keepsEmpty {
		return
	}
	key = k.keys.Clean(key, s)
	if len(k.include) > 0 && !k.lists(k.include, key) || k.lists(k.exclude, key) {
		return
	}
	if start := len(s.Text); len(k.start) > 0 {
		s.Text = append(append(s.Text, k.start...), key...)
		key = s.Text[start:]
	}
	s.Values = append(s.Values, event.TextBytes(key), event.TextBytes(k.values.Clean(value, s)))
	k.found++
}

// lists reports whether one of the templates gives the key. It uses s.List.
func (k *kvScan) lists(templates []field.Template, key []byte) bool {
	return slices.ContainsFunc(templates, func(t field.Template) bool {
		if t.IsLiteral() {
			return t.String() == string(key)
		}
		k.s.List = t.Append(k.s.List[:0], k.e)
		return string(k.s.List) == string(key)
	})
}

// object builds the object of some pairs in dst.
func (p *kvParser) object(dst []byte, found []event.Value, s *edit.Scratch) event.Value {
	dst = append(dst, '{')
	for key, value := range pairs.Grouped(found, p.distinct, s) {
		dst = value.AppendJSON(field.AppendKey(dst, key))
	}
	return event.ParseJSON(append(dst, '}'))
}

func (p *kvParser) store(e *event.Event, s *edit.Scratch) bool {
	if !edit.Reserve(e, s.Values...) {
		return false
	}
	if !p.target.IsZero() {
		return p.target.Set(e, p.object(s.Text[len(s.Text):], s.Values, s))
	}
	for key, value := range pairs.Grouped(s.Values, p.distinct, s) {
		if !field.SetNamed(e, key, value) {
			return false
		}
	}
	return true
}
