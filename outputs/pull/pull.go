// Package pull is the output that consumers fetch events from over HTTP, and acknowledge when they
// choose. It keeps nothing about a delivery: the ID that it hands out is the queue's own.
package pull

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/delivery"
	"github.com/pipeline/pipeline/internal/transport/httpserver"
	"github.com/pipeline/pipeline/outputs/internal/encoder"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// headerWait is how long a request with a long header waits for memory. Polls make way for it within a glance.
const headerWait = 2 * time.Second

type (
	listening = httpserver.Settings
	encoding  = encoder.Settings
)

type settings struct {
	listening
	encoding
}

// Spec describes the output.
func Spec() sdk.Spec[sdk.Output] {
	spec := sdk.NewSpec("pull", "Lets consumers poll for deliveries over HTTP, and acknowledge them when they choose.", build)
	spec.Defaults = map[string]string{"max_in_flight": "1024", "ack_timeout": "60s"}
	return spec
}

type output struct {
	server      *httpserver.Server
	encoder     encoder.Encoder
	idleTimeout time.Duration

	memory *accounting.Account
	queue  delivery.Queue
	polls  pollQueue

	closing <-chan struct{}
	stop    func()
}

func build(s settings) (sdk.Output, error) {
	server, serverErr := httpserver.New(s.listening)
	codec, codecErr := s.Encoder()
	if err := errors.Join(serverErr, codecErr); err != nil {
		return nil, err
	}
	server.HeaderWait = headerWait
	return &output{server: server, encoder: codec, idleTimeout: s.IdleTimeout}, nil
}

func (o *output) Open(ctx context.Context, env sdk.Env) error {
	if err := o.server.Listen(ctx, env); err != nil {
		return err
	}
	serving, cancel := context.WithCancel(context.Background())
	ended := make(chan struct{})
	o.memory = env.Memory
	o.queue = env.Queue
	o.closing = serving.Done()
	o.stop = func() {
		cancel()
		<-ended
	}
	go func() {
		defer close(ended)
		o.server.Serve(serving, context.Background(), o.route)
	}()
	return nil
}

func (o *output) Reload() error { return o.server.Reload() }

func (o *output) Close() error {
	o.stop()
	return o.server.Close()
}

func (o *output) route(w http.ResponseWriter, r *http.Request, conn *httpserver.Conn) {
	var refusal *httpserver.Refusal
	action, id, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	switch {
	case r.URL.Path != "/poll" && action != "ack" && action != "nack":
		refusal = httpserver.Refuse(http.StatusNotFound, "no such path: use /poll, /ack/ID or /nack/ID")
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		refusal = httpserver.Refuse(http.StatusMethodNotAllowed, "use POST")
	case !discardBody(conn):
		refusal = httpserver.Refuse(http.StatusBadRequest, "send this request without a body")
	case action == "poll":
		refusal = o.poll(w, r, conn)
	case action == "ack":
		refusal = o.answer(w, id, delivery.Answer{})
	default:
		refusal = o.answer(w, id, delivery.Answer{Verdict: delivery.Retry, Cause: errNACK})
	}
	if refusal != nil {
		conn.Refuse(w, refusal)
	}
}

// discardBody reads a small body to its end, since net/http notices a disconnect only after that.
func discardBody(conn *httpserver.Conn) bool {
	const tolerated = 64 << 10
	_, err := io.CopyN(io.Discard, conn.Body(), tolerated)
	return errors.Is(err, io.EOF)
}

var errNACK = errors.New("the consumer sent a NACK")

func (o *output) answer(w http.ResponseWriter, text string, answer delivery.Answer) *httpserver.Refusal {
	id, ok := parseID(text)
	if !ok {
		return httpserver.Refuse(http.StatusBadRequest, "%.64q is not a delivery's ID: use the %s header of a poll", text, deliveryHeader)
	}
	switch err := o.queue.Answer(id, answer); {
	case errors.Is(err, delivery.ErrStale):
		return httpserver.Refuse(http.StatusConflict, "%s: %v", text, err)
	case err != nil:
		return &httpserver.Refusal{Status: http.StatusServiceUnavailable, Reason: accounting.Closed, Message: err.Error()}
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

const idFormat = "%x-%d-%d"

func formatID(id delivery.ID) string { return fmt.Sprintf(idFormat, id.Run, id.Serial, id.Attempt) }

func parseID(text string) (id delivery.ID, ok bool) {
	_, err := fmt.Sscanf(text, idFormat, &id.Run, &id.Serial, &id.Attempt)
	return id, err == nil && id.Attempt >= 0 && formatID(id) == text
}
