package filter

import (
	"slices"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/lang/dates"
	"github.com/pipeline/pipeline/internal/lang/field"
)

type dateReader struct {
	source, target field.Ref
	formats        []dates.Exact
	zone           *time.Location // nil if each event names its own
	zoneName       field.Template
	failureTags    []string
}

func dateFilter(o *plugin.Options) plugin.Filter {
	r := &dateReader{
		target:      o.Field("target", "@timestamp"),
		zoneName:    o.Template("timezone", ""),
		failureTags: o.Strings("tag_on_failure", "_dateparsefailure"),
	}
	r.readMatch(o)
	switch {
	case !o.Has("timezone"):
		r.zone = time.Local
	case r.zoneName.IsLiteral():
		r.zone = dates.Zone([]byte(r.zoneName.String()))
		if r.zone == nil {
			o.Fail("timezone", "%q is not a zone: write such as UTC, Europe/Paris or +02:00", r.zoneName)
		}
	}
	return eachEventTagging(r.failureTags, r.apply)
}

func (r *dateReader) readMatch(o *plugin.Options) {
	locale, known := dates.FindLocale(o.String("locale", "en"))
	match := o.List("match")
	if len(match) < 2 {
		o.Fail("match", `must be a field and at least one format, such as ["time", "ISO8601"]`)
		return
	}
	r.source = o.ParseField("match", match[0].String())
	needsLocale := false
	for _, item := range match[1:] {
		format, err := dates.CompileExact(item.String(), locale)
		if err != nil {
			o.FailAt(item.Position, "match", "%v", err)
		} else if format.Slip != "" {
			o.Note("match", "%q is read as in Logstash, but %s", item, format.Slip)
		}
		needsLocale = needsLocale || format.HasNames
		r.formats = append(r.formats, format)
	}
	if needsLocale && !known {
		o.Note("locale", "the language is not known, so months and weekdays are read in English")
	}
	if r.source.IsTimestamp() {
		o.Note("match", "@timestamp is a time already, and as in Logstash no format fits it: remove this filter")
		r.formats = nil
	}
}

func (r *dateReader) apply(e *event.Event, s *edit.Scratch) bool {
	v := r.source.Get(e)
	if v.Kind() <= event.Null {
		return false
	}
	d := dates.Defaults{Zone: r.zone, Now: e.Received()}
	if d.Zone == nil {
		d.Zone = dates.Zone(r.zoneName.Value(e, s).Bytes())
	}
	var text [32]byte
	t, ok := r.parse(v, d)
	if ok && r.target.Set(e, event.Timestamp(text[:0], t.Truncate(time.Millisecond))) {
		return true
	}
	fail(e, func() string { return r.whyNot(e, v, d) }, r.failureTags...)
	return false
}

func (r *dateReader) whyNot(e *event.Event, v event.Value, d dates.Defaults) string {
	if _, ok := r.parse(v, d); ok {
		return edit.WhyNotSet(e, r.target.Path())
	}
	if d.Zone == nil {
		return "the timezone " + edit.Quote(r.zoneName.Append(nil, e)) + " is not known"
	}
	reason := r.source.String() + " is " + edit.Describe(v) + ", which fits none of the formats"
	if v.Kind() == event.Number && !slices.ContainsFunc(r.formats, func(f dates.Exact) bool { return f.Number != nil }) {
		return reason + ": only UNIX and UNIX_MS read a number"
	}
	if v.Kind() != event.String || len(r.formats) == 0 {
		return reason
	}
	var formats []dates.Format
	for _, exact := range r.formats {
		formats = append(formats, exact.Format())
	}
	return reason + ": " + dates.Explain(formats, v.Bytes(), d)
}

func (r *dateReader) parse(v event.Value, d dates.Defaults) (time.Time, bool) {
	for i := range r.formats {
		format := &r.formats[i]
		var parse dates.Parser
		switch {
		case v.Kind() == event.Number:
			parse = format.Number
		case v.Kind() == event.String && (d.Zone != nil || format.Number != nil):
			parse = format.Text
		}
		if parse == nil {
			continue
		}
		if t, ok := parse(v.Bytes(), d); ok {
			return t, true
		}
	}
	return time.Time{}, false
}
