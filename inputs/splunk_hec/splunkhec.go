// Package splunkhec is the input that stands in for Splunk's HTTP Event Collector.
package splunkhec

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/pipeline/pipeline/inputs/internal/codec"
	"github.com/pipeline/pipeline/inputs/internal/httpingest"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/internal/transport/auth"
	"github.com/pipeline/pipeline/internal/transport/httpserver"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type settings struct {
	httpingest.Settings
	Tokens       []sdk.Secret `toml:"tokens" help:"The tokens that senders may use. Default: any token, or none, unless auth is set."`
	MaxEventSize sdk.Size     `toml:"max_event_size" default:"1MiB" help:"A larger event is refused with 413. A longer raw line is cut and tagged _truncated."`
}

// Spec describes the input.
func Spec() sdk.Spec[sdk.Input] {
	return sdk.NewSpec("splunk_hec", "Takes events from senders to Splunk's HTTP Event Collector.", build)
}

type input struct {
	*httpingest.Server
	tokens       []sdk.Secret
	maxEventSize int
	sink         intake.Sink
	ackIDs       atomic.Int64 // how many have been given out
}

func build(s settings) (sdk.Input, error) {
	server, err := httpingest.New(s.Settings)
	if err = errors.Join(err, codec.CheckEventSize(s.MaxEventSize), auth.CheckSecrets("tokens", s.Tokens)); err != nil {
		return nil, err
	}
	in := &input{Server: server, tokens: s.Tokens, maxEventSize: int(s.MaxEventSize)}
	in.Intercept = in.intercept
	in.Render = render
	if len(s.Tokens) > 0 {
		in.Credential = in.hasToken
	}
	return in, nil
}

func (in *input) Open(ctx context.Context, env sdk.Env) error {
	in.maxEventSize = codec.FitEventSize(in.maxEventSize, env)
	return in.Server.Open(ctx, env)
}

func (in *input) Run(ctx context.Context, sink sdk.Sink) error {
	in.sink = sink.(intake.Sink)
	in.Serve(ctx, sink, in.serve)
	return nil
}

// tokenOf returns the token in "Authorization: Splunk TOKEN", or the password of basic authentication.
func tokenOf(message *http.Request) (token string, found bool) {
	if _, password, basic := message.BasicAuth(); basic {
		return password, true
	}
	scheme, token, _ := strings.Cut(message.Header.Get("Authorization"), " ")
	return strings.TrimSpace(token), strings.EqualFold(scheme, "Splunk")
}

func (in *input) hasToken(message *http.Request) bool {
	token, found := tokenOf(message)
	return found && auth.OneOf(token, in.tokens)
}

// endpointOf returns "event", "raw", "health" or "ack" for their paths, and something else for any other.
func endpointOf(message *http.Request) string {
	path := strings.TrimSuffix(strings.TrimRight(message.URL.Path, "/"), "/1.0")
	if path == "/services/collector" {
		return "event"
	}
	return strings.TrimPrefix(path, "/services/collector/")
}

// intercept answers the requests that carry no token.
func (in *input) intercept(w http.ResponseWriter, message *http.Request, conn *httpserver.Conn) bool {
	w.Header().Set("Content-Type", jsonType)
	switch {
	case message.Method == http.MethodOptions: // with which Docker's driver checks its address
		w.Header().Set("Allow", "POST, OPTIONS")
	case endpointOf(message) != "health":
		return false
	default:
		if refusal := in.Health(); refusal != nil {
			conn.Refuse(w, refusal)
		} else {
			reply{Text: "HEC is healthy", Code: 17}.send(w, http.StatusOK)
		}
	}
	return true
}

func (in *input) serve(w http.ResponseWriter, message *http.Request, conn *httpserver.Conn) {
	switch endpoint := endpointOf(message); {
	case endpoint != "event" && endpoint != "raw" && endpoint != "ack":
		conn.Refuse(w, httpserver.Refuse(http.StatusNotFound, "send events to /services/collector/event or /services/collector/raw"))
	case message.Method != http.MethodPost:
		w.Header().Set("Allow", "POST, OPTIONS")
		conn.Refuse(w, httpserver.Refuse(http.StatusMethodNotAllowed, "send events with POST"))
	case endpoint == "ack":
		in.serveAck(w, message, conn)
	default:
		in.collect(w, message, conn, endpoint == "raw")
	}
}

// collect takes a request's events. As with Splunk, those before an invalid one stay taken.
func (in *input) collect(w http.ResponseWriter, message *http.Request, conn *httpserver.Conn, raw bool) {
	query := message.URL.Query()
	var last *decoder
	refusal := in.Ingest(message, conn, func(r *httpingest.Request) error {
		defaults, err := envelopeOf(query)
		if err != nil {
			return err
		}
		return r.Decode(func(r *httpingest.Request) httpingest.Decoder {
			last = in.newDecoder(r, defaults, raw)
			return last
		})
	})
	switch {
	case refusal != nil:
		conn.Refuse(w, refusal)
	case last != nil && last.invalid != nil:
		in.Warn(message, httpserver.Refuse(last.invalid.status, "event %d: %v", last.events, last.invalid))
		reply{Text: last.invalid.text, Code: last.invalid.code, Invalid: &last.events, Cause: last.invalid.cause}.send(w, last.invalid.status)
	case last == nil || last.events == 0:
		in.Warn(message, httpserver.Refuse(http.StatusBadRequest, "the request has no events"))
		reply{Text: "No data", Code: 5}.send(w, http.StatusBadRequest)
	case query.Has("channel") || message.Header.Get("X-Splunk-Request-Channel") != "":
		reply{Text: "Success", AckID: new(in.ackIDs.Add(1) - 1)}.send(w, http.StatusOK)
	default:
		reply{Text: "Success"}.send(w, http.StatusOK)
	}
}
