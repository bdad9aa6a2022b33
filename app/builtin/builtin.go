// Package builtin lists the inputs, filters and outputs that the pipeline command has.
package builtin

import (
	"github.com/pipeline/pipeline/app"
	"github.com/pipeline/pipeline/filters/csv"
	"github.com/pipeline/pipeline/filters/date"
	"github.com/pipeline/pipeline/filters/dissect"
	"github.com/pipeline/pipeline/filters/drop"
	"github.com/pipeline/pipeline/filters/fingerprint"
	"github.com/pipeline/pipeline/filters/grok"
	"github.com/pipeline/pipeline/filters/json"
	"github.com/pipeline/pipeline/filters/kv"
	"github.com/pipeline/pipeline/filters/mutate"
	"github.com/pipeline/pipeline/filters/split"
	"github.com/pipeline/pipeline/filters/translate"
	"github.com/pipeline/pipeline/inputs/beats"
	"github.com/pipeline/pipeline/inputs/bulk"
	"github.com/pipeline/pipeline/inputs/fluent"
	"github.com/pipeline/pipeline/inputs/gelf"
	"github.com/pipeline/pipeline/inputs/generator"
	httpin "github.com/pipeline/pipeline/inputs/http"
	kafkain "github.com/pipeline/pipeline/inputs/kafka"
	otlpin "github.com/pipeline/pipeline/inputs/otlp"
	hecin "github.com/pipeline/pipeline/inputs/splunkhec"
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
	"github.com/pipeline/pipeline/outputs/pull"
	"github.com/pipeline/pipeline/outputs/s3"
	splunkout "github.com/pipeline/pipeline/outputs/splunkhec"
	"github.com/pipeline/pipeline/outputs/stdout"
	tcpout "github.com/pipeline/pipeline/outputs/tcp"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// All returns every built-in component. The lists are new at each call, so the caller may change them.
func All() app.Components {
	return app.Components{
		Inputs: []sdk.Spec[sdk.Input]{
			beats.Spec(),
			bulk.Spec(),
			generator.Spec(),
			fluent.Spec(),
			gelf.Spec(),
			httpin.Spec(),
			kafkain.Spec(),
			otlpin.Spec(),
			hecin.Spec(),
			stdin.Spec(),
			tcpin.Spec(),
			udp.Spec(),
			host.InputSpec(),
		},
		Filters: []sdk.Spec[sdk.Filter]{
			csv.Spec(),
			date.Spec(),
			dissect.Spec(),
			drop.Spec(),
			fingerprint.Spec(),
			grok.Spec(),
			json.Spec(),
			kv.Spec(),
			mutate.Spec(),
			split.Spec(),
			translate.Spec(),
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
			pull.Spec(),
			s3.Spec(),
			splunkout.Spec(),
			stdout.Spec(),
			tcpout.Spec(),
			host.OutputSpec(),
		},
	}
}
