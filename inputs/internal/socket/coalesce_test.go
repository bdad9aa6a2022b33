package socket

import (
	"crypto/tls"
	"fmt"
	"net"
	"strconv"
	"testing"
	"time"
)

// traffic is connections that take turns to write one event at a fixed interval.
type traffic struct {
	connections, size int
	interval          time.Duration
}

// playFor feeds a coalescer as a loop would, on a simulated clock. It returns how often the loop woke,
// and the longest that an event waited.
func (tr traffic) playFor(c *coalescer, start time.Time, duration time.Duration) (wakeUps int, longest time.Duration) {
	sent := make([]periodBytes, tr.connections)
	var now time.Duration
	for n := 0; now < duration; wakeUps++ {
		now = max(now, time.Duration(n)*tr.interval)
		longest = max(longest, now-time.Duration(n)*tr.interval)
		for ; time.Duration(n)*tr.interval <= now; n++ {
			c.noteRead(&sent[n%tr.connections], tr.size, fastBytes)
			c.events++
		}
		now += c.delay(start.Add(now))
	}
	return wakeUps, longest
}

func TestManySmallWritesAreReadOnceInEachPeriod(t *testing.T) {
	for _, connections := range []int{20, 200, 5000} {
		wakeUps, longest := traffic{connections, 200, 20 * time.Microsecond}.playFor(&coalescer{withoutWAL: 1}, time.Now(), 10*time.Second)
		if wakeUps > 2500 || longest > shortPeriod {
			t.Errorf("500,000 writes on %d connections woke the loop %d times, and one waited %v", connections, wakeUps, longest)
		}
	}
}

func TestRareEventsAndFastSendersAreReadAtOnce(t *testing.T) {
	for name, tr := range map[string]traffic{
		"an event now and then":       {10, 200, 5 * time.Millisecond},
		"large writes":                {4, 100_000, 500 * time.Microsecond},
		"one stream in small packets": {1, 1400, 100 * time.Microsecond},
	} {
		if _, longest := tr.playFor(&coalescer{withoutWAL: 1}, time.Now(), time.Second); longest > 0 {
			t.Errorf("%s: an event waited %v", name, longest)
		}
	}
}

func TestCoalescingEndsWhenTheTrafficChanges(t *testing.T) {
	for name, next := range map[string]traffic{"rare": {1, 200, 5 * time.Millisecond}, "fast": {1, 100_000, time.Millisecond}} {
		c, start := &coalescer{withoutWAL: 1}, time.Now()
		traffic{200, 200, 20 * time.Microsecond}.playFor(c, start, time.Second)
		if !c.active {
			t.Fatal("a trickle is not coalesced")
		}
		next.playFor(c, start.Add(time.Second), 3*shortPeriod)
		if c.active {
			t.Errorf("%s traffic is still coalesced", name)
		}
	}
}

func TestThePeriodIsLongOnlyWhileEveryOpenConnectionFeedsAWAL(t *testing.T) {
	busy := traffic{200, 200, 20 * time.Microsecond}
	if _, longest := busy.playFor(new(coalescer), time.Now(), time.Second); longest <= shortPeriod || longest > longPeriod {
		t.Errorf("with a WAL for every connection, an event waited %v", longest)
	}
	if _, longest := busy.playFor(&coalescer{withoutWAL: 1}, time.Now(), time.Second); longest > shortPeriod {
		t.Errorf("beside a silent connection without a WAL, an event waited %v", longest)
	}
}

// isCoalescing asks the server's first loop.
func (f *fixture) isCoalescing() bool {
	answer, loop := make(chan bool), f.shards[0].loop
	loop.post(func() { answer <- loop.coalescer.active })
	return <-answer
}

// A line and the end of its stream are announced together when the loop wakes, and never again.
func TestLinesAndEndsThatComeWhileTheLoopSleepsAreAllRead(t *testing.T) {
	for _, withTLS := range []bool{false, true} {
		f := newFixture(t, Settings{}, withTLS)
		f.OneWay = true
		f.start(8 << 20)
		var conns []net.Conn
		for range 200 { // more than the poller reports at once
			conns = append(conns, f.dial())
		}
		sent := 0
		f.until("the loop coalesces", func() bool {
			for range 20 {
				send(conns[sent%len(conns)], fmt.Sprintln(sent))
				sent++
			}
			return sent >= len(conns) && f.isCoalescing()
		})
		for _, conn := range conns {
			send(conn, strconv.Itoa(sent)) // with no newline, so that only the end delivers it
			sent++
			_ = conn.(interface{ CloseWrite() error }).CloseWrite()
			if secure, ok := conn.(*tls.Conn); ok {
				_ = secure.NetConn().(*net.TCPConn).CloseWrite()
			}
		}
		next := make([]int, len(conns)) // how many lines each connection has delivered
		for _, e := range f.collected.Await(sent) {
			n := must(strconv.Atoi(e.Message().String()))
			if isLast := n >= sent-len(conns); isLast {
				continue
			}
			if n/len(conns) != next[n%len(conns)] {
				t.Fatalf("line %d came out of order", n)
			}
			next[n%len(conns)]++
		}
		f.until("every connection is closed", func() bool { return f.connections.Load() == 0 })
	}
}
