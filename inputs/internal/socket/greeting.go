package socket

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strconv"
	"time"

	"github.com/pires/go-proxyproto"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
)

const (
	greetingTimeout = 10 * time.Second

	// The limits on a PROXY header: the protocol's for version 1, and ours for version 2.
	maxProxyLine = 107
	maxProxyBody = 4096

	// maxSubject bounds what a client certificate adds to every batch.
	maxSubject = 512
)

var errNoProxyHeader = errors.New("proxy_protocol is on, but the connection does not start with a PROXY header")

// startGreeting reads the PROXY header and does the TLS handshake. Those libraries cannot be
// stopped half-way and resumed, so this alone takes a goroutine.
func (c *Conn) startGreeting() {
	r := c.lane.run
	c.state, c.wire.readable, c.wire.deadline = greeting, make(chan struct{}, 1), time.Now().Add(greetingTimeout)
	go func() {
		err := c.greet()
		c.lane.loop.post(func() {
			c.state, c.wire.readable = open, nil
			if c.tls == nil {
				c.charge -= greetingCharge
				r.memory.Release(greetingCharge, accounting.Pinned)
			}
			if err != nil || r.sink.Draining().Err() != nil {
				if err != nil && (c.wire.received > 0 || !errors.Is(err, io.EOF)) { // not a port check
					c.Log().Warn("closed a connection whose handshake failed", "peer", c.peer, "error", err)
				}
				c.Close()
				return
			}
			c.begin()
			if r.draining.Load() {
				c.startDraining()
			}
		})
	}()
}

func (c *Conn) greet() error {
	s := c.lane.run.Server
	if s.settings.ProxyProtocol {
		header, err := readProxyHeader(&c.wire)
		if err != nil {
			return err
		}
		if source, _, ok := header.TCPAddrs(); ok && !header.Command.IsLocal() {
			c.peer = source.AddrPort()
		}
	}
	if s.certificates == nil {
		return nil
	}
	config := s.certificates.Config().Clone()
	// A sender that never reads would leave a ticket unread. Its kernel would then answer its close
	// with a reset, and discard whatever it had yet to send.
	config.SessionTicketsDisabled = true
	c.tls = tls.Server(&c.wire, config)
	return c.tls.Handshake()
}

// readProxyHeader reads a header and not a byte more, however it is split into packets.
func readProxyHeader(from io.Reader) (*proxyproto.Header, error) {
	var header []byte
	more := func(n int) error {
		header = append(header, make([]byte, n)...)
		_, err := io.ReadFull(from, header[len(header)-n:])
		return err
	}
	err := more(len(proxyproto.SIGV1))
	switch {
	case err != nil:
	case bytes.Equal(header, proxyproto.SIGV1):
		for err == nil && header[len(header)-1] != '\n' && len(header) < maxProxyLine {
			err = more(1)
		}
	case bytes.HasPrefix(proxyproto.SIGV2, header):
		const fixed = 16
		err = more(fixed - len(header))
		if err == nil {
			err = more(min(int(binary.BigEndian.Uint16(header[fixed-2:])), maxProxyBody))
		}
	default:
		return nil, errNoProxyHeader
	}
	if err != nil {
		return nil, fmt.Errorf("reading the PROXY header: %w", err)
	}
	return proxyproto.Read(bufio.NewReaderSize(bytes.NewReader(header), len(header)))
}

func clientSubject(conn *tls.Conn) string {
	if conn == nil {
		return ""
	}
	certificates := conn.ConnectionState().PeerCertificates
	if len(certificates) == 0 {
		return ""
	}
	subject := certificates[0].Subject.String()
	return subject[:min(len(subject), maxSubject)]
}

// AppendMetadata appends the "@metadata" of events from a peer. subject is that of its certificate.
func AppendMetadata(dst []byte, input string, peer netip.AddrPort, subject string) []byte {
	dst = event.Text(input).AppendJSON(append(dst, `{"input":`...))
	dst = peer.Addr().Unmap().WithZone("").AppendTo(append(dst, `,"peer":{"ip":"`...))
	dst = strconv.AppendUint(append(dst, `","port":`...), uint64(peer.Port()), 10)
	if subject != "" {
		dst = event.Text(subject).AppendJSON(append(dst, `,"subject":`...))
	}
	return append(dst, "}}"...)
}
