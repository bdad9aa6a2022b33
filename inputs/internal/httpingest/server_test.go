package httpingest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/intake/intaketest"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
	"github.com/pipeline/pipeline/internal/transport/httpserver"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// words is an input with a protocol of its own. Each word of a body is an event, but "!" is an error.
// The path /whole takes a body in one piece, and any other as it comes.
type words struct {
	*Server
	attempts atomic.Int64
}

func buildWords(s Settings) (sdk.Input, error) {
	server, err := New(s)
	if err != nil {
		return nil, err
	}
	server.Render = func(_ http.Header, _ *http.Request, refusal *httpserver.Refusal) (int, string, []byte) {
		status := refusal.Status
		if status == http.StatusTooManyRequests {
			status = http.StatusServiceUnavailable
		}
		return status, "text/plain", []byte("no: " + refusal.Error())
	}
	return &words{Server: server}, nil
}

func (in *words) Run(ctx context.Context, sink sdk.Sink) error {
	in.Serve(ctx, sink, func(w http.ResponseWriter, message *http.Request, conn *httpserver.Conn) {
		refusal := in.Ingest(message, conn, func(r *Request) error {
			if message.URL.Path == "/whole" {
				return r.DecodeWhole(1, func(body []byte, from int) (int, error) {
					in.attempts.Add(1)
					taken, err := appendWords(r, body[from:])
					return from + taken, err
				})
			}
			return r.Decode(func(r *Request) Decoder { return &wordDecoder{request: r} })
		})
		if refusal != nil {
			conn.Refuse(w, refusal)
			return
		}
		w.WriteHeader(http.StatusAccepted)
	})
	return nil
}

// appendWords returns how much of the text it took.
func appendWords(r *Request, text []byte) (taken int, err error) {
	for word := range bytes.FieldsSeq(text) {
		if string(word) == "!" {
			return taken, errors.New("! is no word")
		}
		r.SetMetadata(fmt.Appendf(nil, `"length":%d`, len(word)))
		batch := r.Room(len(word))
		if batch == nil {
			break
		}
		batch.AppendLine(word, 0)
		taken += len(word) + 1
	}
	return taken, nil
}

type wordDecoder struct {
	request *Request
	held    []byte
}

func (d *wordDecoder) Write(piece []byte) error {
	text := append(d.held, piece...)
	end := bytes.LastIndexByte(text, ' ') + 1
	d.held = text[end:]
	_, err := appendWords(d.request, text[:end])
	return err
}

func (d *wordDecoder) Finish() error {
	_, err := appendWords(d.request, d.held)
	return err
}

func (d *wordDecoder) Close(bool) {}

type fixture struct {
	*intaketest.Sink
	t  *testing.T
	in *words
}

func start(t *testing.T, budget int64, config string) *fixture {
	t.Helper()
	in := settingstest.Build(t, sdk.NewSpec("words", "", buildWords), "listen = '127.0.0.1:0'\n"+config).(*words)
	return &fixture{Sink: intaketest.Run(t, in, budget), t: t, in: in}
}

// post sends a body, and checks the answer and how many events there are by then.
func (f *fixture) post(path, body string, status int, answer string, events int) {
	f.t.Helper()
	request, _ := http.NewRequestWithContext(f.t.Context(), http.MethodPost, "http://"+f.in.Addr().String()+path, strings.NewReader(body))
	request.Close = true
	response, err := new(http.Transport).RoundTrip(request)
	if err != nil {
		f.t.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	if got := len(f.Await(0)); response.StatusCode != status || !strings.Contains(string(text), answer) || got != events {
		f.t.Fatalf("got %d %q and %d events; want %d %q and %d", response.StatusCode, text, got, status, answer, events)
	}
}

func TestAnInputGivesEachEventItsOwnMetadata(t *testing.T) {
	for _, path := range []string{"/whole", "/stream"} {
		f := start(t, 8<<20, "")
		f.post(path, "a bcd", http.StatusAccepted, "", 2)
		for _, e := range f.Await(2) {
			length, _ := e.Get(event.PathOf("@metadata", "length")).Int()
			if int(length) != len(e.Message().Bytes()) || e.Get(event.PathOf("@metadata", "path")).String() != path {
				t.Errorf("%s has %s", e.Message(), e.Get(event.PathOf("@metadata")))
			}
		}
	}
}

func TestEveryRefusalIsInTheInputsOwnWords(t *testing.T) {
	start(t, 8<<20, "auth = {token = 'a'}").post("/", "a", http.StatusUnauthorized, "no: UNAUTHORIZED", 0)
	f := start(t, 8<<20, "wait = '0s'\nmax_body_size = '8B'")
	f.post("/whole", "123456789", http.StatusRequestEntityTooLarge, "no: BODY_TOO_LARGE", 0)
	f.SetRefusal(&accounting.Refusal{Reason: accounting.WALFull, Detail: "full"})
	f.post("/whole", "a", http.StatusServiceUnavailable, "no: WAL_FULL: full", 0)
}

func TestADecodersErrorTakesNothingUnlessTheBodyIsStreamed(t *testing.T) {
	f, large := start(t, 8<<20, ""), strings.Repeat(strings.Repeat("a", 9999)+" ", 120)
	f.post("/whole", large+"! b", http.StatusBadRequest, "! is no word", 0)
	f.post("/stream", "a b ! c", http.StatusBadRequest, "! is no word", 0)
	f.post("/stream", large+"! b", http.StatusBadRequest, "! is no word; the events before that point were accepted", 120)
}

func TestEventsThatOutgrowTheirBatchAreAdmittedAgainAndTakenOnce(t *testing.T) {
	f := start(t, 1<<20, "")
	f.post("/whole", strings.Repeat("a ", 2000), http.StatusAccepted, "", 2000)
	if f.in.attempts.Load() < 2 {
		t.Error("the events did not outgrow their batch")
	}
	tooMany := strings.Repeat("a ", 12000)
	f.post("/whole", tooMany, http.StatusAccepted, "", 14000)
	f.post("/stream", tooMany, http.StatusAccepted, "", 26000)
	f.post("/whole", strings.Repeat("a ", 600_000), http.StatusRequestEntityTooLarge, "must be taken whole", 26000)
}

func TestAZstdDecoderIsChargedWhatItAllocates(t *testing.T) {
	var text []byte
	for i := range 5000 {
		text = fmt.Appendf(text, "%01023d\n", i)
	}
	for _, window := range []int{128 << 10, 1 << 20, 2 << 20, 4 << 20} {
		var body bytes.Buffer
		encoder, _ := zstd.NewWriter(&body, zstd.WithWindowSize(window), zstd.WithEncoderLevel(zstd.SpeedFastest))
		_, _ = encoder.Write(text)
		_ = encoder.Close()
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		decoder, _ := newZstdStream(bytes.NewReader(body.Bytes()), uint64(window))
		_, err := io.Copy(io.Discard, decoder)
		runtime.ReadMemStats(&after)
		if got, charge := after.TotalAlloc-before.TotalAlloc, uint64(window+zstdCost); err != nil || got > charge {
			t.Errorf("a window of %d took %d bytes and is charged %d: %v", window, got, charge, err)
		}
	}
}
