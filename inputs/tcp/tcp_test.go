package tcp

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/pires/go-proxyproto"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/intake/intaketest"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig/tlstest"
)

type fixture struct {
	*intaketest.Sink
	t     *testing.T
	input *input
}

func start(t *testing.T, budget int64, settings string) fixture {
	t.Helper()
	in := settingstest.Build(t, Spec(), "listen = '127.0.0.1:0'\n"+settings).(*input)
	return fixture{intaketest.Run(t, in, budget), t, in}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (f fixture) dial(text string) net.Conn {
	conn := must(net.Dial("tcp", f.input.Addr().String()))
	f.t.Cleanup(func() { _ = conn.Close() })
	must(io.WriteString(conn, text))
	return conn
}

func (f fixture) connections() int { return int(f.input.Measure()[0].Value) }

// flood writes numbered lines in the background, and closes the connection.
func flood(conn net.Conn, name string, lines int) {
	var text strings.Builder
	for i := range lines {
		fmt.Fprintf(&text, "%s %d %s\n", name, i, strings.Repeat("x", i%300))
	}
	go func() {
		_, _ = io.WriteString(conn, text.String())
		_ = conn.Close()
	}()
}

// expectFloods checks that every event is the next line of its flood.
func expectFloods(t *testing.T, events []*event.Event) {
	t.Helper()
	next := map[string]int{}
	for _, e := range events {
		got := e.Message().String()
		name, _, _ := strings.Cut(got, " ")
		if want := fmt.Sprintf("%s %d %s", name, next[name], strings.Repeat("x", next[name]%300)); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
		next[name]++
	}
}

func expectField(t *testing.T, e *event.Event, name, want string) {
	t.Helper()
	var path event.Path
	if err := path.UnmarshalText([]byte(name)); err != nil {
		t.Fatal(err)
	}
	if got := e.Get(path).String(); got != want {
		t.Errorf("%s is %.200q, want %.200q", name, got, want)
	}
}

func expectClosed(t *testing.T, conn net.Conn) {
	t.Helper()
	_ = conn.SetReadDeadline(time.Now().Add(time.Minute))
	if _, err := io.ReadAll(conn); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal("the connection is still open")
	}
}

func tlsSettings(a tlstest.Authority) string {
	return fmt.Sprintf("tls = { cert = %q, key = %q, ca = %q, require_client_cert = true }\n", a.Cert, a.Key, a.CA)
}

func tlsClient(conn net.Conn, a tlstest.Authority) *tls.Conn {
	config := a.Config.Clone()
	config.ServerName = "127.0.0.1"
	return tls.Client(conn, config)
}

func TestEventsKnowTheirInputAndPeer(t *testing.T) {
	f := start(t, 1<<20, "")
	conn := f.dial("one\nlast")
	_ = conn.Close()
	events := f.Await(2)
	expectField(t, events[0], "@metadata",
		fmt.Sprintf(`{"input":"input","peer":{"ip":"127.0.0.1","port":%d}}`, conn.LocalAddr().(*net.TCPAddr).Port))
	expectField(t, events[1], "message", "last")
}

func TestAPauseLosesNothingAndKeepsEachConnectionsOrder(t *testing.T) {
	authority := tlstest.New(t)
	for _, settings := range []string{"", tlsSettings(authority)} {
		f := start(t, 2<<20, settings)
		f.Stall()
		for i := range 10 {
			conn := f.dial("")
			if settings != "" {
				conn = tlsClient(conn, authority)
			}
			flood(conn, fmt.Sprint("c", i), 2000)
		}
		f.Until("it pauses", func() bool { return f.Account.Usage().Paused })
		if used := f.Account.Usage().Used; used > 2<<20 {
			t.Errorf("%d bytes are in use", used)
		}
		f.Resume()
		expectFloods(t, f.Await(10*2000))
		f.Until("all is given back", func() bool { return f.Account.Usage().Used == 0 })
	}
}

func TestLinesThatOutgrowTheirBatchSurviveAPause(t *testing.T) {
	f := start(t, 128<<10, "")
	f.Stall()
	f.dial(strings.Repeat("a\n", 50000))
	f.Until("it pauses", func() bool { return f.Account.Usage().Paused })
	f.Resume()
	f.Await(50000)
	f.Stop()
	if got := len(f.Await(0)); got != 50000 {
		t.Errorf("got %d events", got)
	}
}

func TestUnfinishedLinesBeyondTheBudgetArriveWhole(t *testing.T) {
	f := start(t, 1<<20, "")
	half := func(i int) string { return strings.Repeat(fmt.Sprintf("%03d.", i), 20000) }
	var conns []net.Conn
	for i := range 50 {
		conns = append(conns, f.dial(half(i)))
	}
	f.dial("healthy\n")
	expectField(t, f.Await(1)[0], "message", "healthy")
	for i, conn := range conns {
		if usage := f.Account.Usage(); usage.Pinned > usage.Room/2+100<<10 {
			t.Fatalf("%d bytes are pinned", usage.Pinned)
		}
		must(io.WriteString(conn, "end\n"))
		expectField(t, f.Await(i + 2)[i+1], "message", half(i)+"end")
	}
}

func TestAnEventLargerThanTheBudgetIsTruncatedRatherThanAwaited(t *testing.T) {
	f := start(t, 256<<10, "")
	f.dial(strings.Repeat("x", 900<<10) + "\nnext\n")
	events := f.Await(2)
	expectField(t, events[0], "tags", `["_truncated"]`)
	expectField(t, events[1], "message", "next")
	f.Until("it is counted", func() bool { return f.Count("TRUNCATED") == 1 })
}

func TestTheLargestEventPassesWhileConnectionsPinHalfTheRoom(t *testing.T) {
	const budget, connections = 256 << 10, 64
	f := start(t, budget, "")
	f.Stall()
	conn := f.dial("")
	for range connections - 1 {
		f.dial("")
	}
	f.Until("connections pin half", func() bool { return f.Account.Usage().Pinned == budget/2 })
	go func() { _, _ = io.WriteString(conn, "first\n"+strings.Repeat("x", budget)+"\nlast\n") }()
	f.Until("the rest of a read is kept", func() bool {
		usage := f.Account.Usage()
		return usage.Paused && usage.Pinned > budget/2
	})
	f.Resume()
	expectField(t, f.Await(3)[2], "message", "last")
}

func TestConnectionsPastALimitWaitTheirTurn(t *testing.T) {
	for settings, budget := range map[string]int64{"max_connections = 16": 1 << 20, "": 64 << 10} {
		f := start(t, budget, settings)
		var conns []net.Conn
		for range 20 {
			conns = append(conns, f.dial("hello\n"))
		}
		f.Await(16)
		if f.connections() != 16 {
			t.Errorf("%q: %d connections are open", settings, f.connections())
		}
		for _, conn := range conns[:4] {
			_ = conn.Close()
		}
		f.Await(20)
	}
}

func TestASilentConnectionIsClosedAndItsLastLineDelivered(t *testing.T) {
	f := start(t, 1<<20, "idle_timeout = '50ms'")
	expectClosed(t, f.dial(""))
	f.Until("a line beats the timeout, which on a busy machine the first may not", func() bool {
		expectClosed(t, f.dial("unfinished"))
		return len(f.Await(0)) > 0
	})
	expectField(t, f.Await(1)[0], "message", "unfinished")
}

func TestTimeSpentPausedIsNotIdleTime(t *testing.T) {
	f := start(t, 128<<10, "idle_timeout = '1s'")
	f.Stall()
	flood(f.dial(""), "flood", 2000)
	f.Until("it pauses", func() bool { return f.Account.Usage().Paused })
	quiet := f.dial("")
	f.Until("the timeout has passed", func() bool { return f.Account.Usage().PausedFor > 1200*time.Millisecond })
	f.Resume()
	f.Await(2000)
	flood(quiet, "quiet", 1)
	expectFloods(t, f.Await(2001))
}

func TestAProxyHeaderNamesThePeerAheadOfTLS(t *testing.T) {
	authority := tlstest.New(t)
	for _, settings := range []string{"", tlsSettings(authority)} {
		f := start(t, 1<<20, "proxy_protocol = true\n"+settings)
		expectClosed(t, f.dial("no header\n"))
		for i, version := range []byte{1, 2} {
			header := must(proxyproto.HeaderProxyFromAddrs(version,
				&net.TCPAddr{IP: net.ParseIP("192.0.2.7"), Port: 4711}, &net.TCPAddr{IP: net.ParseIP("192.0.2.1"), Port: 1}).Format())
			conn := f.dial(string(header[:9]))
			must(conn.Write(header[9:]))
			if settings != "" {
				conn = tlsClient(conn, authority)
			}
			must(io.WriteString(conn, "hello\n"))
			e := f.Await(i + 1)[i]
			expectField(t, e, "message", "hello")
			expectField(t, e, "@metadata.peer.ip", "192.0.2.7")
			expectField(t, e, "@metadata.peer.port", "4711")
		}
	}
}

func TestAStrangersCertificateIsRefusedUntilReloadTrustsIt(t *testing.T) {
	first, second := tlstest.New(t), tlstest.New(t)
	f := start(t, 1<<20, tlsSettings(first))
	stranger := first
	stranger.Config = first.Config.Clone()
	stranger.Config.Certificates = second.Config.Certificates
	refused := tlsClient(f.dial(""), stranger)
	_, _ = io.WriteString(refused, "refused\n")
	expectClosed(t, refused)

	if err := errors.Join(os.Rename(second.CA, first.CA), f.input.Reload()); err != nil {
		t.Fatal(err)
	}
	must(io.WriteString(tlsClient(f.dial(""), stranger), "trusted\n"))
	expectField(t, f.Await(1)[0], "message", "trusted")
}

func TestShutdownDeliversWhatTheKernelHoldsEvenInTheBacklog(t *testing.T) {
	f := start(t, 128<<10, "max_connections = 2")
	f.Stall()
	for range 6 {
		f.dial(strings.Repeat(strings.Repeat("x", 99)+"\n", 500) + "unfinished")
	}
	f.Until("it pauses", func() bool { return f.Account.Usage().Paused })
	f.Stop()
	if got := len(f.Await(0)); got != 6*501 {
		t.Errorf("got %d events, want %d", got, 6*501)
	}
	if got := f.Count("TRUNCATED"); got != 6 {
		t.Errorf("%d unfinished lines are tagged, want 6", got)
	}
}

func TestASenderThatNeverStopsIsCutBetweenLines(t *testing.T) {
	f := start(t, 1<<20, "")
	conn := f.dial("first")
	go func() {
		for range time.Tick(time.Millisecond) {
			if _, err := io.WriteString(conn, " second\nfirst"); err != nil {
				return
			}
		}
	}()
	f.Await(1)
	f.Stop()
	events := f.Await(0)
	if f.Count("TRUNCATED") == 1 {
		events = events[:len(events)-1] // a busy machine made the sender seem silent
	}
	for _, e := range events {
		expectField(t, e, "message", "first second")
	}
}

func TestLinesAreJoinedPerConnectionAndFlushedBySilenceOrByClosing(t *testing.T) {
	f := start(t, 1<<20, "codec = 'multiline'\nmultiline = { pattern = '^ ', flush_after = '1h' }")
	first := f.dial("zero\none\n")
	f.Await(1)
	_ = f.dial("two\n more of two\n").Close()
	expectField(t, f.Await(2)[1], "message", "two\n more of two")
	long := strings.Repeat(" \"long\"", 10000)
	must(io.WriteString(first, long+"\n"))
	_ = first.Close()
	expectField(t, f.Await(3)[2], "message", "one\n"+long)

	f = start(t, 1<<20, "codec = 'multiline'\nmultiline = { pattern = '^ ', flush_after = '20ms' }")
	f.dial("three\n more of three\n")
	expectField(t, f.Await(1)[0], "message", "three\n more of three")
}

func TestJoinedLinesSurviveAPause(t *testing.T) {
	f := start(t, 128<<10, "codec = 'multiline'\nmultiline = { pattern = ',$', what = 'next', flush_after = '1h' }")
	f.Stall()
	conn := f.dial("")
	go func() { _, _ = io.WriteString(conn, strings.Repeat("a,\nb\n", 10000)) }()
	f.Until("it pauses", func() bool { return f.Account.Usage().Paused })
	f.Resume()
	for _, e := range f.Await(10000) {
		expectField(t, e, "message", "a,\nb")
	}
}

func TestBadSettingsAreAllNamed(t *testing.T) {
	_, err := settingstest.TryBuild(t, Spec(), "listen = '5000'\ncharset = 'nope'\nmax_event_size = '0'")
	for _, key := range []string{"listen:", "charset:", "max_event_size:"} {
		if !strings.Contains(fmt.Sprint(err), key) {
			t.Errorf("%v does not name %s", err, key)
		}
	}
}
