// Package splunkhec is the output that sends events to Splunk's HTTP Event Collector.
package splunkhec

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/outputs/internal/encoder"
	"github.com/pipeline/pipeline/outputs/internal/httpclient"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const collectorPath = "/services/collector"

// The two embedded structs need names of their own.
type (
	encoding = encoder.Settings
	client   = httpclient.Settings
)

type settings struct {
	URL        sdk.Secret                `toml:"url" required:"true" help:"The collector, such as https://splunk.example.com:8088. /services/collector/event is added unless the path has /services/collector."`
	Token      sdk.Secret                `toml:"token" required:"true" help:"The collector's token."`
	Host       event.Template            `toml:"host" help:"The event's host, as a template. Default, also if a field that it names is missing: splunk.host, or the collector's choice."`
	Source     event.Template            `toml:"source" help:"The event's source, as a template. Default: splunk.source, or the collector's choice."`
	SourceType event.Template            `toml:"sourcetype" help:"The event's source type, as a template. Default: splunk.sourcetype, or the collector's choice."`
	Index      event.Template            `toml:"index" help:"The event's index, as a template. Default: splunk.index, or the collector's choice."`
	Indexed    map[string]event.Template `toml:"indexed_fields" help:"Indexed fields, each a template, beside those in splunk.fields. One whose field is missing is left out."`
	IndexWait  time.Duration             `toml:"index_timeout" default:"5m" min:"1ms" help:"If the token has indexer acknowledgement, how long to wait for that before sending the events again."`
	encoding
	client
}

// Spec describes the splunk_hec output.
func Spec() sdk.Spec[sdk.Output] {
	spec := sdk.NewSpec("splunk_hec", "Sends events to Splunk's HTTP Event Collector.", build)
	spec.Concurrent = true
	spec.Defaults = map[string]string{"batch.max_size": "512KiB", "batch.linger": "50ms"} // Splunk Cloud takes 1 MB
	return spec
}

func build(s settings) (sdk.Output, error) {
	target, urlErr := httpclient.ParseURL("url", s.URL)
	codec, codecErr := s.Encoder()
	settingsErr := s.addToken()
	if s.Compression == "zstd" {
		settingsErr = errors.Join(settingsErr, sdk.Invalid("compression", `Splunk cannot read zstd: use "gzip"`))
	}
	c, clientErr := s.Client(target)
	if err := errors.Join(urlErr, codecErr, settingsErr, clientErr); err != nil {
		return nil, err
	}
	base, endpoint, _ := strings.Cut(strings.TrimRight(target.Path, "/"), collectorPath)
	if strings.HasPrefix(endpoint, "/raw") {
		return nil, sdk.Invalid("url", `events go to %s/event: remove /raw, and set codec = "line" to send text`, collectorPath)
	}
	o := &output{Client: c, events: *target, acks: *target, envelope: newEnvelope(s, codec), indexWait: s.IndexWait}
	o.events.Path = base + collectorPath + "/event"
	o.acks.Path = base + collectorPath + "/ack"
	o.header = http.Header{"Content-Type": {"application/json"}, "X-Splunk-Request-Channel": {newChannel()}}
	return o, nil
}

func (s *settings) addToken() error {
	token := strings.TrimSpace(string(s.Token))
	switch {
	case token == "" || strings.ContainsFunc(token, unicode.IsControl):
		return sdk.Invalid("token", "cannot be empty, or hold a line break or another control character")
	case s.Auth != nil:
		return sdk.Invalid("auth", "would replace the token: remove it")
	}
	headers := map[string]sdk.Secret{"Authorization": sdk.Secret("Splunk " + token)}
	maps.Copy(headers, s.Headers)
	s.Headers = headers
	return nil
}

// newChannel returns a GUID, which a token with indexer acknowledgement insists on.
func newChannel() string {
	var id [16]byte
	_, _ = rand.Read(id[:]) // it cannot fail
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

type output struct {
	*httpclient.Client
	events, acks url.URL
	header       http.Header
	envelope     *envelope
	indexWait    time.Duration
}

func (o *output) Write(ctx context.Context, d *sdk.Delivery) error {
	return o.Deliver(d, func(part httpclient.Part) error { return o.send(ctx, part) }, http.StatusBadRequest)
}

// send leaves to [httpclient.Client.Deliver] a refusal that names no event.
func (o *output) send(ctx context.Context, part httpclient.Part) error {
	err := o.post(ctx, part)
	fault, named := o.faultOf(err, part.To-part.From)
	if !named {
		return o.explain(err)
	}
	// Splunk has taken the events before the one at fault, but other collectors take none, so those are
	// sent again. The one at fault is tried alone. The rest go in halves, in case many are at fault.
	at := part.From + fault
	bounds := []int{part.From, at, at + 1, (at + 1 + part.To) / 2, part.To}
	for i := range len(bounds) - 1 {
		if err := part.Send(bounds[i], bounds[i+1], func(piece httpclient.Part) error { return o.send(ctx, piece) }); err != nil {
			return err
		}
	}
	return nil
}

func (o *output) post(ctx context.Context, part httpclient.Part) error {
	var answer reply
	err := o.Do(ctx, httpclient.Request{
		URL:            &o.events,
		Header:         o.header,
		Body:           func(s *encoder.Stream) error { return o.envelope.writeAll(s, part) },
		Response:       func(body io.Reader) error { return o.readReply(body, &answer) },
		ResponseMemory: 2 * maxReply,
	})
	if err != nil || answer.AckID == nil {
		return err
	}
	return o.awaitIndexed(ctx, *answer.AckID)
}
