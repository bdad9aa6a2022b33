package pull

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/delivery"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
	"github.com/pipeline/pipeline/plugins/sdk"
)

var issued = delivery.ID{Run: 0xfeed, Serial: 7, Attempt: 2}

// queue knows one delivery.
type queue struct {
	delivery.Queue
	verdicts chan delivery.Verdict
	stopped  error
}

func (q *queue) Answer(id delivery.ID, answer delivery.Answer) error {
	if id != issued {
		return delivery.ErrStale
	}
	q.verdicts <- answer.Verdict
	return nil
}

func (q *queue) Stopped() error { return q.stopped }

type fixture struct {
	*output
	t     *testing.T
	close func()
}

func open(t *testing.T, config string, q *queue) *fixture {
	t.Helper()
	f := &fixture{output: settingstest.Build(t, Spec(), "listen = '127.0.0.1:0'\n"+config).(*output), t: t}
	account := accounting.NewPool(nil).NewBudget(4<<20, accounting.Watermarks{High: 0.8, Low: 0.6}).Open("pull")
	if err := f.Open(t.Context(), sdk.Env{Log: slog.New(slog.NewTextHandler(t.Output(), nil)), Memory: account, Queue: q}); err != nil {
		t.Fatal(err)
	}
	f.close = sync.OnceFunc(func() {
		if err := errors.Join(f.Close(), account.Close()); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(f.close)
	return f
}

type answer struct {
	status int
	header http.Header
	body   string
}

// ask makes a request, whose answer is zero if it failed.
func (f *fixture) ask(ctx context.Context, method, path string) <-chan answer {
	answered := make(chan answer, 1)
	go func() {
		defer close(answered)
		request, _ := http.NewRequestWithContext(ctx, method, "http://"+f.server.Addr().String()+path, nil)
		response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
		if err != nil {
			return
		}
		defer response.Body.Close()
		if body, err := io.ReadAll(response.Body); err == nil {
			answered <- answer{response.StatusCode, response.Header, string(body)}
		}
	}()
	return answered
}

func (f *fixture) post(path string) <-chan answer { return f.ask(f.t.Context(), http.MethodPost, path) }

func (f *fixture) dial() net.Conn {
	f.t.Helper()
	conn, err := new(net.Dialer).DialContext(f.t.Context(), "tcp", f.server.Addr().String())
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (f *fixture) expect(answered <-chan answer, status int, words string) answer {
	f.t.Helper()
	a := <-answered
	if a.status != status || !strings.Contains(a.body, words) {
		f.t.Fatalf("got %d %.200q, want %d with %q", a.status, a.body, status, words)
	}
	return a
}

func (f *fixture) awaitPolls(n int) {
	f.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		f.polls.mu.Lock()
		waiting := len(f.polls.waiting)
		f.polls.mu.Unlock()
		if waiting == n {
			return
		}
		if time.Now().After(deadline) {
			f.t.Fatalf("%d polls wait, want %d", waiting, n)
		}
	}
}

func deliveryOf(lines ...string) *sdk.Delivery {
	batch := event.NewBatch(nil)
	batch.SetContext(time.Unix(0, 0), []byte(`{"peer":"hidden"}`))
	for _, line := range lines {
		batch.AppendLine([]byte(line), 0)
	}
	return &sdk.Delivery{ID: issued, Spans: []event.Span{batch.Span()}}
}

func TestAPollGetsADeliveryWhoseAnswerIsDeferred(t *testing.T) {
	f := open(t, "", new(queue))
	polled, d := f.post("/poll?wait=1m"), deliveryOf("one", "two")
	if err := errors.Join(f.Await(t.Context()), f.Write(t.Context(), d)); err != nil || !d.Deferred() {
		t.Fatalf("got %v, deferred %t", err, d.Deferred())
	}
	a := f.expect(polled, 200, `"message":"two"`)
	if got := a.header.Get("Pipeline-Delivery") + " " + a.header.Get("Pipeline-Events") + " " + a.header.Get("Content-Type"); got != "feed-7-2 2 application/x-ndjson" {
		t.Errorf("the headers are %q", got)
	}
	if strings.Count(a.body, "\n") != 2 || strings.Contains(a.body, "hidden") {
		t.Errorf("the body is %q", a.body)
	}
}

func TestPollsAreAnsweredOldestFirstAndOneThatLeftIsPassedOver(t *testing.T) {
	f := open(t, "codec = 'line'", new(queue))
	impatient, leave := context.WithCancel(t.Context())
	f.ask(impatient, http.MethodPost, "/poll?wait=1m")
	f.awaitPolls(1)
	first := f.post("/poll?wait=1m")
	f.awaitPolls(2)
	second := f.post("/poll?wait=1m")
	f.awaitPolls(3)
	leave()
	f.awaitPolls(2)
	if err := errors.Join(f.Write(t.Context(), deliveryOf("one")), f.Write(t.Context(), deliveryOf("two"))); err != nil {
		t.Fatal(err)
	}
	f.expect(first, 200, "one\n")
	f.expect(second, 200, "two\n")
}

func TestAPollWithNothingToGetEndsIn204(t *testing.T) {
	f := open(t, "", new(queue))
	f.expect(f.post("/poll"), 204, "")
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if err := f.Await(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("with no poll left, Await returned %v", err)
	}
}

func TestAStoppedQueueAnswers507WithItsReason(t *testing.T) {
	f := open(t, "", &queue{stopped: &accounting.Refusal{Reason: accounting.OversizedEntry, Detail: "too large"}})
	f.expect(f.post("/poll?wait=1m"), 507, `"reason":"SUBSCRIPTION_OVERSIZED_ENTRY"`)
}

func TestClosingAnswersPollsWith503(t *testing.T) {
	f := open(t, "", new(queue))
	polled := f.post("/poll?wait=1m")
	f.awaitPolls(1)
	f.close()
	f.expect(polled, 503, "SHUTTING_DOWN")
}

func TestAcksAndNacksReachTheQueueAndStaleOnesGet409(t *testing.T) {
	q := &queue{verdicts: make(chan delivery.Verdict, 2)}
	f := open(t, "", q)
	f.expect(f.post("/nack/feed-7-2"), 204, "")
	f.expect(f.post("/ack/feed-7-2"), 204, "")
	if nack, ack := <-q.verdicts, <-q.verdicts; nack != delivery.Retry || ack != delivery.Accepted {
		t.Errorf("the verdicts are %d and %d", nack, ack)
	}
	f.expect(f.post("/ack/beef-7-2"), 409, "STALE_DELIVERY")
}

func TestWrongRequestsAreToldWhatIsRight(t *testing.T) {
	f := open(t, "", new(queue))
	f.expect(f.post("/poll/more"), 404, "use /poll")
	f.expect(f.ask(t.Context(), http.MethodGet, "/poll"), 405, "use POST")
	f.expect(f.post("/poll?wait=5"), 400, "such as 5s")
	f.expect(f.post("/poll?wait=-1s"), 400, "such as 5s")
	f.expect(f.post("/ack"), 400, "Pipeline-Delivery")
	f.expect(f.post("/ack/feed-7-2/"), 400, "Pipeline-Delivery")
	guarded := open(t, "auth = {token = 'sesame'}", new(queue))
	guarded.expect(guarded.post("/poll"), 401, "UNAUTHORIZED")
}

func TestAnAnswerThatCannotBeWrittenIsANack(t *testing.T) {
	large := strings.Fields(strings.Repeat(strings.Repeat("x", 1<<20)+" ", 16)) // more than the sockets hold
	for name, c := range map[string]struct {
		config    string
		interrupt func(consumer net.Conn, cancel func())
		want      error
	}{
		"the consumer leaves":        {"", func(consumer net.Conn, _ func()) { _ = consumer.Close() }, nil},
		"the consumer reads no more": {"idle_timeout = '2s'", func(net.Conn, func()) {}, os.ErrDeadlineExceeded},
		"the attempt ends":           {"", func(_ net.Conn, cancel func()) { cancel() }, context.Canceled},
	} {
		t.Run(name, func(t *testing.T) {
			f, d := open(t, "codec = 'line'\n"+c.config, new(queue)), deliveryOf(large...)
			consumer, err := new(net.Dialer).DialContext(t.Context(), "tcp", f.server.Addr().String())
			if err != nil {
				t.Fatal(err)
			}
			defer consumer.Close()
			_, _ = io.WriteString(consumer, "POST /poll?wait=1m HTTP/1.1\r\nHost: test\r\n\r\n")
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			go func() {
				_, _ = consumer.Read(make([]byte, 1))
				c.interrupt(consumer, cancel)
			}()
			if err := f.Write(ctx, d); err == nil || c.want != nil && !errors.Is(err, c.want) || d.Deferred() {
				t.Fatalf("got %v, deferred %t", err, d.Deferred())
			}
			if rest, _ := io.ReadAll(consumer); strings.HasSuffix(string(rest), "0\r\n\r\n") {
				t.Error("a part of the delivery passes for the whole")
			}
		})
	}
}

func FuzzAnIDHasOneSpelling(f *testing.F) {
	for _, seed := range []string{"feed-7-2", "FEED-7-2", "0-0--1", "1-2-3-4", " 1-+2-03"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if id, ok := parseID(text); ok && (formatID(id) != text || strings.Trim(text, "0123456789abcdef-") != "") {
			t.Fatalf("%q was taken for %+v", text, id)
		}
	})
}

func TestPollsThatTakeEveryConnectionMakeWayForAnACK(t *testing.T) {
	f := open(t, "", &queue{verdicts: make(chan delivery.Verdict, 1)})
	for range f.memory.Usage().Room / 2 / (40 << 10) { // a few more than fit
		_, _ = io.WriteString(f.dial(), "POST /poll?wait=1h HTTP/1.1\r\nHost: test\r\n\r\n")
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	f.expect(f.ask(ctx, http.MethodPost, "/ack/"+formatID(issued)), 204, "")
}

func TestAnACKWithALongHeaderWaitsForAPollToMakeWay(t *testing.T) {
	f := open(t, "", &queue{verdicts: make(chan delivery.Verdict, 1)})
	send := func(conn net.Conn, path, token string) {
		if _, err := io.WriteString(conn, "POST "+path+" HTTP/1.1\r\nHost: test\r\nCookie: "+token+"\r\n\r\n"); err != nil {
			t.Fatal(err)
		}
	}
	expectNoContent := func(conn net.Conn) {
		t.Helper()
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusNoContent {
			t.Fatalf("got %d, want 204", response.StatusCode)
		}
	}
	longToken := strings.Repeat("x", 12<<10)
	poller := f.dial()
	send(poller, "/poll?wait=1h", longToken)
	f.awaitPolls(1)
	acker := f.dial()
	send(acker, "/poll", "short") // its answer shows that the connection has been charged
	expectNoContent(acker)

	usage := f.memory.Usage()
	rest := int(usage.Room/2 - usage.Pinned - 8<<10)
	if refusal := f.memory.Reserve(rest, accounting.Pinned); refusal != nil {
		t.Fatal(refusal)
	}
	defer f.memory.Release(rest, accounting.Pinned)
	send(acker, "/ack/"+formatID(issued), longToken)
	expectNoContent(acker)
	expectNoContent(poller)
}
