// Package http is the input that takes events from POST and PUT requests: lines, JSON, and the
// entries of other nodes' forward outputs.
package http

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/pipeline/pipeline/inputs/internal/codec"
	"github.com/pipeline/pipeline/inputs/internal/httpingest"
	"github.com/pipeline/pipeline/internal/compat"
	"github.com/pipeline/pipeline/internal/transport/forwarding"
	"github.com/pipeline/pipeline/internal/transport/httpserver"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type settings struct {
	httpingest.Settings
	Codec           string            `toml:"codec" enum:"line,json" help:"What a body holds. Default: JSON if its Content-Type says so, and else lines. Protobuf and MessagePack then get 415."`
	Charset         string            `toml:"charset" default:"UTF-8" help:"The character set, by its IANA name, of a body whose Content-Type names none. A UTF-16 byte order mark overrides both."`
	MaxEventSize    sdk.Size          `toml:"max_event_size" default:"1MiB" help:"A longer event is cut to this size and tagged _truncated."`
	MaxWriters      int               `toml:"max_writers" default:"256" min:"0" help:"How many writers may be active at once. One that has been silent for a minute no longer counts. A request from one more gets 400."`
	HealthPath      string            `toml:"health_path" default:"/health" help:"The path of a health check. A GET needs no credentials, and gets 200 while the input accepts events and 503 otherwise. An empty string turns it off."`
	ResponseHeaders map[string]string `toml:"response_headers" help:"Headers to send with every response."`
	CORS            *cors             `toml:"cors" help:"Lets pages of other origins send events from a browser."`

	framing  compat.Framing
	endpoint *compat.Endpoint // nil but for a Logstash config
}

// Spec describes the input.
func Spec() sdk.Spec[sdk.Input] {
	return sdk.NewSpec("http", "Takes events from POST and PUT requests, and from other nodes' forward outputs.", build)
}

type input struct {
	*httpingest.Server

	settings    settings
	header      http.Header // of every answer
	lines, json *codec.Format
}

func build(s settings) (sdk.Input, error) {
	server, serverErr := httpingest.New(s.Settings)
	lines, codecErr := codec.Settings{Codec: "line", Charset: s.Charset, MaxEventSize: s.MaxEventSize}.Format()
	header, headerErr := responseHeader(s.ResponseHeaders)
	faults := []error{serverErr, codecErr, headerErr, s.CORS.check()}
	if s.HealthPath != "" && !strings.HasPrefix(s.HealthPath, "/") {
		faults = append(faults, sdk.Invalid("health_path", "%q must start with a slash, as /health does", s.HealthPath))
	}
	if err := errors.Join(faults...); err != nil {
		return nil, err
	}
	in := &input{Server: server, settings: s, header: header, lines: lines}
	in.Intercept = in.intercept
	return in, nil
}

func (in *input) Open(ctx context.Context, env sdk.Env) error {
	in.lines = in.lines.Within(env)
	in.json = in.lines.AsJSON()
	return in.Server.Open(ctx, env)
}

func (in *input) Run(ctx context.Context, sink sdk.Sink) error {
	in.Serve(ctx, sink, in.serve)
	return nil
}

// intercept sets the headers that every answer has, and answers the requests that carry no credentials.
func (in *input) intercept(w http.ResponseWriter, message *http.Request, conn *httpserver.Conn) bool {
	for name, values := range in.header {
		w.Header()[name] = values
	}
	if in.settings.CORS.intercept(w, message, conn) {
		return true
	}
	reads := message.Method == http.MethodGet || message.Method == http.MethodHead
	if !reads || message.URL.Path != in.settings.HealthPath || in.settings.HealthPath == "" {
		return false
	}
	respond(w, conn, in.Health())
	return true
}

func (in *input) serve(w http.ResponseWriter, message *http.Request, conn *httpserver.Conn) {
	if in.settings.endpoint != nil {
		in.serveVerbatim(w, message, conn)
		return
	}
	if message.Method != http.MethodPost && message.Method != http.MethodPut {
		w.Header().Set("Allow", allowedMethods)
		conn.Refuse(w, httpserver.Refuse(http.StatusMethodNotAllowed, "send events with POST or PUT"))
		return
	}
	respond(w, conn, in.Ingest(message, conn, in.take))
}

// take emits a request's events.
func (in *input) take(r *httpingest.Request) error {
	stamp, err := forwarding.ParseStamp(r.Header())
	if err != nil {
		return err
	}
	r.SetWriter(stamp, in.settings.MaxWriters)
	body, err := in.identify(r.Header().Get("Content-Type"), stamp.Writer != "")
	if err != nil {
		return err
	}
	if stamp.Frontier || body.content == entries {
		size, err := r.ReceiveWhole()
		switch {
		case err != nil:
			return err
		case size > 0 && stamp.Frontier:
			return errors.New("a request with Pipeline-Frontier must have an empty body")
		case size > 0:
			return takeEntries(r, stamp, size)
		}
	}
	return r.Decode(body.newDecoder)
}

const allowedMethods = "POST, PUT"

// These are shared by all answers, so that success allocates nothing.
var (
	okBody = []byte("ok")
	okType = []string{"text/plain; charset=utf-8"}
)

// respond answers with the refusal, or with success if that is nil.
func respond(w http.ResponseWriter, conn *httpserver.Conn, refusal *httpserver.Refusal) {
	if refusal != nil {
		conn.Refuse(w, refusal)
		return
	}
	if header := w.Header(); header["Content-Type"] == nil {
		header["Content-Type"] = okType
	}
	_, _ = w.Write(okBody) // a sender that misses it sends again
}
