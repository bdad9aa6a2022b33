package main

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/pipeline/pipeline/e2e/harness"
)

// A trickle is how applications and syslog daemons send: one line in each write.
const (
	trickleRate        = 50_000
	trickleConnections = 200
)

func (b *bench) trickle() {
	columns := []string{"Workload", "pipeline"}
	for _, p := range b.peers {
		columns = append(columns, p.name)
	}
	table("Trickle: CPU seconds per million events (p99 of the delay)", append(columns, "Ratio", "Goal", "Goal")...)
	b.measureTrickle("relay", 25*time.Millisecond)
	b.measureTrickle("durable", 50*time.Millisecond)
}

func (b *bench) measureTrickle(job string, longest time.Duration) {
	const goal = 2.5
	name, lines := "trickle, "+job, newCorpus(accessLine)
	contenders := []func() result{trickleTrial(ours(job, ""), lines, b.duration)}
	for _, p := range b.peers {
		if subject := p.running(job); subject != nil {
			contenders = append(contenders, trickleTrial(subject, lines, b.duration))
		}
	}
	results := b.compareBy(result.cost, contenders...)
	us, others := results[0], results[1:]

	cells := []string{name, trickleCell(us)}
	var least float64
	for _, p := range b.peers {
		if p.running(job) == nil {
			cells = append(cells, "")
			continue
		}
		cost := others[0].cost()
		cells = append(cells, trickleCell(others[0]))
		others = others[1:]
		if least == 0 || cost < least {
			least = cost
		}
	}
	ratio, verdict := "no peer", ""
	if least > 0 {
		ratio = fmt.Sprintf("%.1fx", least/us.cost())
		verdict = b.judge(name, fmt.Sprint(goal, "x"), least >= goal*us.cost())
	}
	p99 := percentile(us.took, 99)
	met := p99 < longest && us.rate() >= 0.9*trickleRate
	row(append(cells, ratio, verdict, b.judge(name, fmt.Sprintf("p99 under %v at the full rate", longest), met))...)
}

func trickleCell(r result) string {
	return fmt.Sprintf("%.2f (%s)", r.cost(), ms(percentile(r.took, 99)))
}

// trickleTrial sends lines that start with the time of their write, and notes the delay of every one.
func trickleTrial(start subject, lines corpus, duration time.Duration) func() result {
	return func() (r result) {
		must(func(t harness.T) {
			sink := newDelaySink(t, relayed(lines))
			process, addresses := start(t, sink.address)
			connections := make([]net.Conn, trickleConnections)
			for i := range connections {
				connections[i] = harness.Dial(t, addresses[0])
			}
			idle, began := process.CPU(), time.Now()
			events := int(trickleRate * duration.Seconds())
			var line []byte
			for n := range events {
				time.Sleep(time.Until(began.Add(time.Duration(n) * time.Second / trickleRate)))
				line = strconv.AppendInt(line[:0], time.Now().UnixNano(), 10)
				line = append(line, ' ')
				line = append(line, lines[n%len(lines)]...)
				if _, err := connections[n%len(connections)].Write(line); err != nil {
					t.Fatalf("sending: %v", err)
				}
			}
			delays := sink.await(t, events)
			r = result{events: int64(events), elapsed: time.Since(began), cpu: process.CPU() - idle, took: delays}
		})
		return r
	}
}

// delaySink checks every line, and notes how long ago it was sent.
type delaySink struct {
	address string

	mu     sync.Mutex
	delays []time.Duration
	wrong  []byte
}

func newDelaySink(t harness.T, check check) *delaySink {
	s := new(delaySink)
	s.address = serveTCP(t, func(conn net.Conn) {
		lines := bufio.NewScanner(bufio.NewReaderSize(conn, 256<<10))
		for lines.Scan() {
			stamp, rest, _ := bytes.Cut(lines.Bytes(), []byte{' '})
			sent, err := strconv.ParseInt(string(stamp), 10, 64)
			s.mu.Lock()
			s.delays = append(s.delays, time.Since(time.Unix(0, sent)))
			if err != nil || !check(rest) {
				s.wrong = bytes.Clone(lines.Bytes())
			}
			s.mu.Unlock()
		}
	})
	return s
}

// await returns the delays of so many lines. It fails unless exactly those came, and right.
func (s *delaySink) await(t harness.T, lines int) []time.Duration {
	harness.Eventually(t, "every line", func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return len(s.delays) >= lines
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.delays) != lines || s.wrong != nil {
		t.Fatalf("%d of %d lines arrived, and this one is wrong: %s", len(s.delays), lines, s.wrong)
	}
	return s.delays
}
