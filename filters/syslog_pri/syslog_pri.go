// Package syslogpri splits a syslog priority into its facility and severity.
package syslogpri

import (
	"bytes"
	"fmt"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/filters/internal/shape"
	"github.com/pipeline/pipeline/internal/compat"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/lang/field"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// defaultPriority is user-level and notice, which RFC 3164 gives a message without one.
const defaultPriority = 13

type config struct {
	Field          event.Path `toml:"field" help:"The field that holds the priority. Without it an event has 13. Default: log.syslog.priority, or with legacy names syslog_pri."`
	Names          string     `toml:"names" default:"ecs" enum:"ecs,legacy" help:"Whether the results are log.syslog.facility.code and so on, or syslog_facility_code and so on."`
	UseLabels      bool       `toml:"use_labels" default:"true" help:"Whether the facility and the severity are named, beside their codes."`
	FacilityLabels []string   `toml:"facility_labels" default:"kernel,user-level,mail,daemon,security/authorization,syslogd,line printer,network news,uucp,clock,security/authorization,ftp,ntp,log audit,log alert,clock,local0,local1,local2,local3,local4,local5,local6,local7" help:"The facilities' names, by code."`
	SeverityLabels []string   `toml:"severity_labels" default:"emergency,alert,critical,error,warning,notice,informational,debug" help:"The severities' names, by code."`
	edit.SuccessSettings
	TagOnFailure []string `toml:"tag_on_failure" default:"_syslogpriparsefailure" help:"The tags of an event whose priority is no number, or has a facility without a name."`
	compat.Logstash
}

// Spec describes the syslog_pri filter.
func Spec() sdk.Spec[sdk.Filter] {
	return sdk.NewSpec("syslog_pri", "Splits a syslog priority into its facility and its severity.", build)
}

type filter struct {
	config
	shape *shape.Shape
	// usual has the results for the priorities that syslog defines.
	usual   [192]shape.Object
	success *edit.Success
}

func build(c config) (sdk.Filter, error) {
	source := event.PathOf("log", "syslog", "priority")
	target := event.PathOf("log", "syslog")
	fields := [][]string{{"facility", "code"}, {"facility", "name"}, {"severity", "code"}, {"severity", "name"}}
	if c.Names == "legacy" {
		source = event.PathOf("syslog_pri")
		target = event.Path{}
		fields = [][]string{{"syslog_facility_code"}, {"syslog_facility"}, {"syslog_severity_code"}, {"syslog_severity"}}
	}
	if c.Field.IsZero() {
		c.Field = source
	}
	success, err := c.Success()
	f := &filter{config: c, shape: shape.New(target, fields), success: success}
	for priority := range f.usual {
		f.usual[priority] = f.describe(int64(priority))
	}
	return edit.WithAssets([]sdk.Asset{{Size: 64 << 10}}, f.apply), err
}

func (f *filter) apply(e *event.Event, s *edit.Scratch) {
	priority, ok := f.priority(e)
	if ok {
		ok = f.shape.Merge(e, f.result(priority)) && (!f.UseLabels || priority>>3 < int64(len(f.FacilityLabels)))
	}
	if !ok {
		e.Fail(func() string { return f.whyNot(e) }, f.TagOnFailure...)
	}
	if ok || f.FollowsLogstash() {
		f.success.Apply(e, s)
	}
}

func (f *filter) whyNot(e *event.Event) string {
	switch priority, ok := f.priority(e); {
	case !ok:
		return fmt.Sprintf("%s is %s, not a priority", f.Field, edit.Describe(e.Get(f.Field)))
	case f.UseLabels && priority>>3 >= int64(len(f.FacilityLabels)):
		return fmt.Sprintf("the priority %d has the facility %d, for which there is no label", priority, priority>>3)
	}
	return edit.WhyNotFilled(e, event.Path{})
}

func (f *filter) priority(e *event.Event) (_ int64, ok bool) {
	v := e.Get(f.Field)
	if !field.Truthy(v) {
		return defaultPriority, true
	}
	text := bytes.TrimSpace(shape.First(v).Bytes())
	if f.FollowsLogstash() { // which takes the number that the text begins with, or else 0
		n, _ := edit.Integer(text[:edit.NumberLength(text)]).Int()
		return n, true
	}
	n, ok := edit.Integer(text).Int()
	return n, ok && n >= 0
}

func (f *filter) result(priority int64) *shape.Object {
	if uint64(priority) < uint64(len(f.usual)) {
		return &f.usual[priority]
	}
	return new(f.describe(priority))
}

func (f *filter) describe(priority int64) shape.Object {
	facility, severity := priority>>3, priority&7
	values := [4]event.Value{0: event.Int(facility), 2: event.Int(severity)}
	if f.UseLabels && facility < int64(len(f.FacilityLabels)) {
		values[1] = label(f.FacilityLabels, facility)
		values[3] = label(f.SeverityLabels, severity)
	}
	return f.shape.Object(values[:])
}

func label(labels []string, code int64) event.Value {
	if uint64(code) >= uint64(len(labels)) {
		return event.Value{}
	}
	return event.Text(labels[code])
}
