// Package otlp is the output that exports events as OpenTelemetry log records, over HTTP or gRPC.
//
// It reads the event that the otlp input makes, as internal/transport/otlp describes it. Any other field
// becomes an attribute of the record, and so does one of those that has another type.
package otlp

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/transport/otlp"
	"github.com/pipeline/pipeline/outputs/internal/encoder"
	"github.com/pipeline/pipeline/outputs/internal/httpclient"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type settings struct {
	URL      sdk.Secret                `toml:"url" required:"true" help:"The receiver, such as http://localhost:4318, or http://localhost:4317 for gRPC. Over HTTP, a URL without a path gets /v1/logs."`
	Protocol string                    `toml:"protocol" default:"http" enum:"http,grpc" help:"How to send the protobuf messages."`
	Resource map[string]event.Template `toml:"resource" help:"Resource attributes, each a template, such as \"service.name\". An event's own attributes take precedence, and one whose field is missing is left out."`
	httpclient.Settings
}

// Spec describes the otlp output.
func Spec() sdk.Spec[sdk.Output] {
	spec := sdk.NewSpec("otlp", "Exports events as OpenTelemetry log records, over HTTP or gRPC.", build)
	spec.Concurrent = true
	return spec
}

func build(s settings) (sdk.Output, error) {
	target, urlErr := httpclient.ParseURL("url", s.URL)
	client, clientErr := s.Client(target)
	if err := errors.Join(urlErr, clientErr); err != nil {
		return nil, err
	}
	client.GRPC = s.Protocol == "grpc"
	hasPath := strings.Trim(target.Path, "/") != ""
	switch {
	case client.GRPC && (hasPath || target.RawQuery != ""):
		return nil, sdk.Invalid("url", "can have no path with gRPC: write one such as http://localhost:4317")
	case client.GRPC && s.Compression == "zstd":
		return nil, sdk.Invalid("compression", `with gRPC it is "gzip" or "none"`)
	case client.GRPC:
		target.Path = otlp.GRPCMethod
	case !hasPath:
		target.Path = otlp.HTTPPath
	}
	o := &output{Client: client, url: target, largeRecords: semaphore.NewWeighted(allTurns)}
	for _, key := range slices.Sorted(maps.Keys(s.Resource)) {
		o.templates = append(o.templates, templated{[]byte(key), s.Resource[key]})
	}
	return o, nil
}

type output struct {
	*httpclient.Client
	url       *url.URL
	templates []templated // of the resource

	logger   *slog.Logger
	memory   *accounting.Account
	rejected atomic.Int64 // records, in partial successes
	// largeRecords gives a turn to each request that holds a large event's record. One that the account has
	// no room for takes all the turns.
	largeRecords *semaphore.Weighted
}

// templated is an attribute from the settings.
type templated struct {
	key   []byte
	value event.Template
}

func (o *output) Open(ctx context.Context, env sdk.Env) error {
	o.logger = env.Log
	o.memory = env.Memory
	return o.Client.Open(ctx, env)
}

var protobufHeader = http.Header{"Content-Type": {"application/x-protobuf"}}

func (o *output) Write(ctx context.Context, d *sdk.Delivery) error {
	return o.Deliver(d, func(part httpclient.Part) error {
		var response []byte
		groupSize := min(maxGroup, o.memory.BufferSize())
		r := httpclient.Request{
			URL:    o.url,
			Header: protobufHeader,
			Body:   func(s *encoder.Stream) error { return o.encode(ctx, s, part, groupSize) },
			Response: func(body io.Reader) (err error) {
				response, err = o.readResponse(body)
				return err
			},
			Headers:        func(header, _ http.Header) error { return o.checkResponse(header, response) },
			ResponseMemory: responseCharge,
		}
		if o.GRPC {
			r.Headers = o.grpcStatus
		}
		if err := o.Do(ctx, r); err != nil {
			return judge(err)
		}
		return o.partialSuccess(response, part.To-part.From)
	})
}

// Measure implements sdk.Measurer.
func (o *output) Measure() []sdk.Metric {
	return []sdk.Metric{{Name: "otlp_rejected_records_total", Help: "Records that the receiver has rejected without saying which.", Value: float64(o.rejected.Load())}}
}
