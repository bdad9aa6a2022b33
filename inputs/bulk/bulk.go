// Package bulk is the input that stands in for Elasticsearch: it takes documents through the bulk API.
package bulk

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/internal/codec"
	"github.com/pipeline/pipeline/inputs/internal/httpingest"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/internal/transport/auth"
	"github.com/pipeline/pipeline/internal/transport/httpserver"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type settings struct {
	httpingest.Settings
	APIKeys      []sdk.Secret `toml:"api_keys" help:"API keys, each as id:key or in its encoded form. With these, a request needs one of them or the credentials of auth."`
	Version      string       `toml:"version" default:"8.19.0" help:"The version of Elasticsearch that clients are told."`
	MaxEventSize sdk.Size     `toml:"max_event_size" default:"1MiB" help:"The largest document. A larger one gets an error in its item of the response."`
}

// Spec describes the input.
func Spec() sdk.Spec[sdk.Input] {
	return sdk.NewSpec("bulk", "Takes documents through Elasticsearch's bulk API, from its clients, Beats and other shippers.", build)
}

type input struct {
	*httpingest.Server
	settings     settings
	maxEventSize int
	node         string
	sink         intake.Sink
}

func build(s settings) (sdk.Input, error) {
	server, err := httpingest.New(s.Settings)
	faults := []error{err, codec.CheckEventSize(s.MaxEventSize), auth.CheckSecrets("api_keys", s.APIKeys)}
	if !regexp.MustCompile(`^\d+\.\d+\.\d+$`).MatchString(s.Version) {
		faults = append(faults, sdk.Invalid("version", "%q is not a version such as 8.19.0", s.Version))
	}
	if err := errors.Join(faults...); err != nil {
		return nil, err
	}
	in := &input{Server: server, settings: s}
	in.Intercept = setHeaders
	in.Render = render
	if len(s.APIKeys) > 0 {
		in.Credential = in.hasAPIKey
	}
	return in, nil
}

func (in *input) Open(ctx context.Context, env sdk.Env) error {
	in.maxEventSize = codec.FitEventSize(int(in.settings.MaxEventSize), env)
	in.node = env.Node
	return in.Server.Open(ctx, env)
}

func (in *input) Run(ctx context.Context, sink sdk.Sink) error {
	in.sink = sink.(intake.Sink)
	in.Serve(ctx, sink, in.serve)
	return nil
}

func (in *input) hasAPIKey(message *http.Request) bool {
	scheme, encoded, _ := strings.Cut(message.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "ApiKey") {
		return false
	}
	plain, err := base64.StdEncoding.DecodeString(encoded)
	return auth.OneOf(encoded, in.settings.APIKeys) || err == nil && auth.OneOf(string(plain), in.settings.APIKeys)
}

const jsonType = "application/json"

// setHeaders sets those of every answer. Elastic's clients talk to no server without the first.
func setHeaders(w http.ResponseWriter, _ *http.Request, _ *httpserver.Conn) bool {
	w.Header().Set("X-Elastic-Product", "Elasticsearch")
	w.Header().Set("Content-Type", jsonType)
	return false
}

func (in *input) serve(w http.ResponseWriter, message *http.Request, conn *httpserver.Conn) {
	path := splitPath(message.URL)
	if path[len(path)-1] != "_bulk" {
		in.serveSetup(w, message, conn, path)
		return
	}
	if message.Method != http.MethodPost && message.Method != http.MethodPut {
		w.Header().Set("Allow", "POST, PUT")
		conn.Refuse(w, httpserver.Refuse(http.StatusMethodNotAllowed, "send documents with POST or PUT"))
		return
	}
	began := time.Now()
	answer := results{items: in.NewFrame()}
	defer answer.items.Reset()
	refusal := in.Ingest(message, conn, func(r *httpingest.Request) error {
		defaults, err := defaultTarget(path, message.URL.Query())
		if err != nil {
			return err
		}
		err = r.Decode(func(r *httpingest.Request) httpingest.Decoder { return in.newDecoder(r, defaults, &answer) })
		if err == nil && answer.items.Len() == 0 {
			err = errors.New("the body has no actions")
		}
		return err
	})
	if refusal != nil {
		conn.Refuse(w, refusal)
		return
	}
	if answer.failed > 0 {
		in.sink.Dropped(rejectedReason, answer.failed)
	}
	// Fluent Bit looks for "errors" just before "items" when an answer outgrows its buffer. A client that
	// misses any of this sends again.
	_, _ = fmt.Fprintf(w, `{"took":%d,"errors":%t,"items":[`, time.Since(began).Milliseconds(), answer.failed > 0)
	in.WriteFrame(w, conn, &answer.items)
	_, _ = fmt.Fprint(w, "]}")
}

// render words a refusal as Elasticsearch does.
func render(_ http.Header, _ *http.Request, refusal *httpserver.Refusal) (status int, contentType string, body []byte) {
	kind := "illegal_argument_exception"
	switch refusal.Status {
	case http.StatusTooManyRequests:
		kind = "es_rejected_execution_exception"
	case http.StatusServiceUnavailable:
		kind = "unavailable_shards_exception"
	case http.StatusUnauthorized:
		kind = "security_exception"
	}
	cause := fmt.Sprintf(`"type":%q,"reason":%s`, kind, event.Text(strings.ToValidUTF8(refusal.Error(), "?")).AppendJSON(nil))
	return refusal.Status, jsonType, fmt.Appendf(nil, `{"error":{"root_cause":[{%s}],%[1]s},"status":%d}`, cause, refusal.Status)
}
