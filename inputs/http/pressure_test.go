package http

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/core/accounting"
)

// pause fills the account until it refuses new events.
func (f *fixture) pause() (resume func()) {
	size := int(f.Account.Usage().Room / 20 * 17)
	_ = f.Account.Reserve(size, accounting.Overdraft)
	return func() { f.Account.Release(size, accounting.Plain) }
}

func TestARequestThatFindsNoRoomGets429AndNothingIsTaken(t *testing.T) {
	f := start(t, smallBudget, "wait = '20ms'")
	resume := f.pause()
	for _, lines := range []int{1, 5000} {
		a := f.post(numberedLines(lines))
		f.expect(a, 429, "INPUT_MEMORY_PRESSURE")
		if a.header.Get("Retry-After") == "" {
			t.Error("no Retry-After")
		}
	}
	resume()
	f.expect(f.post(numberedLines(2)), 200, "ok")
	f.expectNumbered(f.Await(0), 2)
	if got := f.Count("INPUT_MEMORY_PRESSURE"); got != 2 {
		t.Errorf("counted %d refusals", got)
	}
}

func TestARequestWaitsForRoom(t *testing.T) {
	f := start(t, smallBudget, "wait = '1m'")
	resume := f.pause()
	conn := f.begin(1024, numberedLines(1))
	f.eventually("the account is paused", func() bool { return f.Account.Usage().Paused })
	resume()
	f.expect(f.answerOn(conn), 200, "ok")
}

func TestAnAdmittedStreamIsSlowedAndNotRefused(t *testing.T) {
	f := start(t, 1<<20, "wait = '0s'")
	f.Stall()
	conn := f.begin(3000<<10, "")
	go func() { _, _ = io.WriteString(conn, numberedLines(3000)) }()
	f.eventually("the stream is held up", func() bool { return f.Count("INPUT_MEMORY_PRESSURE") > 0 })
	f.Resume()
	f.expect(f.answerOn(conn), 200, "ok")
	f.expectNumbered(f.Await(0), 3000)
}

func TestAFullWALGets429AndAFailedOne503(t *testing.T) {
	f := start(t, smallBudget, "wait = '10ms'")
	f.SetRefusal(&accounting.Refusal{Reason: accounting.WALFull, Detail: "full"})
	f.expect(f.post("x"), 429, "WAL_FULL")
	f.SetRefusal(&accounting.Refusal{Reason: accounting.WALFailed, Detail: "failed"})
	f.expect(f.post("x"), 503, "WAL_FAILED")
	f.expectNumbered(f.Await(0), 0)
}

func TestSlowSendersOfHalfBodiesBlockNobody(t *testing.T) {
	f, body := start(t, 3<<20, ""), numberedLines(200)
	slow := make([]net.Conn, 32) // who hold more than twice the budget
	for i := range slow {
		slow[i] = f.begin(len(body), body[:len(body)-10])
	}
	f.expect(f.post(body), 200, "ok")
	if usage := f.Account.Usage(); usage.Pinned > usage.Room/2 {
		t.Errorf("%d of %d bytes are pinned", usage.Pinned, usage.Room)
	}
	for i, conn := range slow {
		_, _ = io.WriteString(conn, body[len(body)-10:])
		f.expect(f.answerOn(conn), 200, "ok")
		f.expectNumbered(f.Await(0)[200*(i+1):], 200)
	}
}

func TestABodyThatFitsNeitherInMemoryNorInScratchGets503AndHarmsNoOther(t *testing.T) {
	scratch := accounting.NewQuota(accounting.ScratchFull, "bytes", func(int64) int64 { return 128 << 10 }).Open("test")
	f := startVariant(t, 1<<20, "", variant{scratch: scratch})
	f.expect(f.post(numberedLines(1000)), 503, "SCRATCH_FULL")
	if used := scratch.Usage().Used; used != 0 || f.Count("SCRATCH_FULL") != 1 {
		t.Errorf("%d bytes of scratch are held, and %d refusals were counted", used, f.Count("SCRATCH_FULL"))
	}
	f.expect(f.post(numberedLines(50)), 200, "ok")
	f.expectNumbered(f.Await(0), 50)
}

func TestABodyWhoseEventsAreFarLargerThanItsTextWaitsForTheirRoom(t *testing.T) {
	for contentType, body := range map[string]string{
		"application/json":           "[" + strings.Repeat("{},", 30000) + "\n{}]",
		"text/plain; charset=cp1252": strings.Repeat(strings.Repeat("\x80", 999)+"\n", 90),
	} {
		f := start(t, 1<<20, "wait = '0s'")
		// This leaves room for the text and one copy of it, and no more.
		const taken = 690 << 10
		_ = f.Account.Reserve(taken, accounting.Plain)
		f.expect(f.post(body, "Content-Type", contentType), 429, "INPUT_MEMORY_PRESSURE")
		f.expectNumbered(f.Await(0), 0)
		f.Account.Release(taken, accounting.Plain)
		f.expect(f.post(body, "Content-Type", contentType), 200, "ok")
	}
}

func TestIdleConnectionsGiveWayToOneThatWaits(t *testing.T) {
	t.Parallel()
	f := start(t, 512<<10, "")
	for range 12 {
		f.send("")
	}
	f.expect(f.post("x"), 200, "ok")
	if open := f.in.Measure()[0].Value; open < 1 || open > 9 {
		t.Errorf("%v connections are open, and 9 fit", open)
	}
}

func TestStoppingAnswersThoseWhoWaitOrDawdleWith503(t *testing.T) {
	t.Parallel()
	f := start(t, smallBudget, "wait = '1m'")
	dawdling := f.send("POST / HTTP/1.1\r\nHost: test\r\nContent-Length: 9\r\nExpect: 100-continue\r\n\r\n")
	f.expect(f.answerOn(dawdling), 100, "")
	resume := f.pause()
	waiting := f.begin(1, "x")
	f.eventually("the account is paused", func() bool { return f.Account.Usage().Paused })
	f.Cancel()
	f.expect(f.answerOn(waiting), 503, "SHUTTING_DOWN")
	resume()
	f.expect(f.answerOn(dawdling), 503, "SHUTTING_DOWN")
	f.Stop()
}

func TestRequestsThatWaitForADecompressorDoNotKeepEachOtherOut(t *testing.T) {
	f, body := start(t, smallBudget, "wait = '1h'"), compressed(zstdWriter(2<<20), numberedLines(1100))
	conns := make([]net.Conn, 60) // which leave no room for a window
	for i := range conns {
		conns[i] = f.send("POST / HTTP/1.1\r\nHost: test\r\nContent-Encoding: zstd\r\nContent-Length: %d\r\n\r\n", len(body))
	}
	f.eventually("all are connected", func() bool { return f.in.Connections() == len(conns) })
	for _, conn := range conns {
		_, _ = io.WriteString(conn, body)
	}
	taken := 0
	for _, conn := range conns {
		if a := f.answerOn(conn); a.status == http.StatusOK {
			taken++
		} else {
			f.expect(a, 429, "INPUT_MEMORY_PRESSURE")
		}
	}
	if got := len(f.Await(0)); taken == 0 || got != 1100*taken {
		t.Errorf("%d requests got 200, and %d events were taken", taken, got)
	}
}

func TestAnswersCloseTheirConnectionsBeforeIdleOnesMustGiveWay(t *testing.T) {
	f := start(t, 512<<10, "") // for 8 connections
	var kept []net.Conn
	for range 20 {
		conn := f.begin(1, "x")
		response, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // readAnswer does
		f.expect(readAnswer(t, response, err), 200, "ok")
		if !response.Close {
			kept = append(kept, conn)
		}
		f.eventually("only the kept connections are open", func() bool { return f.in.Connections() <= len(kept) })
	}
	if len(kept) == 0 {
		t.Error("no connection was kept")
	}
	for _, conn := range kept {
		_, _ = io.WriteString(conn, "POST / HTTP/1.1\r\nHost: test\r\nContent-Length: 1\r\n\r\nx")
		f.expect(f.answerOn(conn), 200, "ok")
	}
}
