package httpserver

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// serveWith starts a server until the test ends, and returns its address.
func serveWith(t testing.TB, settings Settings, direct bool, handler Handler) string {
	t.Helper()
	settings.Listen = "127.0.0.1:0"
	s, err := New(settings)
	if err != nil {
		t.Fatal(err)
	}
	s.DirectUploads = direct
	memory := accounting.NewPool(nil).NewBudget(64<<20, accounting.Watermarks{High: 0.8, Low: 0.6}).Open("test")
	if err := s.Listen(t.Context(), sdk.Env{Log: slog.New(slog.DiscardHandler), Memory: memory}); err != nil {
		t.Fatal(err)
	}
	ctx := t.Context()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		s.Serve(ctx, context.Background(), handler)
	}()
	t.Cleanup(func() { <-ended })
	return s.Addr().String()
}

// send writes text on a new connection.
func send(t testing.TB, address, text string) *net.TCPConn {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
	if _, err := io.WriteString(conn, text); err != nil {
		t.Fatal(err)
	}
	return conn.(*net.TCPConn)
}

// exchange sends text and no more, and describes each answer.
func exchange(t testing.TB, address, text string) (answers []string) {
	t.Helper()
	conn := send(t, address, text)
	_ = conn.CloseWrite()
	for reader := bufio.NewReader(conn); ; {
		response, err := http.ReadResponse(reader, nil)
		if err != nil {
			return answers
		}
		body, err := io.ReadAll(response.Body)
		_ = response.Body.Close()
		dated := response.Header.Get("Date") != ""
		response.Header.Del("Date")
		answers = append(answers, fmt.Sprintf("%s %v dated=%t closes=%t %q %v", response.Status, response.Header, dated, response.Close, body, err))
	}
}

// echo describes its request, or answers in the way that the path names.
func echo(w http.ResponseWriter, r *http.Request, conn *Conn) {
	switch r.URL.Path {
	case "/refuse":
		conn.Refuse(w, Refuse(http.StatusBadRequest, "no"))
		return
	case "/ignore":
		return
	}
	body, err := io.ReadAll(conn.Body())
	if err != nil {
		conn.Refuse(w, Refuse(http.StatusBadRequest, "%v", err))
		return
	}
	switch r.URL.Path {
	case "/empty":
		w.WriteHeader(http.StatusNoContent)
	case "/long":
		for range 100 {
			_, _ = io.WriteString(w, strings.Repeat("long ", 200))
		}
	case "/watch":
		conn.Gone()
	case "/panic":
		conn.Gone()
		panic("a test")
	}
	_, _ = fmt.Fprintf(w, "saw %s %s %s %v %d %q %t", r.Method, r.RequestURI, r.Host, r.Header, r.ContentLength, body, r.RemoteAddr != "")
}

func upload(path, headers, body string) string {
	return "POST " + path + " HTTP/1.1\r\nHost: test\r\n" + headers + "Content-Length: " + strconv.Itoa(len(body)) + "\r\n\r\n" + body
}

// samples are requests, each with whether it is served directly.
var samples = []struct {
	name, text string
	direct     bool
}{
	{"plain", upload("/a?b=c", "content-type: text/plain\r\nX: 1\r\nX: 2\r\n", "one\ntwo\n"), true},
	{"put", "PUT" + upload("/", "", "x")[len("POST"):], true},
	{"no body", "POST / HTTP/1.1\r\nHost: test\r\n\r\n", true},
	{"a body that looks like a request", upload("/", "", upload("/inner", "", "x")), true},
	{"a body of several reads", upload("/", "", strings.Repeat("0123456789", 2000)), true},
	{"a body that breaks off", "POST / HTTP/1.1\r\nHost: test\r\nContent-Length: 1000\r\n\r\nshort", true},
	{"an ignored body", upload("/ignore", "", upload("/inner", "", "x")), true},
	{"an ignored body of several reads", upload("/ignore", "", strings.Repeat(upload("/inner", "", "x"), 200)), true},
	{"refused", upload("/refuse", "", "x"), true},
	{"refused without a body", upload("/refuse", "", ""), true},
	{"no content", upload("/empty", "", "x"), true},
	{"a long answer", upload("/long", "", "x"), true},
	{"watched", upload("/watch", "", "x"), true},
	{"a panic", upload("/panic", "", "x"), true},
	{"a folded header", upload("/", "X: a\r\n b\r\n", "x"), true},
	{"a large body", upload("/", "", strings.Repeat("x", largestUpload+1)), false},
	{"a long header", upload("/", "X: "+strings.Repeat("x", 5000)+"\r\n", "x"), false},
	{"get", "GET / HTTP/1.1\r\nHost: test\r\n\r\n", false},
	{"close", upload("/", "Connection: close\r\n", "x"), false},
	{"expect", upload("/", "Expect: 100-continue\r\n", "x"), false},
	{"HTTP/1.0", strings.Replace(upload("/", "Connection: keep-alive\r\n", "x"), "1.1", "1.0", 1), false},
	{"an absolute target", upload("http://other/", "", "x"), false},
	{"chunked", "POST / HTTP/1.1\r\nHost: test\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n", false},
	{"chunked with a length", upload("/", "Transfer-Encoding: chunked\r\n", "1\r\nx\r\n0\r\n\r\n"), false},
	{"a space before a colon", upload("/", "Transfer-Encoding : chunked\r\n", "0\r\n\r\n"), false},
	{"two lengths", upload("/", "Content-Length: 2\r\n", "x"), false},
	{"a signed length", "POST / HTTP/1.1\r\nHost: test\r\nContent-Length: +1\r\n\r\nx", false},
	{"bare line feeds", "POST / HTTP/1.1\nHost: test\nContent-Length: 5\n\nx\r\n\r\n", false},
	{"no host", "POST / HTTP/1.1\r\nContent-Length: 1\r\n\r\nx", false},
	{"two hosts", upload("/", "Host: other\r\n", "x"), false},
	{"a bad host", "POST / HTTP/1.1\r\nHost: a b\r\n\r\n", false},
	{"a control character", upload("/", "X: a\x01\r\n", "x"), false},
	{"not HTTP", "\x16\x03\x01\r\n\r\n", false},
}

func TestDirectUploadsAreAnsweredAsNetHTTPAnswersThem(t *testing.T) {
	var served atomic.Int64
	reference := serveWith(t, Settings{}, false, echo)
	direct := serveWith(t, Settings{}, true, func(w http.ResponseWriter, r *http.Request, conn *Conn) {
		if conn.direct != nil {
			served.Add(1)
		}
		echo(w, r, conn)
	})
	other := upload("/other", "", "other")
	for _, sample := range samples {
		t.Run(sample.name, func(t *testing.T) {
			served.Store(0)
			exchange(t, direct, sample.text)
			if got := served.Load() > 0; got != sample.direct {
				t.Errorf("served directly: %t", got)
			}
			for _, text := range []string{sample.text, other + sample.text, sample.text + other, sample.text + "\r\n" + other} {
				got, want := exchange(t, direct, text), exchange(t, reference, text)
				if !slices.Equal(got, want) {
					t.Errorf("for %.200q\n got %.400q\nwant %.400q", text, got, want)
				}
			}
		})
	}
}

func FuzzDirectUploadsAreAnsweredAsNetHTTPAnswersThem(f *testing.F) {
	const longest = 1000 // so that it arrives in one read, and no reset cuts an answer short
	for _, sample := range samples {
		f.Add(sample.text[:min(len(sample.text), longest)])
	}
	reference := serveWith(f, Settings{}, false, echo)
	direct := serveWith(f, Settings{}, true, echo)
	f.Fuzz(func(t *testing.T, text string) {
		text = text[:min(len(text), longest)]
		// For a last few bytes that are no request, net/http may or may not give a 400 of its own, which has no date.
		undated := func(answer string) bool { return strings.Contains(answer, "dated=false") }
		got := slices.DeleteFunc(exchange(t, direct, text), undated)
		want := slices.DeleteFunc(exchange(t, reference, text), undated)
		if !slices.Equal(got, want) {
			t.Errorf("got %q\nwant %q", got, want)
		}
	})
}

func TestAConnectionGoesOnAfterItsHandlerWatchedForTheClientToLeave(t *testing.T) {
	address := serveWith(t, Settings{}, true, func(w http.ResponseWriter, r *http.Request, conn *Conn) {
		echo(w, r, conn)
		if conn.direct == nil {
			t.Error("a request was not served directly")
		}
	})
	conn := send(t, address, "")
	reader := bufio.NewReader(conn)
	for range 3 {
		_, _ = io.WriteString(conn, upload("/watch", "", "x"))
		response, err := http.ReadResponse(reader, nil)
		if err != nil {
			t.Fatal(err)
		}
		_ = response.Body.Close()
	}
}

func TestAHandlerLearnsThatItsClientHasLeft(t *testing.T) {
	for _, direct := range []bool{false, true} {
		for _, after := range []string{"", "\r\n", "POST / HT"} {
			watching := make(chan (<-chan struct{}))
			address := serveWith(t, Settings{}, direct, func(_ http.ResponseWriter, _ *http.Request, conn *Conn) {
				_, _ = io.Copy(io.Discard, conn.Body())
				watching <- conn.Gone()
				<-t.Context().Done()
			})
			conn := send(t, address, upload("/", "", "x")+after)
			gone := <-watching
			select {
			case <-gone:
				t.Fatalf("direct=%t, then %q: the client is said to have left, and has not", direct, after)
			default:
			}
			_ = conn.Close()
			select {
			case <-gone:
			case <-time.After(30 * time.Second):
				t.Fatalf("direct=%t, then %q: the handler was not told", direct, after)
			}
		}
	}
}

func TestARequestThatArrivesInPartsDuringAWatchIsServedWhole(t *testing.T) {
	watching := make(chan struct{})
	address := serveWith(t, Settings{}, true, func(w http.ResponseWriter, r *http.Request, conn *Conn) {
		echo(w, r, conn)
		if r.URL.Path == "/watch" {
			close(watching)
			<-conn.direct.watched
		}
	})
	next := upload("/next", "", "second")
	conn := send(t, address, upload("/watch", "", "first")+next[:10])
	<-watching
	_, _ = io.WriteString(conn, next[10:])
	_ = conn.CloseWrite()
	answers, err := io.ReadAll(conn)
	if err != nil || !strings.Contains(string(answers), `saw POST /next test map[Content-Length:[6]] 6 "second"`) {
		t.Errorf("got %q, %v", answers, err)
	}
}

func TestASilentClientIsDisconnectedAfterADirectUpload(t *testing.T) {
	address := serveWith(t, Settings{IdleTimeout: 300 * time.Millisecond}, true, echo)
	whole := upload("/", "", "body")
	for _, next := range []string{"", whole[:10], whole[:len(whole)-1]} {
		answers, err := io.ReadAll(send(t, address, whole+next))
		if err != nil || !strings.HasPrefix(string(answers), "HTTP/1.1 200 OK") {
			t.Errorf("after %q: got %q, %v", next, answers, err)
		}
	}
}
