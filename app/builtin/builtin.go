// Package builtin lists the inputs, filters and outputs that the pipeline command has.
package builtin

import (
	"github.com/pipeline/pipeline/app"
	"github.com/pipeline/pipeline/filters/aggregate"
	"github.com/pipeline/pipeline/filters/cidr"
	"github.com/pipeline/pipeline/filters/clone"
	"github.com/pipeline/pipeline/filters/csv"
	"github.com/pipeline/pipeline/filters/date"
	dedot "github.com/pipeline/pipeline/filters/de_dot"
	"github.com/pipeline/pipeline/filters/dissect"
	"github.com/pipeline/pipeline/filters/dns"
	"github.com/pipeline/pipeline/filters/drop"
	"github.com/pipeline/pipeline/filters/fingerprint"
	"github.com/pipeline/pipeline/filters/geoip"
	"github.com/pipeline/pipeline/filters/grok"
	httpfilter "github.com/pipeline/pipeline/filters/http"
	"github.com/pipeline/pipeline/filters/json"
	jsonencode "github.com/pipeline/pipeline/filters/json_encode"
	"github.com/pipeline/pipeline/filters/kv"
	"github.com/pipeline/pipeline/filters/logfmt"
	"github.com/pipeline/pipeline/filters/mutate"
	"github.com/pipeline/pipeline/filters/prune"
	"github.com/pipeline/pipeline/filters/ruby"
	"github.com/pipeline/pipeline/filters/split"
	syslogpri "github.com/pipeline/pipeline/filters/syslog_pri"
	"github.com/pipeline/pipeline/filters/throttle"
	"github.com/pipeline/pipeline/filters/tld"
	"github.com/pipeline/pipeline/filters/translate"
	"github.com/pipeline/pipeline/filters/truncate"
	"github.com/pipeline/pipeline/filters/urldecode"
	"github.com/pipeline/pipeline/filters/useragent"
	"github.com/pipeline/pipeline/filters/uuid"
	"github.com/pipeline/pipeline/filters/xml"
	"github.com/pipeline/pipeline/inputs/beats"
	"github.com/pipeline/pipeline/inputs/bulk"
	deadletters "github.com/pipeline/pipeline/inputs/dead_letters"
	filein "github.com/pipeline/pipeline/inputs/file"
	"github.com/pipeline/pipeline/inputs/fluent"
	"github.com/pipeline/pipeline/inputs/gelf"
	"github.com/pipeline/pipeline/inputs/generator"
	httpin "github.com/pipeline/pipeline/inputs/http"
	kafkain "github.com/pipeline/pipeline/inputs/kafka"
	otlpin "github.com/pipeline/pipeline/inputs/otlp"
	pipelinein "github.com/pipeline/pipeline/inputs/pipeline"
	hecin "github.com/pipeline/pipeline/inputs/splunk_hec"
	"github.com/pipeline/pipeline/inputs/stdin"
	tcpin "github.com/pipeline/pipeline/inputs/tcp"
	"github.com/pipeline/pipeline/inputs/udp"
	"github.com/pipeline/pipeline/internal/plugin/host"
	"github.com/pipeline/pipeline/outputs/elasticsearch"
	"github.com/pipeline/pipeline/outputs/file"
	"github.com/pipeline/pipeline/outputs/forward"
	httpout "github.com/pipeline/pipeline/outputs/http"
	kafkaout "github.com/pipeline/pipeline/outputs/kafka"
	"github.com/pipeline/pipeline/outputs/loki"
	"github.com/pipeline/pipeline/outputs/null"
	otlpout "github.com/pipeline/pipeline/outputs/otlp"
	pipelineout "github.com/pipeline/pipeline/outputs/pipeline"
	"github.com/pipeline/pipeline/outputs/pull"
	"github.com/pipeline/pipeline/outputs/s3"
	splunkout "github.com/pipeline/pipeline/outputs/splunk_hec"
	"github.com/pipeline/pipeline/outputs/stdout"
	tcpout "github.com/pipeline/pipeline/outputs/tcp"
	udpout "github.com/pipeline/pipeline/outputs/udp"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// All returns every built-in component. The lists are new at each call, so the caller may change them.
func All() app.Components {
	return app.Components{
		Inputs: []sdk.Spec[sdk.Input]{
			beats.Spec(),
			bulk.Spec(),
			deadletters.Spec(),
			generator.Spec(),
			fluent.Spec(),
			gelf.Spec(),
			filein.Spec(),
			httpin.Spec(),
			kafkain.Spec(),
			otlpin.Spec(),
			hecin.Spec(),
			pipelinein.Spec(),
			stdin.Spec(),
			tcpin.Spec(),
			udp.Spec(),
			host.InputSpec(),
		},
		Filters: []sdk.Spec[sdk.Filter]{
			aggregate.Spec(),
			cidr.Spec(),
			clone.Spec(),
			csv.Spec(),
			date.Spec(),
			dedot.Spec(),
			dissect.Spec(),
			dns.Spec(),
			drop.Spec(),
			fingerprint.Spec(),
			geoip.Spec(),
			grok.Spec(),
			httpfilter.Spec(),
			json.Spec(),
			jsonencode.Spec(),
			kv.Spec(),
			logfmt.Spec(),
			mutate.Spec(),
			prune.Spec(),
			ruby.Spec(),
			split.Spec(),
			syslogpri.Spec(),
			throttle.Spec(),
			tld.Spec(),
			translate.Spec(),
			truncate.Spec(),
			urldecode.Spec(),
			useragent.Spec(),
			uuid.Spec(),
			xml.Spec(),
			host.FilterSpec(),
		},
		Outputs: []sdk.Spec[sdk.Output]{
			elasticsearch.Spec(),
			file.Spec(),
			forward.Spec(),
			httpout.Spec(),
			kafkaout.Spec(),
			loki.Spec(),
			null.Spec(),
			otlpout.Spec(),
			pipelineout.Spec(),
			pull.Spec(),
			s3.Spec(),
			splunkout.Spec(),
			stdout.Spec(),
			tcpout.Spec(),
			udpout.Spec(),
			host.OutputSpec(),
		},
	}
}
