package admin

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/queue"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/engine"
)

func TestStartingDaemonIsHealthyButNotReady(t *testing.T) {
	s := listen(t, &fakeDaemon{starting: true}, config.Admin{})
	for path, want := range map[string]int{"/healthz": 200, "/readyz": 503, "/metrics": 200, "/api/v1/status": 200, "/": 200, "/other": 404} {
		if status, _ := ask(t, s, "GET", path); status != want {
			t.Errorf("%s answers %d, want %d", path, status, want)
		}
	}
}

func TestTokenIsNeededForAllButTheProbes(t *testing.T) {
	s := listen(t, &fakeDaemon{pipelines: []pipelineStatus{healthy("payroll")}}, config.Admin{Token: "sesame", Pprof: true})
	for _, path := range []string{"/healthz", "/readyz"} {
		if status, _ := ask(t, s, "GET", path); status != 200 {
			t.Errorf("%s answers %d without a token", path, status)
		}
	}
	for _, route := range []string{"GET /", "GET /metrics", "GET /api/v1/status", "GET /debug/pprof/heap", "POST /api/v1/reload",
		"GET /api/v1/pipelines/web/failures?filter=grok", "POST /api/v1/pipelines/web/trace"} {
		method, path, _ := strings.Cut(route, " ")
		for _, wrong := range []string{"", "Bearer ", "Bearer sesam", "Basic sesame"} {
			if status, body := ask(t, s, method, path, "Authorization", wrong); status != 401 || strings.Contains(body, "payroll") {
				t.Errorf("%s answers %d to %q", route, status, wrong)
			}
		}
		if status, body := ask(t, s, method, path, "Authorization", "Bearer sesame"); status != 200 || strings.Contains(body, "sesame") {
			t.Errorf("%s answers %d to the token, or shows it", route, status)
		}
	}
}

func TestOtherOriginsAndForeignHostsChangeNothing(t *testing.T) {
	daemon := new(fakeDaemon)
	s := listen(t, daemon, config.Admin{})
	for _, headers := range [][]string{
		{"Origin", "http://other.test"},
		{"Origin", "null"},
		{"Origin", "http://127.0.0.1:1"},
		{"Sec-Fetch-Site", "cross-site"},
		{"Sec-Fetch-Site", "same-site"},
		{"Host", "other.test"},
		{"Host", "localhost.other.test:9600"},
		{"Host", "other.test:9600", "Origin", "http://other.test:9600", "Sec-Fetch-Site", "same-origin"},
	} {
		changed, _ := ask(t, s, "POST", "/api/v1/reload", headers...)
		read, _ := ask(t, s, "GET", "/api/v1/status", headers...)
		listed, _ := ask(t, s, "GET", "/api/v1/pipelines/web/failures?filter=grok", headers...)
		traced, _ := ask(t, s, "POST", "/api/v1/pipelines/web/trace", headers...)
		if got := [4]int{changed, read, listed, traced}; got != [4]int{403, 403, 403, 403} {
			t.Errorf("%v gets %v, want 403", headers, got)
		}
	}
	if status, _ := ask(t, s, "GET", "/api/v1/reload"); status != 405 || daemon.reloads.Load() != 0 {
		t.Errorf("a GET gets %d, and the daemon reloaded %d times", status, daemon.reloads.Load())
	}
	for _, headers := range [][]string{{}, {"Host", "LOCALHOST:1234"}, {"Host", "[::1]:9600"}, {"Origin", "http://" + s.Address()}, {"Sec-Fetch-Site", "same-origin"}} {
		if status, body := ask(t, s, "POST", "/api/v1/reload", headers...); status != 200 {
			t.Errorf("%v gets %d: %s", headers, status, body)
		}
	}
	if status, _ := ask(t, s, "GET", "/", "Sec-Fetch-Site", "cross-site"); status != 200 {
		t.Errorf("a link to the page gets %d", status)
	}
}

func TestListenerBeyondLoopbackGoesByAnyNameWithItsToken(t *testing.T) {
	s := &Server{daemon: new(fakeDaemon)}
	routes := s.routes(newGuard(config.Admin{Token: "sesame"}, false), false)
	for token, want := range map[string]int{"sesame": 200, "barley": 401} {
		request, answer := httptest.NewRequest("GET", "http://pipeline-0.logs:9600/api/v1/status", nil), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer "+token)
		routes.ServeHTTP(answer, request)
		if answer.Code != want {
			t.Errorf("%s gets %d, want %d", token, answer.Code, want)
		}
	}
}

func TestProfilerIsOffUnlessAskedFor(t *testing.T) {
	if status, body := ask(t, listen(t, new(fakeDaemon), config.Admin{}), "GET", "/debug/pprof/heap"); status != 404 || !strings.Contains(body, "admin.pprof") {
		t.Errorf("got %d: %s", status, body)
	}
}

func TestPortInUseNamesTheSetting(t *testing.T) {
	taken := listen(t, new(fakeDaemon), config.Admin{}).Address()
	if _, err := Listen(config.Admin{Listen: taken}, nil, "", slog.New(slog.DiscardHandler)); err == nil || !strings.Contains(err.Error(), "admin.listen") {
		t.Errorf("got %v", err)
	}
}

func TestBodiesAndLongHeadersAreRefused(t *testing.T) {
	daemon := new(fakeDaemon)
	s := listen(t, daemon, config.Admin{})
	response, err := http.Post("http://"+s.Address()+"/api/v1/reload", "application/json", strings.NewReader("{}"))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	long, _ := ask(t, s, "POST", "/api/v1/reload", "Cookie", strings.Repeat("x", 2*maxHeaderBytes))
	if response.StatusCode != 413 || long != 431 || daemon.reloads.Load() != 0 {
		t.Errorf("got %d and %d, and %d reloads", response.StatusCode, long, daemon.reloads.Load())
	}
}

func TestTraceTakesOneBoundedLineHoweverItWasSaved(t *testing.T) {
	s := listen(t, new(fakeDaemon), config.Admin{})
	for line, want := range map[string]string{
		"\ufeffGET / \r\n":                         `"stopped":"GET / "`,
		strings.Repeat("x", engine.MaxTraceLine+1): "the line is longer than 64KiB",
	} {
		response, err := http.Post("http://"+s.Address()+"/api/v1/pipelines/web/trace", "text/plain", strings.NewReader(line))
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		_ = response.Body.Close()
		if !strings.Contains(string(body), want) {
			t.Errorf("want %s, got %.200s", want, body)
		}
	}
}

func TestIdleConnectionsGiveWayToAProbe(t *testing.T) {
	s := listen(t, new(fakeDaemon), config.Admin{})
	const extra = 8
	closed := make(chan struct{}, maxConnections+extra)
	for range maxConnections + extra {
		conn, err := net.Dial("tcp", s.Address())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		if _, err := io.WriteString(conn, "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"); err != nil {
			t.Fatal(err)
		}
		go func() {
			_, _ = io.Copy(io.Discard, conn)
			closed <- struct{}{}
		}()
	}
	deadline := time.After(idleTimeout / 2)
	if status, _ := ask(t, s, "GET", "/healthz"); status != 200 {
		t.Errorf("the probe got %d", status)
	}
	for range extra + 1 {
		select {
		case <-closed:
		case <-deadline:
			t.Fatalf("more than %d connections stay open", maxConnections)
		}
	}
}

func TestStreamThatFailsMidwaySaysWhyAfterItsLines(t *testing.T) {
	s := listen(t, &fakeDaemon{tap: func(send func([]byte) error) error {
		return errors.Join(send([]byte("{\"m\":\"\u009b2J\u202e\x7f\"}\n")), errors.New("the pipeline has stopped"))
	}}, config.Admin{})
	lines, err := clientOf(t, s.Address()).Tap(t.Context(), "web", nil)
	if err != nil {
		t.Fatal(err)
	}
	var printed strings.Builder
	err = lines.Print(&printed, 0)
	if want := `{"m":"\u009b2J\u202e\u007f"}` + "\n"; printed.String() != want || err == nil || err.Error() != "the pipeline has stopped" {
		t.Errorf("printed %q, and then %v", printed.String(), err)
	}
}

func TestClientSaysWhenItHasReachedSomethingElse(t *testing.T) {
	for _, body := range []string{"ok", "{}"} {
		other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }))
		defer other.Close()
		if _, err := clientOf(t, other.URL).Status(t.Context()); err == nil || !strings.Contains(err.Error(), "does not answer like an admin listener") {
			t.Errorf("an answer of %s gives %v", body, err)
		}
	}
	for _, address := range []string{"", "9600", "localhost", "ftp://localhost:1", "http://user:secret@localhost:1"} {
		if _, err := NewClient(address, ""); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gives %v", address, err)
		}
	}
}

func TestSeekTargetsAreReadOrRefusedButNeverGuessed(t *testing.T) {
	now := time.Date(2026, 1, 31, 8, 0, 0, 0, time.UTC)
	for text, want := range map[string]queue.Target{
		"earliest": {Earliest: true}, " Latest ": {Latest: true}, "0": {}, "150000": {Offset: 150000},
		"2026-01-31T09:00:00+01:00": {Time: now}, "-15m": {Time: now.Add(-15 * time.Minute)},
	} {
		got, err := parseTarget(text, now)
		got.Time = got.Time.UTC()
		if err != nil || got != want {
			t.Errorf("%q is %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "-1", "15m", "1e3", "2026-01-31", "2026-01-31T08:00:00", "18446744073709551616", "first"} {
		if got, err := parseTarget(text, now); err == nil {
			t.Errorf("%q is taken as %+v", text, got)
		}
	}
}

func FuzzSeekTargetNamesOnePlace(f *testing.F) {
	for _, seed := range []string{"latest", "12", "-1h", "0001-01-01T00:00:00Z"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		to, err := parseTarget(text, time.Unix(1e9, 0))
		places := truth(to.Earliest) + truth(to.Latest) + truth(!to.Time.IsZero()) + truth(to.Offset > 0)
		if err == nil && (places > 1 || places == 0 && strings.Trim(strings.TrimSpace(text), "0") != "") {
			t.Errorf("%q is %+v", text, to)
		}
	})
}
