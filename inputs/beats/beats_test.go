package beats

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	lumber "github.com/elastic/go-lumber/client/v2"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/internal/intake/intaketest"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig/tlstest"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type fixture struct {
	*intaketest.Sink
	t     *testing.T
	input *input
}

func start(t *testing.T, budget int64, settings string) fixture {
	t.Helper()
	in := settingstest.Build(t, Spec(), "listen = '127.0.0.1:0'\nkeepalive_interval = '10ms'\n"+settings).(*input)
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
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	must(io.WriteString(conn, text))
	return conn
}

// pause fills the account from a connection of its own.
func (f fixture) pause() {
	f.Stall()
	conn := f.dial("")
	go func() { _, _ = io.WriteString(conn, window(1<<20)+strings.Repeat(message(1, "filler"), 1<<15)) }()
	f.Until("it pauses", func() bool { return f.Account.Usage().Paused })
}

func readAck(conn net.Conn) int {
	var frame [shortHeader]byte
	must(io.ReadFull(conn, frame[:]))
	if string(frame[:prefixSize]) != "2A" {
		panic(fmt.Sprintf("%q is not an acknowledgement", frame))
	}
	return int(binary.BigEndian.Uint32(frame[prefixSize:]))
}

// expectAcks reads acknowledgements, and passes over signs of life unless it is to expect them.
func expectAcks(t *testing.T, conn net.Conn, sequences ...int) {
	t.Helper()
	for _, want := range sequences {
		got := readAck(conn)
		for got == 0 && want != 0 {
			got = readAck(conn)
		}
		if got != want {
			t.Fatalf("got the acknowledgement of %d, want %d", got, want)
		}
	}
}

func TestElasticsClientDeliversOverTLSWithItsMetadata(t *testing.T) {
	a := tlstest.New(t)
	f := start(t, 1<<20, fmt.Sprintf("tls = { cert = %q, key = %q, ca = %q, require_client_cert = true }", a.Cert, a.Key, a.CA))
	config := a.Config.Clone()
	config.ServerName = "127.0.0.1"
	client := must(lumber.NewSyncClientWithConn(tls.Client(f.dial(""), config), lumber.CompressionLevel(3)))
	must(client.Send([]any{map[string]any{
		"@timestamp": "2020-01-02T03:04:05.678Z",
		"@metadata":  map[string]any{"beat": "filebeat", "peer": "forged"},
	}}))
	e := f.Await(1)[0]
	for name, want := range map[string]string{"@timestamp": "2020-01-02T03:04:05.678Z", "@metadata.beat": "filebeat", "@metadata.peer.ip": "127.0.0.1"} {
		if got := e.Get(must(event.ParsePath(name))).String(); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func TestATimestampIsReadAsByTheJSONCodec(t *testing.T) {
	f := start(t, 1<<20, "")
	f.dial(window(1) + rawEvent(1, `{"@timestamp":"2020-01-02 03:04:05.678-0700"}`))
	text := f.Await(1)[0].Get(event.PathOf("@timestamp")).String()
	if got, err := time.Parse(time.RFC3339, text); err != nil || !got.Equal(time.Date(2020, 1, 2, 10, 4, 5, 678e6, time.UTC)) {
		t.Errorf("got %q", text)
	}
}

func TestWindowsAreAcknowledgedSinglyAndOnlyOnceSafe(t *testing.T) {
	f := start(t, 1<<20, "")
	f.Stall()
	conn := f.dial(window(2) + message(1, "a") + message(2, "b") + window(1) + compressed(message(1, "c")) + window(1) + message(9, "d"))
	expectAcks(t, conn, 0, 0, 0)
	f.Resume()
	expectAcks(t, conn, 2, 1, 9)
}

func TestAClientThatIsNotReadStillHearsThatItShouldWait(t *testing.T) {
	f := start(t, 256<<10, "")
	f.pause()
	conn := f.dial(window(1) + message(1, "a"))
	expectAcks(t, conn, 0, 0, 0)
	f.Resume()
	expectAcks(t, conn, 1)
}

func TestWaitingForAnAcknowledgementIsNotIdleTime(t *testing.T) {
	f := start(t, 1<<20, "idle_timeout = '1s'")
	f.Stall()
	conn := f.dial(window(1) + message(1, "a"))
	expectAcks(t, conn, make([]int, 120)...)
	must(io.WriteString(conn, window(1)+message(2, "b")))
	f.Resume()
	expectAcks(t, conn, 1, 2)
}

func TestClientsThatGiveUpDuringAPauseLeaveNothingBehind(t *testing.T) {
	f := start(t, 256<<10, "")
	f.pause()
	before := f.Account.Usage().Used
	for range 20 {
		conn := f.dial(window(1) + message(1, "a"))
		expectAcks(t, conn, 0)
		_ = conn.Close()
	}
	f.Until("they are forgotten", func() bool { return f.input.Measure()[0].Value == 1 && f.Account.Usage().Used <= before })
}

// waitInBacklog returns once the connections that are behind the one allowed have waited a second.
func (f fixture) waitInBacklog() {
	f.Until("the wait is reported twice", func() bool { return f.Count(string(accounting.ConnectionLimit)) >= 2 })
}

func TestClientsThatTimeOutInTheBacklogDoNotMultiplyTheirEvents(t *testing.T) {
	f := start(t, 1<<20, "max_connections = 1")
	first := f.dial("")
	sent := window(2) + message(1, "a") + message(2, "b")
	for range 4 {
		_ = f.dial(sent).Close()
	}
	// The end of this one's stream is stuck behind what the kernel has no room for.
	large := f.dial(sent)
	_ = large.SetWriteDeadline(time.Now().Add(100 * time.Millisecond))
	_, _ = io.WriteString(large, window(1<<20)+strings.Repeat(message(1, "filler"), 1<<18))
	_ = large.Close()
	halfClosed := f.dial(sent)
	_ = halfClosed.(*net.TCPConn).CloseWrite()
	patient := f.dial(window(1) + message(1, "c"))
	f.waitInBacklog()
	_ = first.Close()
	expectAcks(t, halfClosed, 2)
	expectAcks(t, patient, 1)
	if got := len(f.Await(3)); got != 3 {
		t.Errorf("got %d events, want 3", got)
	}
}

func TestClientsThatTimeOutDuringAPauseDoNotMultiplyTheirEvents(t *testing.T) {
	in := settingstest.Build(t, Spec(), "listen = '127.0.0.1:0'\nkeepalive_interval = '1h'").(*input)
	f := fixture{intaketest.Run(t, in, 1<<20), t, in}
	lifted := make(chan struct{})
	f.SetRefusal(&accounting.Refusal{Reason: accounting.WALFull, Retry: lifted})
	for range 2 {
		conn := f.dial(window(1) + message(1, "a"))
		_ = conn.SetReadDeadline(time.Now().Add(300 * time.Millisecond))
		_, _ = conn.Read(make([]byte, 1))
		_ = conn.Close()
	}
	last := f.dial(window(1) + message(1, "a"))
	f.SetRefusal(nil)
	close(lifted)
	expectAcks(t, last, 1)
	f.Stop()
	if got := len(f.Await(1)); got != 1 {
		t.Errorf("got %d events, want 1", got)
	}
}

func TestAnEmptyWindowIsAnswered(t *testing.T) {
	in := settingstest.Build(t, Spec(), "listen = '127.0.0.1:0'\nkeepalive_interval = '1h'").(*input)
	f := fixture{intaketest.Run(t, in, 1<<20), t, in}
	conn := f.dial(window(1) + message(1, "a"))
	expectAcks(t, conn, 1)
	must(io.WriteString(conn, window(0)))
	expectAcks(t, conn, 0)
}

// diskless is an input with no scratch disk.
type diskless struct{ *input }

func (in diskless) Open(ctx context.Context, env sdk.Env) error {
	env.ScratchDisk = accounting.NewQuota(accounting.ScratchFull, "bytes", func(int64) int64 { return 0 }).Open("test")
	return in.input.Open(ctx, env)
}

func TestAWindowThatFitsNeitherInMemoryNorOnDiskClosesOnlyItsClient(t *testing.T) {
	const budget = 512 << 10
	in := settingstest.Build(t, Spec(), "listen = '127.0.0.1:0'").(*input)
	f := fixture{intaketest.Run(t, diskless{in}, budget), t, in}
	conn := f.dial(window(1) + "2C" + integer(100*budget))
	f.Until("it is closed", func() bool {
		_, err := conn.Write(make([]byte, budget))
		return err != nil
	})
	expectAcks(t, f.dial(window(1)+compressed(message(1, "a"))), 1)
	if f.Count(string(accounting.ScratchFull)) == 0 {
		t.Error("the cause was not reported")
	}
}

func TestACompressedWindowLargerThanTheBudgetIsInflatedInPieces(t *testing.T) {
	const budget, events = 512 << 10, 2000
	f := start(t, budget, "")
	var frames strings.Builder
	texts := make([]string, events)
	for i := range texts {
		for range 40 {
			texts[i] += rand.Text()
		}
		frames.WriteString(message(i+1, texts[i]))
	}
	f.Stall()
	conn := f.dial(window(events) + compressed(frames.String()))
	f.Until("it pauses", func() bool { return f.Account.Usage().Paused })
	if used := f.Account.Usage().Used; used > budget {
		t.Errorf("%d bytes are in use", used)
	}
	f.Resume()
	expectAcks(t, conn, events)
	for i, e := range f.Await(events) {
		if e.Message().String() != texts[i] {
			t.Fatalf("event %d is not the one sent", i)
		}
	}
}

func TestTinyWindowsCannotOutgrowTheBudget(t *testing.T) {
	const budget, windows = 1 << 20, 20000
	f := start(t, budget, "")
	f.Stall()
	conn := f.dial(compressed(strings.Repeat(window(1)+rawEvent(1, "{}"), windows)))
	f.Until("it pauses", func() bool { return f.Account.Usage().Paused })
	if used := f.Account.Usage().Used; used > budget {
		t.Errorf("%d bytes are in use", used)
	}
	f.Resume()
	expectAcks(t, conn, slices.Repeat([]int{1}, windows)...)
}

func TestAnEventLargerThanTheBudgetIsTruncatedCountedAndAcknowledged(t *testing.T) {
	f := start(t, 512<<10, "")
	conn := f.dial(window(2) + compressed(message(1, strings.Repeat("x", 4<<20))+message(2, "next")))
	expectAcks(t, conn, 2)
	if got := f.Await(2)[1].Message().String(); got != "next" || f.Count("TRUNCATED") != 1 {
		t.Errorf("the next event is %.20q, and %d were truncated", got, f.Count("TRUNCATED"))
	}
}

func TestABrokenClientIsAnsweredForItsWholeWindowsAndThenClosed(t *testing.T) {
	f := start(t, 1<<20, "")
	conn := f.dial(window(1) + message(1, "a") + "nonsense")
	expectAcks(t, conn, 1)
	if rest, err := io.ReadAll(conn); len(rest) > 0 || err != nil {
		t.Errorf("got %q and %v, want the end", rest, err)
	}
}

func TestShutdownAcknowledgesWhatItTook(t *testing.T) {
	f := start(t, 256<<10, "")
	f.pause()
	conn := f.dial(window(1) + compressed(message(1, "a")))
	expectAcks(t, conn, 0)
	f.Stop()
	expectAcks(t, conn, 1)
}

// overdue is an input whose sink's shutdown deadline has passed, although it has yet to notice.
type overdue struct{ *input }

type overdueSink struct{ intake.Sink }

func (in overdue) Run(ctx context.Context, sink sdk.Sink) error {
	return in.input.Run(ctx, overdueSink{sink.(intake.Sink)})
}

func (overdueSink) Draining() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func TestNoWindowIsAcknowledgedOnceItsEarlierBatchesMayHaveBeenAbandoned(t *testing.T) {
	in := settingstest.Build(t, Spec(), "listen = '127.0.0.1:0'\nkeepalive_interval = '1h'").(*input)
	f := fixture{intaketest.Run(t, overdue{in}, 1<<20), t, in}
	if n, _ := f.dial(window(1) + message(1, "a")).Read(make([]byte, shortHeader)); n > 0 {
		t.Error("the window was acknowledged")
	}
}
