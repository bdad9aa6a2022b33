package http

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/intake/intaketest"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
)

// smallBudget is about what the inputs get of the least memory.limit.
const smallBudget = 8 << 20

type fixture struct {
	*intaketest.Sink
	t      testing.TB
	in     *input
	url    string
	client *http.Client
}

func start(t testing.TB, budget int64, config string) *fixture {
	t.Helper()
	return startVariant(t, budget, config, variant{})
}

func startVariant(t testing.TB, budget int64, config string, v variant) *fixture {
	t.Helper()
	in := settingstest.Build(t, Spec(), "listen = '127.0.0.1:0'\n"+config).(*input)
	f := &fixture{Sink: intaketest.Run(t, varied{in, v}, budget), t: t, in: in, client: &http.Client{Transport: new(http.Transport)}}
	f.url = "http://" + in.Addr().String()
	t.Cleanup(f.client.CloseIdleConnections)
	return f
}

type answer struct {
	status          int
	header          http.Header
	Reason, Message string
}

func readAnswer(t testing.TB, response *http.Response, err error) answer {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	a := answer{status: response.StatusCode, header: response.Header}
	text, _ := io.ReadAll(response.Body)
	if json.Unmarshal(text, &a) != nil {
		a.Message = string(text)
	}
	return a
}

// post sends a body with headers, given as names and values in turn.
func (f *fixture) post(body string, headers ...string) answer {
	f.t.Helper()
	request, _ := http.NewRequestWithContext(f.t.Context(), http.MethodPost, f.url, strings.NewReader(body))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	response, err := f.client.Do(request) //nolint:bodyclose // readAnswer does
	return readAnswer(f.t, response, err)
}

func (f *fixture) expect(a answer, status int, words string) {
	f.t.Helper()
	if a.status != status || !strings.Contains(a.Reason+": "+a.Message, words) {
		f.t.Fatalf("got %d %s: %s; want %d with %q", a.status, a.Reason, a.Message, status, words)
	}
}

// send opens a connection, and writes raw bytes to it.
func (f *fixture) send(format string, args ...any) net.Conn {
	f.t.Helper()
	conn, err := new(net.Dialer).DialContext(f.t.Context(), "tcp", f.in.Addr().String())
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	if _, err := fmt.Fprintf(conn, format, args...); err != nil {
		f.t.Fatal(err)
	}
	return conn
}

// begin sends the header of a POST, and the start of its body.
func (f *fixture) begin(length int, start string) net.Conn {
	f.t.Helper()
	return f.send("POST / HTTP/1.1\r\nHost: test\r\nContent-Length: %d\r\n\r\n%s", length, start)
}

func (f *fixture) answerOn(conn net.Conn) answer {
	f.t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // readAnswer does
	return readAnswer(f.t, response, err)
}

func (f *fixture) eventually(what string, condition func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			f.t.Fatalf("waited in vain until %s", what)
		}
	}
}

func field(e *event.Event, name string) string {
	var path event.Path
	if err := path.UnmarshalText([]byte(name)); err != nil {
		panic(err)
	}
	return e.Get(path).String()
}

// summaries returns each event's message, followed by its tags.
func summaries(events []*event.Event) (all []string) {
	for _, e := range events {
		all = append(all, field(e, "message")+field(e, "tags"))
	}
	return all
}

func numbered(i int) string { return fmt.Sprintf("%01023d", i) }

// numberedLines returns n lines of 1 KiB.
func numberedLines(n int) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(numbered(i) + "\n")
	}
	return text.String()
}

func (f *fixture) expectNumbered(events []*event.Event, n int) {
	f.t.Helper()
	if len(events) != n {
		f.t.Fatalf("got %d events, want %d", len(events), n)
	}
	for i, got := range summaries(events) {
		if got != numbered(i) {
			f.t.Fatalf("event %d is %q", i, got)
		}
	}
}

var compressions = []struct {
	name, encoding string
	writer         func(io.Writer) io.WriteCloser
}{
	{"gzip", "gzip", func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) }},
	{"stored gzip", "GZIP", func(w io.Writer) io.WriteCloser { c, _ := gzip.NewWriterLevel(w, gzip.NoCompression); return c }},
	{"zlib", "deflate", func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) }},
	{"raw deflate", "deflate", func(w io.Writer) io.WriteCloser { c, _ := flate.NewWriter(w, 1); return c }},
	{"zstd", "zstd", zstdWriter(2 << 20)},
}

func zstdWriter(window int) func(io.Writer) io.WriteCloser {
	return func(w io.Writer) io.WriteCloser {
		c, _ := zstd.NewWriter(w, zstd.WithWindowSize(window), zstd.WithEncoderLevel(zstd.SpeedFastest))
		return c
	}
}

func compressed(writer func(io.Writer) io.WriteCloser, text string) string {
	var out bytes.Buffer
	w := writer(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}
