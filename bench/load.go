package main

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pipeline/pipeline/e2e/harness"
)

// load is a way to send a corpus: each connection sends one block of lines after another.
type load struct {
	connections, linesPerBlock int
	tls                        *tls.Config // nil for plain TCP
	// encode, if not nil, turns a block of lines into what is sent, ahead of the run.
	encode func(block []byte) []byte
	// send sends the nth block of a connection, and reports whether it was taken.
	send func(c *connection, n int, block []byte) (bool, error)
	// finish, if not nil, ends a connection's part after n blocks.
	finish func(c *connection, n int) error
}

type connection struct {
	net.Conn
	id      int
	answers *bufio.Reader
	took    []time.Duration // each request
}

func overTCP(connections int) load {
	// Many connections send smaller blocks, or one round would outlast the run.
	return load{connections: connections, linesPerBlock: max(min(1000, 100_000/connections), 250),
		send: func(c *connection, _ int, block []byte) (bool, error) {
			_, err := c.Write(block)
			return true, err
		}}
}

func overHTTP(contentType string) load {
	return load{connections: 16, linesPerBlock: 100, send: func(c *connection, _ int, block []byte) (bool, error) {
		return c.post("Content-Type: "+contentType+"\r\n", block)
	}}
}

// post writes the request itself: net/http's client would take a good part of the machine.
func (c *connection) post(headers string, body []byte) (taken bool, err error) {
	return c.postTo("/", headers, body, http.StatusTooManyRequests)
}

// postTo fails on any refusal but those with which the protocol slows a sender.
func (c *connection) postTo(path, headers string, body []byte, slowDown ...int) (taken bool, err error) {
	if c.answers == nil {
		c.answers = bufio.NewReader(c)
	}
	start := time.Now()
	request := net.Buffers{fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: localhost\r\n%sContent-Length: %d\r\n\r\n", path, headers, len(body)), body}
	if _, err := request.WriteTo(c.Conn); err != nil {
		return false, err
	}
	response, err := http.ReadResponse(c.answers, nil)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	c.took = append(c.took, time.Since(start))
	taken = response.StatusCode/100 == 2
	if !taken && !slices.Contains(slowDown, response.StatusCode) {
		return false, fmt.Errorf("%s: %s", response.Status, text)
	}
	return taken, err
}

// sending is what a load did.
type sending struct {
	began  time.Time
	events int64
	took   []time.Duration
}

// run sends for the given time, spreading the connections over the addresses.
func (l load) run(t harness.T, addresses []string, lines corpus, duration time.Duration) sending {
	blocks, connections := lines.blocks(l.linesPerBlock), make([]*connection, l.connections)
	if l.encode != nil {
		for i := range blocks {
			blocks[i] = l.encode(blocks[i])
		}
	}
	for i := range connections {
		conn := harness.Dial(t, addresses[i%len(addresses)])
		if l.connections > 64 {
			// Both ends are in one kernel, and full send buffers would take it past net.ipv4.tcp_mem.
			_ = conn.SetWriteBuffer(32 << 10)
		}
		connections[i] = &connection{Conn: conn, id: i}
		if l.tls != nil {
			connections[i].Conn = tls.Client(conn, l.tls)
		}
	}
	var events atomic.Int64
	var senders errgroup.Group
	began := time.Now()
	for _, c := range connections {
		senders.Go(func() error {
			n := 0
			for ; time.Since(began) < duration; n++ {
				taken, err := l.send(c, n, blocks[(n+7*c.id)%len(blocks)])
				if err != nil {
					return err
				}
				if taken {
					events.Add(int64(l.linesPerBlock))
				}
			}
			if l.finish != nil {
				return l.finish(c, n)
			}
			return nil
		})
	}
	if err := senders.Wait(); err != nil {
		t.Fatalf("sending: %v", err)
	}
	s := sending{began: began, events: events.Load()}
	for _, c := range connections {
		s.took = append(s.took, c.took...)
	}
	return s
}
