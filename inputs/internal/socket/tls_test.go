package socket

import (
	"crypto/tls"
	"fmt"
	"math/rand/v2"
	"net"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/pipeline/pipeline/inputs/internal/spool"
)

func TestTheBuffersOfCryptoTLSAreFound(t *testing.T) {
	if !findTLSBuffers(tls.Server(nil, nil)).found() {
		t.Fatal("this Go release has renamed them: update findTLSBuffers")
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // which empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAnIdleTLSConnectionHoldsNoMoreThanItsChargeHoweverBusyItWas(t *testing.T) {
	const connections = 50
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		for _, certificates := range []int{0, 1} {
			f := newFixture(t, Settings{}, true)
			f.newSession = func(*Conn) Session { return discard{} }
			f.client.MaxVersion = version
			f.client.Certificates = f.client.Certificates[:certificates]
			f.client.DynamicRecordSizingDisabled = true
			f.start(16 << 20)
			// Only a copy of each client's descriptor is kept, so that the heap has the server's side alone.
			opened := 0
			connect := func() {
				opened++
				conn := must(net.Dial("tcp", f.Addr().String())).(*net.TCPConn)
				defer conn.Close()
				send(tls.Client(conn, f.client), strings.Repeat("x", 64<<10))
				_ = Control(must(conn.SyscallConn()), func(fd int) error {
					kept := must(unix.Dup(fd))
					t.Cleanup(func() { _ = unix.Close(kept) })
					return nil
				})
			}
			measure := func(connections int) (heap, charged int64) {
				for range connections {
					connect()
				}
				f.until("all is read", func() bool {
					idle := 0
					f.onEachShard(func(s *shard) {
						for c := range s.conns {
							if c.state == open && c.raw.received > 64<<10 && !c.HasUnread() {
								idle++
							}
						}
					})
					return idle == opened
				})
				return liveHeap(), f.collected.Account.Usage().Pinned
			}
			heapBefore, chargedBefore := measure(2 * maxLoops) // by when each loop has its buffer
			heap, charged := measure(connections)
			held := (heap - heapBefore) / connections
			// What the charge has for short frames is not in use here.
			covered := (charged-chargedBefore)/connections - 2*spool.Inline
			t.Logf("%s with %d certificates: %d bytes are held of %d", tls.VersionName(version), certificates, held, covered)
			if held > covered || covered > 10<<10 {
				t.Error("the charge is wrong")
			}
			f.collected.Stop()
		}
	}
}

// choppedConn writes in pieces of random sizes, and waits for each to be read.
type choppedConn struct {
	net.Conn
	random *rand.Rand
	wait   func()
}

func (c choppedConn) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; c.wait() {
		n := min(len(rest), 1+c.random.IntN(1<<c.random.IntN(15)))
		if _, err := c.Conn.Write(rest[:n]); err != nil {
			return 0, err
		}
		rest = rest[n:]
	}
	return len(p), nil
}

func TestTLSRecordsMayArriveInAnyPieces(t *testing.T) {
	const withoutBuffers = "as if the buffers were not found"
	for name, suite := range map[string]uint16{
		"TLS 1.3": 0, withoutBuffers: 0,
		"GCM": tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, "CBC": tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA,
	} {
		f := newFixture(t, Settings{}, true)
		if newSession := f.newSession; name == withoutBuffers {
			f.newSession = func(c *Conn) Session {
				c.tls.buffers = tlsBuffers{}
				return newSession(c)
			}
		}
		f.start(1 << 20)
		if suite != 0 {
			f.client.MaxVersion = tls.VersionTLS12
			f.client.CipherSuites = []uint16{suite}
		}
		random := rand.New(rand.NewPCG(1, 2))
		conn := tls.Client(choppedConn{f.dialTCP(), random, func() { f.onEachShard(func(*shard) {}) }}, f.client)
		var lines []string
		for i := range 40 {
			lines = append(lines, fmt.Sprint(i, strings.Repeat(fmt.Sprint(i%10), random.IntN(40<<10))))
			send(conn, lines[i]+"\n")
		}
		if err := conn.CloseWrite(); err != nil {
			t.Fatal(err)
		}
		for i, e := range f.collected.Await(len(lines)) {
			if e.Message().String() != lines[i] {
				t.Fatalf("%s: line %d differs", name, i)
			}
		}
		f.until("close_notify ends the connection", func() bool { return f.connections.Load() == 0 })
		if got := f.warnings(); got != "" {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestABadRecordEndsTheConnectionAfterWhatCameBefore(t *testing.T) {
	for _, record := range []string{"\x17\x03\x03\xff\xff", "\x17\x03\x03\x00\x20" + strings.Repeat("x", 32)} {
		f := newFixture(t, Settings{}, true).start(1 << 20)
		raw := f.dialTCP()
		send(tls.Client(raw, f.client), "good\n")
		send(raw, record)
		f.collected.Await(1)
		f.until("it fails", func() bool { return strings.Contains(f.warnings(), "a connection failed") && f.connections.Load() == 0 })
	}
}

func TestAHandshakePastItsLimitIsRefused(t *testing.T) {
	f := newFixture(t, Settings{}, true).start(1 << 20)
	chain := &f.client.Certificates[0].Certificate
	for len(*chain)*len((*chain)[0]) < 2*maxHandshake {
		*chain = append(*chain, (*chain)[0])
	}
	_, _ = f.dial().Write([]byte("refused\n"))
	f.until("it is refused", func() bool { return strings.Contains(f.warnings(), "handshake is longer than 32KiB") })
}
