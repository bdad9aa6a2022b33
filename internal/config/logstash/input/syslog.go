package input

import (
	"context"
	"strconv"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config/logstash/filter"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/config/logstash/syntax"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/lang/field"
	"github.com/pipeline/pipeline/internal/settings"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// syslog listens on TCP and UDP. Logstash's is a grok and a date filter within an input, and so is this:
// the native syslog codec reads more formats, and would give other fields.
func syslog(o *plugin.Options) Input {
	in := Input{Native: plugin.NewNative("tcp"), second: plugin.NewNative("udp")}
	in.Name = "syslog-tcp"
	in.second.Name = "syslog-udp"
	address := o.Address(everyAddress, 514)
	in.Set("listen", "port", address)
	in.second.Set("listen", "port", address)
	in.Set("proxy_protocol", "proxy_protocol", o.Bool("proxy_protocol", false))

	c := in.useCodec(o, "plain", lines)
	if c.name == "multiline" {
		o.Refuse("datagrams cannot be joined: use a tcp input and a grok filter", "codec")
	}
	datagrams := *c
	if c.name == "plain" || c.name == "json" || c.name == "cef" && c.framing.Delimiter == "\n" {
		c.framing.KeepDelimiter = true
		datagrams.framing.Delimiter = ""
	}
	frame(o, &in.second, &datagrams)

	p := newSyslogParser(o)
	p.grok = in.embed(o, "grok_pattern", "grok", map[string][]string{
		"match":          {o.String("syslog_field", "message"), o.String("grok_pattern", "<%{POSINT:"+p.priority.String()+"}>%{SYSLOGLINE}")},
		"overwrite":      {o.String("syslog_field", "message")},
		"tag_on_failure": {"_grokparsefailure_sysloginput"},
	})
	dateOptions := map[string][]string{"match": {"timestamp", "MMM dd HH:mm:ss", "MMM  d HH:mm:ss", "MMM d HH:mm:ss", "ISO8601"}}
	for _, name := range []string{"locale", "timezone"} {
		if value := o.String(name, ""); value != "" {
			dateOptions[name] = []string{value}
		}
	}
	p.date = in.embed(o, "timezone", "date", dateOptions)
	in.finish = p.parse

	host := ecsField(o, "[host][ip]", "host")
	in.origin = func(recorded event.Value, to *origin) { to.force(host, member(recorded, "peer", "ip")) }
	return in
}

// embed builds one of Logstash's filters for an input's own use. Its faults are put down to an option.
func (in *Input) embed(o *plugin.Options, option, name string, options map[string][]string) sdk.Filter {
	at := o.Position(option)
	options["ecs_compatibility"] = []string{o.ByECS("v8", "disabled")}
	block := &syntax.Plugin{Position: at, Name: name}
	for key, texts := range options {
		list := syntax.Value{Position: at, Kind: syntax.List}
		for _, text := range texts {
			list.Items = append(list.Items, syntax.Value{Position: at, Text: text})
		}
		block.Options = append(block.Options, syntax.Entry{Position: at, Key: key, Value: list})
	}
	own := plugin.NewOptions(o.Context, "filter", block)
	declared := filter.Table().Plugins[name](own)
	success := plugin.FilterSuccess(own)
	if !own.Finish() {
		return nil // which has been reported, so nothing will run
	}
	built, err := declared.Build(success)
	for _, fault := range settings.Errors(err) {
		o.Fail(option, "%v", fault.Err)
	}
	if holder, ok := built.(interface{ Assets() []sdk.Asset }); ok && err == nil {
		in.assets = append(in.assets, holder.Assets()...)
	}
	return built
}

type syslogParser struct {
	grok, date  sdk.Filter
	ecs         bool
	serviceType string
	// The labels are nil if events get none.
	facilities, severities []string

	priority, facility, severity, facilityLabel, severityLabel field.Ref
	timestamp, isoTimestamp, service                           field.Ref
}

func newSyslogParser(o *plugin.Options) *syslogParser {
	p := &syslogParser{
		ecs:         o.ECS(),
		serviceType: o.String("service_type", "system"),
		facilities: o.Strings("facility_labels", "kernel", "user-level", "mail", "system", "security/authorization", "syslogd",
			"line printer", "network news", "UUCP", "clock", "security/authorization", "FTP", "NTP", "log audit", "log alert", "clock",
			"local0", "local1", "local2", "local3", "local4", "local5", "local6", "local7"),
		severities: o.Strings("severity_labels", "Emergency", "Alert", "Critical", "Error", "Warning", "Notice", "Informational", "Debug"),

		priority:      ecsField(o, "[log][syslog][priority]", "priority"),
		facility:      ecsField(o, "[log][syslog][facility][code]", "facility"),
		severity:      ecsField(o, "[log][syslog][severity][code]", "severity"),
		facilityLabel: ecsField(o, "[log][syslog][facility][name]", "facility_label"),
		severityLabel: ecsField(o, "[log][syslog][severity][name]", "severity_label"),
		timestamp:     field.Of("timestamp"),
		isoTimestamp:  field.Of("timestamp8601"),
		service:       field.Of("service", "type"),
	}
	if !o.Bool("use_labels", true) {
		p.facilities = nil
		p.severities = nil
	}
	return p
}

func (p *syslogParser) parse(e *event.Event, _ *edit.Scratch) {
	one := []*event.Event{e}
	_ = p.grok.Filter(context.Background(), one) // neither filter can fail

	priority, _ := strconv.ParseUint(p.priority.Get(e).String(), 10, 31) // none counts as 0, as in Logstash
	const severities = 8
	p.priority.Set(e, event.Int(int64(priority)))
	setCode(e, p.facility, p.facilityLabel, int(priority/severities), p.facilities)
	setCode(e, p.severity, p.severityLabel, int(priority%severities), p.severities)

	if !p.ecs {
		p.timestamp.Set(e, p.isoTimestamp.Get(e))
	}
	_ = p.date.Filter(context.Background(), one)
	if !p.ecs {
		return
	}
	p.timestamp.Remove(e)
	if p.serviceType != "" && !p.service.Get(e).Exists() {
		p.service.Set(e, event.Text(p.serviceType))
	}
}

func setCode(e *event.Event, code, label field.Ref, n int, labels []string) {
	code.Set(e, event.Int(int64(n)))
	if n < len(labels) {
		label.Set(e, event.Text(labels[n]))
	}
}
