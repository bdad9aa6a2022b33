// Package http is the input that takes events from POST and PUT requests.
//
// A request goes through three steps. Its body is received, and inflated, into a spool. It is then
// admitted, which means that it got memory for a batch within `wait`. Last, it is confirmed.
//
// Whatever a request holds while it waits for its sender or for memory is pinned, and all of that
// but a decompressor can move to the scratch file. A batch is held only while it is being filled.
// So the account always drains, and a slow sender costs the others no more than its connection.
package http

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/inputs/internal/codec"
	"github.com/pipeline/pipeline/inputs/internal/spool"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/internal/transport/httpserver"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type settings struct {
	httpserver.Settings
	Codec        string        `toml:"codec" enum:"line,json" help:"What a body holds. Default: JSON if its Content-Type says so, and else lines."`
	Charset      string        `toml:"charset" default:"UTF-8" help:"The senders' character set, by its IANA name. A UTF-16 byte order mark overrides it."`
	MaxEventSize sdk.Size      `toml:"max_event_size" default:"1MiB" help:"A longer event is cut to this size and tagged _truncated."`
	MaxBodySize  sdk.Size      `toml:"max_body_size" default:"100MiB" help:"The largest body, once inflated. A larger one gets 413."`
	Wait         time.Duration `toml:"wait" default:"2s" help:"How long a request waits for room before it gets 429, and with ack = \"delivered\" for its delivery before it gets 503."`
	MaxWriters   int           `toml:"max_writers" default:"256" min:"0" help:"How many writers the pipeline may know. A request from one more gets 400."`
}

// Spec describes the input.
func Spec() sdk.Spec[sdk.Input] {
	return sdk.NewSpec("http", "Takes events from POST and PUT requests, and from other nodes' forward outputs.", build)
}

type input struct {
	settings    settings
	server      *httpserver.Server
	lines, json *codec.Format

	// Set by Open.
	log       *slog.Logger
	memory    *accounting.Account
	store     *spool.Store
	eventSize int // max_event_size, as far as the account allows
	name      string

	// Set by Run.
	sink     intake.Sink
	stopping <-chan struct{}

	awaitingPins atomic.Int64 // requests that wait for a decompressor
	overdrawing  sync.Mutex   // held from the decision to overdraw until that is done
}

func build(s settings) (sdk.Input, error) {
	server, serverErr := httpserver.New(s.Settings)
	faults := []error{serverErr}
	if s.MaxBodySize < 1 {
		faults = append(faults, sdk.Invalid("max_body_size", "must be at least 1B"))
	}
	in := &input{settings: s, server: server}
	if err := errors.Join(append(faults, in.setFormats(int(s.MaxEventSize)))...); err != nil {
		return nil, err
	}
	return in, nil
}

func (in *input) setFormats(eventSize int) (err error) {
	in.eventSize = eventSize
	s := codec.Settings{Codec: "line", Charset: in.settings.Charset, MaxEventSize: sdk.Size(eventSize)}
	in.lines, err = s.Format()
	if err == nil {
		s.Codec = "json"
		in.json, err = s.Format()
	}
	return err
}

func (in *input) Open(ctx context.Context, env sdk.Env) error {
	if err := in.setFormats(codec.FitEventSize(in.eventSize, env)); err != nil {
		return err
	}
	in.log, in.memory, in.store = env.Log, env.Memory, spool.NewStore(env.Memory, env.Dir, env.Log)
	in.name = env.Name
	in.server.Reclaim = in.store.Evict
	return in.server.Listen(ctx, env)
}

func (in *input) Run(ctx context.Context, sink sdk.Sink) error {
	in.sink, in.stopping = sink.(intake.Sink), ctx.Done()
	in.server.Serve(ctx, in.sink.Draining(), in.serve)
	return nil
}

func (in *input) Reload() error { return in.server.Reload() }

func (in *input) Close() error { return in.server.Close() }

func (in *input) Measure() []sdk.Metric {
	return []sdk.Metric{{Name: "input_connections", Help: "Open connections.", Value: float64(in.server.Connections())}}
}

// These are shared by all answers, so that success allocates nothing.
var (
	okBody = []byte("ok")
	okType = []string{"text/plain; charset=utf-8"}
)

func (in *input) serve(w http.ResponseWriter, message *http.Request, conn *httpserver.Conn) {
	if message.Method != http.MethodPost && message.Method != http.MethodPut {
		w.Header().Set("Allow", "POST, PUT")
		conn.Refuse(w, httpserver.Refuse(http.StatusMethodNotAllowed, "send events with POST or PUT"))
		return
	}
	r := in.newRequest(message, conn)
	err := r.take()
	confirmation := r.confirmation
	r.release()
	if err == nil {
		err = in.confirm(confirmation)
	}
	if err != nil {
		conn.Refuse(w, in.explain(err, message))
		return
	}
	w.Header()["Content-Type"] = okType
	_, _ = w.Write(okBody) // a sender that misses it sends again
}
