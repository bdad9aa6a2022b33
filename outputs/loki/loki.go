// Package loki is the output that pushes events to Grafana Loki.
package loki

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/compat"
	"github.com/pipeline/pipeline/outputs/internal/encoder"
	"github.com/pipeline/pipeline/outputs/internal/httpclient"
	"github.com/pipeline/pipeline/outputs/internal/sorter"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	pushPath     = "/loki/api/v1/push"
	tenantHeader = "X-Scope-Orgid"

	leastRound = 128 << 10 // sorts about a thousand events whose streams alternate
	maxWrites  = 16
)

// The two embedded structs need names of their own.
type (
	encoding = encoder.Settings
	client   = httpclient.Settings
)

type settings struct {
	URL        sdk.Secret                `toml:"url" required:"true" help:"Loki's URL. /loki/api/v1/push is added unless it ends in /push."`
	Labels     map[string]event.Template `toml:"labels" help:"The labels of an event's stream, each a template. One whose field is missing is left out. Default, and where none is left: job = \"pipeline\"."`
	Metadata   map[string]event.Template `toml:"structured_metadata" help:"Like labels, but attached to the log line without creating streams. Use it for fields with many values. Needs Loki 3."`
	Tenant     event.Template            `toml:"tenant" help:"The tenant, as a template. An event that lacks its field is a dead letter."`
	MaxStreams int                       `toml:"max_streams" default:"5000" min:"1" help:"How many streams may be active. Events of further ones get _overflow for each label that varies."`
	encoding
	client

	logstash compat.Loki
}

// SetLoki is for a Logstash config.
func (s *settings) SetLoki(l compat.Loki) { s.logstash = l }

// Spec describes the loki output.
func Spec() sdk.Spec[sdk.Output] {
	spec := sdk.NewSpec("loki", "Pushes events to Grafana Loki, in streams named by templated labels.", build)
	spec.Concurrent = true
	spec.Defaults = map[string]string{"batch.linger": "100ms"}
	return spec
}

func build(s settings) (sdk.Output, error) {
	target, urlErr := httpclient.ParseURL("url", s.URL)
	codec, codecErr := s.Encoder()
	labels, labelsErr := newLabels("labels", s.Labels, s.logstash.Labels)
	metadata, metadataErr := newLabels("structured_metadata", s.Metadata, s.logstash.Metadata)
	c, clientErr := s.Client(target)
	if err := errors.Join(urlErr, codecErr, labelsErr, metadataErr, clientErr, s.check()); err != nil {
		return nil, err
	}
	if !strings.HasSuffix(target.Path, "/push") {
		target.Path = strings.TrimSuffix(strings.TrimRight(target.Path, "/"), pushPath) + pushPath
	}
	return &output{Client: c, url: target, codec: codec, labels: labels, metadata: metadata, tenant: s.Tenant,
		active: &activeStreams{limit: s.MaxStreams}}, nil
}

func (s settings) check() error {
	if s.Compression == "zstd" {
		return sdk.Invalid("compression", `Loki cannot read zstd: use "gzip"`)
	}
	if s.Tenant.IsZero() {
		return nil
	}
	for name := range s.Headers {
		if http.CanonicalHeaderKey(name) == tenantHeader {
			return sdk.Invalid("tenant", "give either this or the header %s, not both", name)
		}
	}
	if s.Tenant.IsLiteral() && !isTenant(s.Tenant.String()) {
		return sdk.Invalid("tenant", "%s", tenantRule)
	}
	return nil
}

type output struct {
	*httpclient.Client
	url              *url.URL
	codec            encoder.Encoder
	labels, metadata labels
	tenant           event.Template
	active           *activeStreams

	logger *slog.Logger
	memory *accounting.Account
	// sorting has a place for each write that may be under way. They share sortingMemory equally.
	sorting chan struct{}
}

func (o *output) Open(ctx context.Context, env sdk.Env) error {
	o.logger = env.Log
	o.memory = env.Memory
	o.active.memory = env.Memory
	o.sorting = make(chan struct{}, min(max(o.sortingMemory()/leastRound, 1), maxWrites))
	return o.Client.Open(ctx, env)
}

// sortingMemory leaves room in the floor for the active streams, a connection and a request's buffer.
func (o *output) sortingMemory() int { return int(o.memory.Usage().Floor / 5) }

func (o *output) Close() error {
	o.active.close()
	return o.Client.Close()
}

// Write sends a request for each tenant. Where events of many streams alternate, it takes several rounds.
func (o *output) Write(ctx context.Context, d *sdk.Delivery) error {
	select {
	case o.sorting <- struct{}{}:
		defer func() { <-o.sorting }()
	case <-ctx.Done():
		return fmt.Errorf("no delivery memory to sort events in: %w", context.Cause(ctx))
	}
	return o.Deliver(d, func(whole httpclient.Part) error {
		s := sorter.New(d.Spans, o.appendKey, o.tenant.IsLiteral() && o.labels.areLiteral())
		defer s.Free()
		for s.NextRound(o.memory, o.sortingMemory()/cap(o.sorting)) {
			r := o.newRound(s, whole)
			if err := whole.Send(s.From, s.To, func(part httpclient.Part) error { return r.send(ctx, part) }); err != nil {
				return err
			}
		}
		return nil
	}, http.StatusBadRequest)
}

// Measure implements sdk.Measurer.
func (o *output) Measure() []sdk.Metric {
	return []sdk.Metric{
		{Name: "loki_streams", Help: "Streams that count towards max_streams.", Value: float64(o.active.count())},
		{Name: "loki_overflow_events_total", Help: "Events that went to an overflow stream.", Value: float64(o.active.overflowed.Load())},
	}
}
