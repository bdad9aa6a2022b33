// Package date reads an event's time from one of its fields.
package date

import (
	"errors"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/filters/internal/shape"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/lang/dates"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type config struct {
	Field    event.Path     `toml:"field" required:"true" help:"The field that holds the time. An event without it is left alone."`
	Formats  []dates.Format `toml:"formats" required:"true" help:"The formats to try, in order: ISO8601, UNIX, UNIX_MS, TAI64N, or a Joda pattern such as dd/MMM/yyyy:HH:mm:ss Z."`
	Timezone event.Template `toml:"timezone" help:"The zone of a time that names none: such as Europe/Paris or +02:00, or a template. Default: the machine's."`
	Target   event.Path     `toml:"target" default:"@timestamp" help:"The field to set, to the time in UTC."`
	edit.SuccessSettings
	TagOnFailure []string `toml:"tag_on_failure" default:"_dateparsefailure" help:"The tags of an event whose time fits no format."`
}

// Spec describes the date filter.
func Spec() sdk.Spec[sdk.Filter] {
	return sdk.NewSpec("date", "Reads a time from a field, and makes it the event's @timestamp.", build)
}

type filter struct {
	config
	success *edit.Success
	zone    *time.Location // nil if each event names its own
}

func build(c config) (sdk.Filter, error) {
	success, err := c.Success()
	f := &filter{config: c, success: success}
	if c.Timezone.IsZero() {
		f.zone = time.Local
	} else if c.Timezone.IsLiteral() {
		f.zone = dates.Zone([]byte(c.Timezone.String()))
		if f.zone == nil {
			err = errors.Join(err, sdk.Invalid("timezone", "%q is not a zone: write such as UTC, Europe/Paris or +02:00", c.Timezone))
		}
	}
	return edit.Func(f.apply), err
}

func (f *filter) apply(e *event.Event, s *edit.Scratch) {
	v := e.Get(f.Field)
	if v.Kind() <= event.Null {
		return
	}
	d := dates.Defaults{Zone: f.zone, Now: e.Received()}
	if d.Zone == nil {
		s.Text = f.Timezone.Append(s.Text[:0], e)
		d.Zone = dates.Zone(s.Text)
	}
	var text [32]byte
	switch t, ok := f.parse(v, d); {
	case d.Zone == nil:
		e.Fail(func() string { return "the timezone " + edit.Quote(s.Text) + " is not known" }, f.TagOnFailure...)
	case !ok:
		e.Fail(func() string { return f.whyNoneFits(v, d) }, f.TagOnFailure...)
	case !e.Set(f.Target, event.Timestamp(text[:0], t)):
		edit.FailToSet(e, f.Target, f.TagOnFailure)
	default:
		f.success.Apply(e, s)
	}
}

// whyNoneFits explains a list by its first element.
func (f *filter) whyNoneFits(v event.Value, d dates.Defaults) string {
	return f.Field.String() + " is " + edit.Describe(v) + ", which fits none of the formats: " + dates.Explain(f.Formats, shape.First(v).Bytes(), d)
}

// parse reads a value, or the first element of a list that fits.
func (f *filter) parse(v event.Value, d dates.Defaults) (time.Time, bool) {
	for element := range v.Elements() {
		if t, ok := f.parseText(element.Bytes(), d); ok {
			return t, true
		}
	}
	return f.parseText(v.Bytes(), d)
}

func (f *filter) parseText(text []byte, d dates.Defaults) (time.Time, bool) {
	for i := range f.Formats {
		if t, ok := f.Formats[i].Parse(text, d); ok {
			return t, true
		}
	}
	return time.Time{}, false
}
