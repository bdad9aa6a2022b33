package http

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig/tlstest"
)

// liveMemory returns the size of the heap's live objects and of the goroutines' stacks. It leaves
// the stacks out under the race detector, which makes them larger.
func liveMemory() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // which empties the pools
	runtime.ReadMemStats(&stats)
	if build, ok := debug.ReadBuildInfo(); ok && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return int64(stats.HeapAlloc)
	}
	return int64(stats.HeapAlloc + stats.StackInuse)
}

// goroutinesIn counts the goroutines that are within a call of a function.
func goroutinesIn(function string) int {
	stacks := make([]byte, 4<<20)
	return bytes.Count(stacks[:runtime.Stack(stacks, true)], []byte(function+"("))
}

// abandon sends a request and keeps only a copy of the descriptor, so that the heap has the server's side alone.
func (f *fixture) abandon(secure *tls.Config, request string) {
	f.t.Helper()
	conn, err := new(net.Dialer).DialContext(f.t.Context(), "tcp", f.in.Addr().String())
	if err != nil {
		f.t.Fatal(err)
	}
	defer conn.Close()
	var w io.Writer = conn
	if secure != nil {
		w = tls.Client(conn, secure)
	}
	if _, err := io.WriteString(w, request); err != nil {
		f.t.Fatal(err)
	}
	socket, _ := conn.(*net.TCPConn).SyscallConn()
	_ = socket.Control(func(fd uintptr) {
		kept, err := unix.Dup(int(fd))
		if err != nil {
			f.t.Fatal(err)
		}
		f.t.Cleanup(func() { _ = unix.Close(kept) })
	})
}

func TestAWaitingConnectionHoldsNoMoreThanItsCharge(t *testing.T) {
	const connections = 100
	authority := tlstest.New(t)
	client := authority.Config.Clone()
	client.ServerName = "localhost"
	client.DynamicRecordSizingDisabled = true
	transports := map[string]*tls.Config{"plain": nil, "TLS": client}
	const ordinary = "POST /logs HTTP/1.1\r\nHost: test\r\nUser-Agent: test/1.0\r\nContent-Type: text/plain\r\n"
	headers := map[string]string{
		"served directly":    ordinary,
		"served by net/http": ordinary + "Connection: close\r\n",
		"with a long header": ordinary + "Cookie: " + strings.Repeat("x", 15<<10) + "\r\n",
		"with a long path":   strings.Replace(ordinary, "logs", strings.Repeat("x", 15<<10), 1),
		"with many headers":  ordinary + manyHeaders(90),
	}
	waits := []struct {
		name, function string
		unsent         int
		prepare        func(*fixture)
	}{
		{"its body", ".(*Request).readMore", 1, func(*fixture) {}},
		{"room", ".(*Request).await", 0, func(f *fixture) { f.SetRefusal(&accounting.Refusal{Reason: accounting.WALFull}) }},
		{"its events to be safe", ".(*Server).confirm", 0, (*fixture).Stall},
	}
	for transport, secure := range transports {
		for kind, header := range headers {
			for _, wait := range waits {
				t.Run(fmt.Sprintf("%s, %s, for %s", transport, kind, wait.name), func(t *testing.T) {
					config := "wait = '1h'\n"
					if secure != nil {
						config += fmt.Sprintf("tls = {cert = %q, key = %q}", authority.Cert, authority.Key)
					}
					f := start(t, 256<<20, config)
					wait.prepare(f)
					defer f.Resume()
					request := fmt.Sprintf("%sContent-Length: %d\r\n\r\nx", header, 1+wait.unsent)
					measure := func(total int) (held, charged int64) {
						for range connections {
							f.abandon(secure, request)
						}
						f.eventually("all wait", func() bool { return goroutinesIn(wait.function) == total })
						return liveMemory(), f.Account.Usage().Pinned
					}
					heldBefore, chargedBefore := measure(connections)
					held, charged := measure(2 * connections)
					held = (held - heldBefore) / connections
					charged = (charged - chargedBefore) / connections
					t.Logf("%d bytes are held of %d", held, charged)
					if held > charged {
						t.Error("the charge is too small")
					}
				})
			}
		}
	}
}

func TestALongHeaderThatDoesNotFitGets429(t *testing.T) {
	f := start(t, smallBudget, "wait = '50ms'")
	conn, makeRoom := f.sendLongHeaderWithoutRoom()
	f.expect(f.answerOn(conn), 429, "headers have reached their memory limit")
	makeRoom()
	f.expect(f.post("x", "Cookie", longCookie), 200, "ok")
}

func TestALongHeaderWaitsForRoom(t *testing.T) {
	f := start(t, smallBudget, "wait = '1h'")
	conn, makeRoom := f.sendLongHeaderWithoutRoom()
	f.eventually("it waits", func() bool { return goroutinesIn(".(*Server).awaitPin") == 1 })
	makeRoom()
	f.expect(f.answerOn(conn), 200, "ok")
}

var longCookie = strings.Repeat("x", 12<<10)

func (f *fixture) sendLongHeaderWithoutRoom() (conn net.Conn, makeRoom func()) {
	f.t.Helper()
	conn = f.begin(1, "x")
	f.expect(f.answerOn(conn), 200, "ok")
	usage := f.Account.Usage()
	rest := int(usage.Room/2 - usage.Pinned - 8<<10)
	if refusal := f.Account.Reserve(rest, accounting.Pinned); refusal != nil {
		f.t.Fatal(refusal)
	}
	if _, err := fmt.Fprintf(conn, "POST / HTTP/1.1\r\nHost: test\r\nCookie: %s\r\nContent-Length: 1\r\n\r\nx", longCookie); err != nil {
		f.t.Fatal(err)
	}
	return conn, func() { f.Account.Release(rest, accounting.Pinned) }
}

func manyHeaders(lines int) (header string) {
	for i := range lines {
		header += fmt.Sprintf("X-Header-%d: %d\r\n", i, i)
	}
	return header
}
