package socket

import (
	"errors"
	"fmt"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/intake"
)

const handshakeTimeout = 10 * time.Second

// errPortCheck is a peer that left before it began a PROXY header, or between that and TLS. Load
// balancers check health that way.
var errPortCheck = errors.New("the peer only checked that the port is open")

// startHandshake reads the PROXY header and does the TLS handshake. Those libraries cannot be
// stopped half-way and resumed, so this alone takes a goroutine.
func (c *Conn) startHandshake() {
	c.state = handshaking
	c.shard.loop.handshakes++
	c.raw.readable = make(chan struct{}, 1)
	c.raw.deadline = time.Now().Add(handshakeTimeout)
	go func() {
		err := c.handshake()
		c.shard.loop.post(func() { c.endHandshake(err) })
	}()
}

func (c *Conn) handshake() error {
	server := c.shard.server
	if server.settings.ProxyProtocol {
		if err := c.handshakeStep(c.readProxy); err != nil {
			return err
		}
	}
	if server.certificates == nil {
		return nil
	}
	c.tls = newTLSConn(&c.raw, server.certificates.Config(), c.Store())
	return c.handshakeStep(c.tls.handshake)
}

// handshakeStep runs step, and tells a port check from a failure.
func (c *Conn) handshakeStep(step func() error) error {
	before := c.raw.received
	err := step()
	if c.raw.received == before && isHangUp(err) {
		return errPortCheck
	}
	return err
}

func (c *Conn) readProxy() error {
	header, err := readProxyHeader(&c.raw)
	if err != nil {
		return err
	}
	if source, _, ok := header.TCPAddrs(); ok && !header.Command.IsLocal() {
		c.peer = source.AddrPort()
	}
	return nil
}

// endHandshake runs on the loop again.
func (c *Conn) endHandshake(err error) {
	server := c.shard.server
	c.state = open
	c.shard.loop.handshakes--
	c.raw.readable = nil
	if err == nil {
		err = c.setCharge(server.lastingCharge() + c.tls.charge())
	}
	if err != nil && !errors.Is(err, errPortCheck) {
		c.Logger().Warn("closed a connection whose handshake failed", "peer", c.peer, "error", err)
		server.sink.SenderRefused(intake.HandshakeFailed, err.Error())
	}
	if err != nil || server.sink.Draining().Err() != nil {
		c.Close()
		return
	}
	if c.tls != nil {
		c.probe.reset() // the client has just shown that it is there
	}
	c.startSession()
	if server.draining.Load() {
		c.startDraining()
	}
}

// setCharge lowers the handshake's charge, or raises it for a client with very large certificates.
func (c *Conn) setCharge(charge int) error {
	memory := c.shard.server.env.Memory
	if charge <= c.charge {
		memory.Release(c.charge-charge, accounting.Pinned)
	} else if refusal := memory.Reserve(charge-c.charge, accounting.Pinned); refusal != nil {
		return fmt.Errorf("there is no memory for the client's certificates: %w", refusal)
	}
	c.charge = charge
	return nil
}
