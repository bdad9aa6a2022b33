// Package forward is the output that sends events to another node's http input, as a writer.
//
// A writer's sequences are its queue's offsets, and its epoch is the queue's. So the output keeps
// nothing across restarts, and the receiver still knows every repeat.
package forward

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/pipeline/pipeline/core/delivery"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/transport/forwarding"
	"github.com/pipeline/pipeline/outputs/internal/encoder"
	"github.com/pipeline/pipeline/outputs/internal/httpclient"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type settings struct {
	URL              sdk.Secret    `toml:"url" required:"true" help:"The other node's http input."`
	Writer           string        `toml:"writer" help:"The name that the receiver knows this output by. No two outputs that feed one pipeline may share it. Default: NODE/PIPELINE."`
	FrontierInterval time.Duration `toml:"frontier_interval" default:"250ms" help:"How often to tell the receiver, while idle, that no earlier event will follow. Its time-ordered outputs lag by this much. 0s is never."`
	httpclient.Settings
}

// Spec describes the output.
func Spec() sdk.Spec[sdk.Output] {
	spec := sdk.NewSpec("forward", "Sends events, with their @metadata, to another node's http input, which drops the duplicates of a retry.", build)
	spec.Defaults = map[string]string{"compression": "zstd"}
	spec.Fixed = []string{"order", "max_in_flight"} // offsets must rise, or they would pass for repeats
	return spec
}

type output struct {
	*httpclient.Client
	url      *url.URL
	writer   string
	interval time.Duration

	queue  delivery.Queue
	logger *slog.Logger
	stop   func()

	// turn is held, by sending to it, for as long as a delivery or a frontier is being sent. It
	// guards taken, the latest entry that the receiver has acknowledged.
	turn  chan struct{}
	taken event.Stamp
}

func build(s settings) (sdk.Output, error) {
	target, urlErr := httpclient.ParseURL("url", s.URL)
	client, clientErr := s.Client(target)
	faults := []error{urlErr, clientErr}
	if err := forwarding.CheckName(s.Writer); err != nil && s.Writer != "" {
		faults = append(faults, sdk.Invalid("writer", "%w", err))
	}
	if err := errors.Join(faults...); err != nil {
		return nil, err
	}
	return &output{Client: client, url: target, writer: s.Writer, interval: s.FrontierInterval, turn: make(chan struct{}, 1)}, nil
}

func (o *output) Open(ctx context.Context, env sdk.Env) error {
	if env.InPlugin {
		return errors.New(`the forward output cannot run as a plugin, since it needs the times and the frontier of the daemon's queue: use type = "forward"`)
	}
	o.writer = cmp.Or(o.writer, env.Node+"/"+env.Pipeline)
	if err := forwarding.CheckName(o.writer); err != nil {
		return fmt.Errorf("the writer's name %q %w: set `writer`", o.writer, err)
	}
	if err := o.Client.Open(ctx, env); err != nil {
		return err
	}
	o.queue, o.logger = env.Queue, env.Log
	running, cancel := context.WithCancel(context.Background())
	var declaring sync.WaitGroup
	if o.interval > 0 {
		declaring.Go(func() { o.declareFrontiers(running) })
	}
	o.stop = func() {
		cancel()
		declaring.Wait()
	}
	return nil
}

func (o *output) Close() error {
	o.stop()
	return o.Client.Close()
}

func (o *output) Write(ctx context.Context, d *sdk.Delivery) error {
	select {
	case o.turn <- struct{}{}:
		defer func() { <-o.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	for spans := range requests(d.Spans) {
		if err := o.deliver(ctx, d, spans); err != nil {
			return err
		}
	}
	return nil
}

// deliver sends the spans as one request, or as several if the receiver finds that too large.
func (o *output) deliver(ctx context.Context, d *sdk.Delivery, spans []event.Span) error {
	last := spans[len(spans)-1]
	stamp := event.Stamp{Writer: o.writer, Epoch: d.Epoch, Sequence: lastOffset(last) + 1, Time: last.Time}
	err := o.send(ctx, stamp, spans)
	if httpclient.Status(err) != http.StatusRequestEntityTooLarge {
		return err
	}
	first, second := halve(spans)
	if len(second) == 0 {
		d.Reject(stamp.Sequence-1, err.Error())
		return nil
	}
	o.logger.Warn("the receiver finds a request too large, so it is split; lower batch.max_size", "error", err)
	if err := o.deliver(ctx, d, first); err != nil {
		return err
	}
	return o.deliver(ctx, d, second)
}

// send makes one request. No failure is permanent: a receiver that refuses a writer is set up wrongly,
// and the events must wait until it is not.
func (o *output) send(ctx context.Context, stamp event.Stamp, spans []event.Span) error {
	request := httpclient.Request{URL: o.url, Header: forwarding.Header(stamp)}
	if len(spans) > 0 {
		request.Header.Set("Content-Type", forwarding.ContentType)
		request.Body = func(s *encoder.Stream) (err error) {
			var head []byte
			for _, span := range spans {
				head = forwarding.AppendHead(head[:0], span)
				_, _ = s.Write(head) // the stream keeps the error
				_, err = s.Write(span.Records)
			}
			return err
		}
	}
	err := o.Do(ctx, request)
	if err == nil && !stamp.Frontier {
		o.taken = stamp
	}
	if later, ok := errors.AsType[*sdk.RetryAfter](err); ok {
		return later
	}
	if refusal, ok := errors.AsType[*httpclient.StatusError](err); ok {
		return refusal
	}
	return err
}
