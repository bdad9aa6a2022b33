// Package elasticsearch is the output that indexes events in Elasticsearch or OpenSearch, through
// the _bulk API that they share.
package elasticsearch

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/compat"
	"github.com/pipeline/pipeline/outputs/internal/encoder"
	"github.com/pipeline/pipeline/outputs/internal/httpclient"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type settings struct {
	URLs       []sdk.Secret      `toml:"urls" required:"true" help:"Nodes of one cluster. Requests take turns among those that answer."`
	Index      event.Template    `toml:"index" help:"The index or alias, as a template. Default: pipeline-%{+yyyy.MM.dd}."`
	DataStream event.Template    `toml:"data_stream" help:"A data stream's name, as a template, in place of index."`
	Action     string            `toml:"action" default:"index" enum:"index,create,update,delete" help:"What to do if a document with the same ID exists: replace it, keep it, merge into it, or delete it. Data streams always create."`
	Upsert     bool              `toml:"upsert" help:"With update, make the document if there is none."`
	ID         event.Template    `toml:"id" help:"The document's ID, as a template, which makes retries harmless. Default, also if a field that it names is missing: the server's choice."`
	Pipeline   event.Template    `toml:"pipeline" help:"An ingest pipeline to run, as a template. It is left out if a field that it names is missing."`
	Routing    event.Template    `toml:"routing" help:"What picks a document's shard, as a template. Default, also if a field that it names is missing: its ID."`
	Template   *templateSettings `toml:"template" help:"An index template to install before the first document."`
	APIKey     sdk.Secret        `toml:"api_key" help:"An API key, as id:key or encoded, in place of auth."`
	AWS        *awsSettings      `toml:"aws" help:"Sign requests for Amazon OpenSearch, in place of auth."`
	deadLetters
	httpclient.Settings

	bulk compat.Bulk
}

// SetBulk is for a Logstash config.
func (s *settings) SetBulk(bulk compat.Bulk) { s.bulk = bulk }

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
	o := &output{Client: client, nodes: newNodes(urls), actions: actions, deadLetters: s.deadLetters, compression: s.Compression}
	o.settingUp = make(chan struct{}, 1)
	var templateErr error
	o.template, templateErr = s.Template.load(s.bulk.Template.API)
	return o, errors.Join(urlErr, actionErr, templateErr, keyErr, s.check(), clientErr, s.addSigner(client))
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
		query := u.RawQuery + "&" + responseFilter
		if !s.DataStream.IsZero() {
			query += ",items.*._index"
		}
		// Unless told otherwise, a server waits a minute for a shard. It must give up before we do, or it
		// indexes the request that we abandoned and its retry too. It may wait twice: first for a new index.
		if s.Timeout > 0 && !u.Query().Has("timeout") {
			query += fmt.Sprintf("&timeout=%dms", max(s.Timeout.Milliseconds()/3, 1))
		}
		u.RawQuery = strings.TrimPrefix(query, "&")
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
	nodes       *nodes
	actions     actions
	deadLetters deadLetters
	compression string
	template    *indexTemplate // or nil

	settingUp chan struct{} // full while isSetUp is read, or the cluster is being set up
	isSetUp   bool

	logger    *slog.Logger
	lacksZstd atomic.Bool
	// inspectedAt is when a response was last read for the indices behind its data streams.
	inspectedAt atomic.Pointer[time.Time]
}

func (o *output) Open(ctx context.Context, env sdk.Env) error {
	o.logger = env.Log
	return o.Client.Open(ctx, env)
}

func (o *output) Write(ctx context.Context, d *sdk.Delivery) error {
	if err := o.setUp(ctx); err != nil {
		return err
	}
	return o.Deliver(d, func(part httpclient.Part) error {
		return o.nodes.try(ctx, func(u *url.URL) error {
			err := o.send(ctx, u, part)
			if errors.Is(err, errResend) {
				err = o.send(ctx, u, part)
			}
			return err
		})
	}, http.StatusBadRequest)
}

// errNothingToSend ends a request whose every event was rejected while it was encoded.
var errNothingToSend = errors.New("no event is left to send")

var bulkHeader = http.Header{"Content-Type": {"application/x-ndjson"}}

func (o *output) send(ctx context.Context, u *url.URL, part httpclient.Part) error {
	compression := o.compression
	if o.lacksZstd.Load() {
		compression = "gzip"
	}
	err := o.Do(ctx, httpclient.Request{
		URL:            u,
		Header:         bulkHeader,
		Compression:    compression,
		Body:           func(s *encoder.Stream) error { return o.encode(s, part) },
		Response:       func(r io.Reader) error { return o.settle(r, u, part) },
		ResponseMemory: responseCharge,
	})
	if errors.Is(err, errNothingToSend) {
		return nil
	}
	return o.explain(ctx, u, compression, err)
}

func (o *output) encode(s *encoder.Stream, part httpclient.Part) error {
	lines, sent := actionLines{actions: o.actions}, false
	for at, e := range part.Events() {
		line, err := lines.of(e)
		if err != nil {
			part.Reject(at, err.Error())
			continue
		}
		_, _ = s.Write(line) // the stream keeps the error
		if err := lines.writeDocument(s, e); err != nil {
			return err
		}
		sent = true
	}
	if !sent {
		return errNothingToSend
	}
	return nil
}
