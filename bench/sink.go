package main

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/e2e/harness"
)

// sink counts every line that it is sent, and shows a sample of them to a check. Looking at them
// all would cost more than the daemon does.
type sink struct {
	address string
	lines   atomic.Int64

	mu      sync.Mutex
	check   check
	every   time.Duration
	latest  time.Time // when lines last came
	sampled time.Time
	checked int
	wrong   []byte
}

func newSink(t harness.T, check check, every time.Duration) *sink {
	s := &sink{check: check, every: every}
	s.address = serveTCP(t, s.read)
	return s
}

// serveTCP gives each connection to serve, until the trial ends. It returns where it listens.
func serveTCP(t harness.T, serve func(net.Conn)) string {
	address := harness.Address(t)
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatalf("%v", err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
	return address
}

func (s *sink) read(conn net.Conn) {
	buffer := make([]byte, 256<<10)
	for {
		n, err := conn.Read(buffer)
		if err != nil {
			return
		}
		s.sample(buffer[:n])
		s.lines.Add(int64(bytes.Count(buffer[:n], []byte{'\n'})))
	}
}

// sample checks the first whole line of a read, which is also the one that has waited longest.
func (s *sink) sample(data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.latest = time.Now()
	if s.latest.Sub(s.sampled) < s.every {
		return
	}
	_, rest, _ := bytes.Cut(data, []byte{'\n'})
	if line, _, whole := bytes.Cut(rest, []byte{'\n'}); whole {
		s.sampled = s.latest
		s.checked++
		if !s.check(line) {
			s.wrong = bytes.Clone(line)
		}
	}
}

// await returns when the last of so many lines came. It fails unless exactly those came, and right.
func (s *sink) await(t harness.T, lines int64) time.Time {
	const silence = 20 * time.Second
	for count, since := int64(-1), time.Now(); count < lines; time.Sleep(10 * time.Millisecond) {
		if now := s.lines.Load(); now != count {
			count, since = now, time.Now()
		} else if time.Since(since) > silence {
			t.Fatalf("only %d of %d events arrived", count, lines)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.lines.Load() != lines:
		t.Fatalf("%d events arrived, but %d were sent", s.lines.Load(), lines)
	case s.wrong != nil || s.checked == 0:
		t.Fatalf("of %d lines checked, this one is wrong: %s", s.checked, s.wrong)
	}
	return s.latest
}
