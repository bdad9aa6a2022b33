package socket

import (
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
)

func TestServersOutliveEachOtherAndTheLastLeavesNothingRunning(t *testing.T) {
	first := newFixture(t, Settings{}, false).start(1 << 20)
	second := newFixture(t, Settings{}, true).start(1 << 20)
	send(first.dial(), "one\n")
	first.collected.Await(1)
	first.collected.Stop()
	send(second.dial(), "two\n")
	second.collected.Await(1)
	second.dialTCP() // which is still in its handshake at the stop
	second.collected.Stop()
	goleak.VerifyNone(t)
	if n := largeInUse.Load(); n != 0 {
		t.Errorf("%d large buffers are still counted", n)
	}
}

func TestConnectionsWaitForDescriptorsAndLeaveANeighbourItsFloor(t *testing.T) {
	quota := quotaOf(16) // the floor of each of two shares is 4
	greedy, modest := newFixture(t, Settings{}, false), newFixture(t, Settings{}, false)
	greedy.descriptors, modest.descriptors = quota.Open("greedy"), quota.Open("modest")
	greedy.start(1 << 20)
	modest.start(1 << 20)
	for range 30 {
		send(greedy.dial(), "hello\n")
	}
	greedy.untilRefused(accounting.DescriptorLimit)
	for range 4 {
		send(modest.dial(), "hello\n")
	}
	modest.collected.Await(4)
	if open := greedy.connections.Load(); open != 12 {
		t.Errorf("%d connections are open, want 12", open)
	}
	greedy.collected.Stop()
	if got := len(greedy.collected.Await(0)); got != 30 {
		t.Errorf("the stop delivered %d events of 30", got)
	}
}

func TestEachWaitToConnectIsReportedWithItsCause(t *testing.T) {
	limited := newFixture(t, Settings{MaxConnections: 1}, false).start(1 << 20)
	small := newFixture(t, Settings{}, false).start(16 << 10)
	for range 5 {
		limited.dial()
		small.dial()
	}
	limited.untilRefused(accounting.ConnectionLimit)
	small.untilRefused(accounting.InputPressure)
}

func TestLongLinesFinishWhenMemoryAndScratchAreFull(t *testing.T) {
	const budget, senders, length = 2 << 20, 24, 200 << 10
	for _, disk := range []int64{0, 512 << 10} {
		for _, withTLS := range []bool{false, true} {
			t.Run(fmt.Sprintf("disk=%d,tls=%t", disk, withTLS), func(t *testing.T) {
				f := newFixture(t, Settings{}, withTLS)
				f.scratch = quotaOf(disk).Open("test")
				f.start(budget)
				line := func(i int) string { return strings.Repeat(string(rune('a'+i)), length) }
				conns := make([]net.Conn, senders)
				for i := range conns {
					conns[i] = f.dial()
					send(conns[i], line(i)[:1])
				}
				finish := make(chan struct{})
				var writers sync.WaitGroup
				for i, conn := range conns {
					writers.Go(func() {
						_, _ = io.WriteString(conn, line(i)[1:])
						<-finish
						_, _ = io.WriteString(conn, "\n")
					})
				}
				f.untilRefused(accounting.ScratchFull)
				if pinned := f.collected.Account.Usage().Pinned; pinned > budget/2+3*length {
					t.Errorf("%d bytes are pinned", pinned)
				}
				close(finish)
				seen := map[string]bool{}
				for _, e := range f.collected.Await(senders) {
					seen[e.Message().String()] = true
				}
				for i := range senders {
					if !seen[line(i)] {
						t.Errorf("line %d did not arrive whole", i)
					}
				}
				writers.Wait()
			})
		}
	}
}

// fillStore leaves one silent sender with the reserve of a store that has no disk.
func fillStore(f *fixture) {
	const budget = 2 << 20
	f.scratch = quotaOf(0).Open("test")
	f.start(budget)
	send(f.dial(), strings.Repeat("x", budget/16*7))
	f.until("the line is read", func() (read bool) {
		f.onEachShard(func(s *shard) {
			for c := range s.conns {
				using, _ := c.sender.Reserve()
				read = using && c.raw.received == budget/16*7
			}
		})
		return read
	})
}

func TestShortLinesFlowPastASilentSenderThatFillsTheStore(t *testing.T) {
	f := newFixture(t, Settings{}, false)
	f.reserveTimeout = time.Hour
	fillStore(f)
	send(f.dial(), strings.Repeat(strings.Repeat("y", 300)+"\n", 1000))
	f.collected.Await(1000)
}

func TestASilentSenderLosesTheReserveOnlyWhenAnotherNeedsIt(t *testing.T) {
	f := newFixture(t, Settings{}, false)
	f.reserveTimeout = time.Nanosecond
	fillStore(f)
	send(f.dial(), strings.Repeat("y", 50<<10)+"\n")
	events := f.collected.Await(2)
	if tags := events[0].Get(event.PathOf("tags")).String(); tags != `["_truncated"]` || len(events[1].Message().String()) != 50<<10 {
		t.Errorf("the silent sender's line is tagged %s, and the other is %d bytes long", tags, len(events[1].Message().String()))
	}
}

func TestAHealthCheckIsNotWarnedOf(t *testing.T) {
	const local = "\r\n\r\n\x00\r\nQUIT\n\x20\x00\x00\x00"
	for _, withTLS := range []bool{false, true} {
		f := newFixture(t, Settings{ProxyProtocol: true, MaxConnections: 1}, withTLS).start(1 << 20)
		for _, header := range []string{"", local, "PROXY UNKNOWN\r\n", "PROXY TCP4 192.0.2.7 192.0.2.1 4711 1\r\n"} {
			for _, linger := range []int{-1, 0} { // 0 closes with a reset, as HAProxy does
				conn := f.dialTCP()
				send(conn, header)
				_ = conn.SetLinger(linger)
				_ = conn.Close()
			}
		}
		send(f.dialTCP(), "PROXY nonsense\r\n") // which is served last
		f.until("the fault is warned of", func() bool { return f.warnings() != "" })
		f.collected.Stop()
		if got := f.warnings(); strings.Count(got, "\n") != 1 {
			t.Errorf("got the warnings:\n%s", got)
		}
	}
}
