// Package elasticsearch is the output that indexes events in Elasticsearch or OpenSearch, through
// the _bulk API that they share.
package elasticsearch

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/outputs/internal/encoder"
	"github.com/pipeline/pipeline/outputs/internal/httpclient"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type settings struct {
	URLs       []sdk.Secret   `toml:"urls" required:"true" help:"Nodes of one cluster. Requests take turns among those that answer."`
	Index      event.Template `toml:"index" help:"The index or alias, as a template. Default: pipeline-%{+yyyy.MM.dd}."`
	DataStream event.Template `toml:"data_stream" help:"A data stream's name, as a template, in place of index."`
	Action     string         `toml:"action" default:"index" enum:"index,create" help:"Whether a document replaces one with the same ID, or gives way to it. Data streams always create."`
	ID         event.Template `toml:"id" help:"The document's ID, as a template, which makes retries harmless. Default, and where its field is missing: the server's choice."`
	Pipeline   event.Template `toml:"pipeline" help:"An ingest pipeline to run, as a template. None where its field is missing."`
	APIKey     sdk.Secret     `toml:"api_key" help:"An API key, as id:key or encoded, in place of auth."`
	httpclient.Settings
}

// Spec describes the elasticsearch output.
func Spec() sdk.Spec[sdk.Output] {
	spec := sdk.NewSpec("elasticsearch", "Indexes events in Elasticsearch or OpenSearch, in bulk requests.", build)
	spec.Aliases = []string{"opensearch"}
	spec.Concurrent = true
	spec.Defaults = map[string]string{"batch.max_events": "2048", "batch.max_size": "2MiB", "batch.linger": "50ms"}
	return spec
}

func build(s settings) (sdk.Output, error) {
	urls, urlErr := s.bulkURLs()
	actions, actionErr := newActions(s)
	keyErr := s.addAPIKey()
	client, clientErr := s.Client(urls...)
	return &output{Client: client, nodes: newNodes(urls), actions: actions}, errors.Join(urlErr, actionErr, keyErr, clientErr)
}

func (s *settings) bulkURLs() (urls []*url.URL, err error) {
	if len(s.URLs) == 0 {
		return nil, sdk.Invalid("urls", "needs at least one, such as http://localhost:9200")
	}
	for i, text := range s.URLs {
		u, bad := httpclient.ParseURL(fmt.Sprintf("urls.%d", i), text)
		err = errors.Join(err, bad)
		if bad != nil {
			continue
		}
		u = u.JoinPath("_bulk")
		u.Path = "/" + strings.TrimPrefix(u.Path, "/")
		u.RawQuery = strings.TrimPrefix(u.RawQuery+"&"+responseFilter, "&")
		urls = append(urls, u)
	}
	return urls, err
}

func (s *settings) addAPIKey() error {
	if s.APIKey == "" {
		return nil
	}
	if s.Auth != nil {
		return sdk.Invalid("api_key", "give either this or auth, not both")
	}
	key := strings.TrimSpace(string(s.APIKey))
	if strings.Contains(key, ":") {
		key = base64.StdEncoding.EncodeToString([]byte(key))
	}
	headers := map[string]sdk.Secret{"Authorization": sdk.Secret("ApiKey " + key)}
	maps.Copy(headers, s.Headers)
	s.Headers = headers
	return nil
}

type output struct {
	*httpclient.Client
	nodes   *nodes
	actions actions
}

func (o *output) Write(ctx context.Context, d *sdk.Delivery) error {
	return o.Deliver(d, func(part httpclient.Part) error {
		return o.nodes.try(ctx, func(u *url.URL) error { return o.send(ctx, u, part) })
	})
}

// errNothingToSend ends a request whose every event was rejected while it was encoded.
var errNothingToSend = errors.New("no event is left to send")

func (o *output) send(ctx context.Context, u *url.URL, part httpclient.Part) error {
	err := o.Do(ctx, httpclient.Request{
		URL:    u,
		Header: http.Header{"Content-Type": {"application/x-ndjson"}},
		Body:   func(s *encoder.Stream) error { return o.encode(s, part) },
		Response: func(r io.Reader) error {
			defer o.Charge(responseCharge)()
			return o.settle(r, u, part)
		},
	})
	switch httpclient.Status(err) {
	case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotAcceptable, http.StatusUnsupportedMediaType:
		// Nothing about the events is wrong, so they wait: the status alone is a temporary failure.
		status, _ := errors.AsType[*httpclient.StatusError](err)
		return fmt.Errorf("%w; check that urls leads to Elasticsearch or OpenSearch", status)
	}
	if errors.Is(err, errNothingToSend) {
		return nil
	}
	return err
}

func (o *output) encode(s *encoder.Stream, part httpclient.Part) error {
	var json encoder.Encoder
	lines, sent := actionLines{actions: o.actions}, false
	for at, e := range part.Events() {
		line, err := lines.of(e)
		if err != nil {
			part.Reject(at, err.Error())
			continue
		}
		_, _ = s.Write(line) // the stream keeps the error
		if err := json.EncodeLine(s, e); err != nil {
			return err
		}
		sent = true
	}
	if !sent {
		return errNothingToSend
	}
	return nil
}
