package udp

import (
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/intake/intaketest"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type fixture struct {
	*intaketest.Sink
	t       *testing.T
	address string
}

func start(t *testing.T, budget int64, settings string) fixture {
	t.Helper()
	in := settingstest.Build(t, Spec(), "listen = '127.0.0.1:0'\n"+settings).(*input)
	return fixture{intaketest.Run(t, in, budget), t, in.listener.Addr().String()}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (f fixture) send(datagrams ...string) net.Conn {
	conn := must(net.Dial("udp", f.address))
	f.t.Cleanup(func() { _ = conn.Close() })
	for _, text := range datagrams {
		must(io.WriteString(conn, text))
	}
	return conn
}

// pause sends until the input waits for room, and returns how many datagrams that took.
func (f fixture) pause() (sent int) {
	f.Stall()
	conn := f.send()
	for ; !f.Account.Usage().Paused; time.Sleep(time.Millisecond) {
		sent++
		if sent > 50000 {
			f.t.Fatal("the input does not pause")
		}
		must(io.WriteString(conn, "filler"))
	}
	return sent
}

func expectField(t *testing.T, e *event.Event, name, want string) {
	t.Helper()
	if got := e.Get(must(event.ParsePath(name))).String(); got != want {
		t.Errorf("%s is %.80q, want %.80q", name, got, want)
	}
}

func TestEachLineOfADatagramIsAnEventThatKnowsItsPeer(t *testing.T) {
	f := start(t, 16<<20, "")
	large := strings.Repeat("x", 9000)
	first, second := f.send("", "a\nb", large), f.send("c\n")
	events := f.Await(4)
	for i, want := range []string{"a", "b", large, "c"} {
		expectField(t, events[i], "message", want)
	}
	for i, conn := range []net.Conn{first, second} {
		expectField(t, events[2+i], "@metadata.peer", fmt.Sprintf(`{"ip":"127.0.0.1","port":%d}`, conn.LocalAddr().(*net.UDPAddr).Port))
	}
}

func TestASyslogDatagramIsOneEventInTheConfiguredZone(t *testing.T) {
	f := start(t, 1<<20, "codec = 'syslog'\nsyslog = { timezone = 'Asia/Tokyo' }")
	f.send("<13>Jan  2 2026 09:00:00 box app: two\nlines")
	e := f.Await(1)[0]
	expectField(t, e, "message", "two\nlines")
	expectField(t, e, "@timestamp", "2026-01-02T00:00:00.000Z")
}

func TestShutdownDeliversWhatTheKernelHolds(t *testing.T) {
	f := start(t, 256<<10, "")
	sent := f.pause()
	f.send("a", "b", "c")
	f.Stop()
	if got := len(f.Await(0)); got != sent+3 {
		t.Errorf("got %d events, want %d", got, sent+3)
	}
}

func TestAPortInUseIsRefused(t *testing.T) {
	second := settingstest.Build(t, Spec(), fmt.Sprintf("listen = %q", start(t, 1<<20, "").address)).(*input)
	err := second.Open(t.Context(), sdk.Env{Log: slog.New(slog.DiscardHandler)})
	if !strings.Contains(fmt.Sprint(err), "address already in use; stop what is using it") {
		t.Errorf("got %v", err)
	}
}
