package tcp

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pipeline/pipeline/internal/transport/nonblock"
)

const (
	// settleTime is how long a new connection must last before it is trusted with events. Proxies
	// with no backend, and servers at their limit, accept a connection and close it at once.
	settleTime = 10 * time.Millisecond
	// verifyTime is the same for a server that asked for our certificate. In TLS 1.3 its refusal
	// comes after our side of the handshake has succeeded.
	verifyTime = 250 * time.Millisecond
	// finishTime bounds the wait for a peer to read to the end.
	finishTime = 2 * time.Second
)

// connection is a socket that is only written to, but is read all the same: to learn that the peer
// has gone, and because closing with unread bytes resets it, which discards what is still unsent.
type connection struct {
	net.Conn // the socket, or TLS over it
	socket   *net.TCPConn

	talkative atomic.Bool   // the peer has sent something
	ended     chan struct{} // closed once cause is set
	cause     error
}

func dial(ctx context.Context, address string, config *tls.Config, timeout time.Duration) (*connection, error) {
	limited := ctx
	if timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	socket, err := new(net.Dialer).DialContext(limited, "tcp", address)
	if err != nil {
		return nil, err
	}
	c := &connection{socket: socket.(*net.TCPConn), ended: make(chan struct{})}
	c.Conn = nonblock.Conn{TCPConn: c.socket}
	settle := settleTime
	if config != nil {
		if settle, err = c.handshake(limited, address, config); err != nil {
			_ = socket.Close()
			return nil, fmt.Errorf("TLS handshake: %w", err)
		}
	}
	go c.discardInput()
	select {
	case <-time.After(settle):
		return c, nil
	case <-c.ended:
		err = fmt.Errorf("it accepted the connection, then closed it: %w", c.cause)
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	c.close()
	return nil, err
}

// handshake starts TLS, and returns how long a refusal may still take to arrive.
func (c *connection) handshake(ctx context.Context, address string, shared *tls.Config) (time.Duration, error) {
	config := shared.Clone()
	settle := settleTime
	start := time.Now()
	if config.ServerName == "" {
		config.ServerName, _, _ = net.SplitHostPort(address)
	}
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		settle = verifyTime + 2*time.Since(start)
		if len(shared.Certificates) == 0 {
			return new(tls.Certificate), nil
		}
		return &shared.Certificates[0], nil
	}
	secured := tls.Client(c.socket, config)
	c.Conn = secured
	err := secured.HandshakeContext(ctx)
	return settle, err
}

func (c *connection) discardInput() {
	defer close(c.ended)
	scratch := make([]byte, 512)
	for c.cause == nil {
		var n int
		n, c.cause = c.Read(scratch)
		if n > 0 {
			c.talkative.Store(true)
		}
	}
}

// broken returns why the connection is of no more use, or nil. The first write to a peer that has
// closed would succeed, and be lost.
func (c *connection) broken() error {
	select {
	case <-c.ended:
		return c.cause
	default:
	}
	// The kernel may know what the reading goroutine has not yet been woken for.
	raw, err := c.socket.SyscallConn()
	if err != nil {
		return err
	}
	var state error
	err = raw.Control(func(fd uintptr) {
		var one [1]byte
		switch n, _, err := unix.Recvfrom(int(fd), one[:], unix.MSG_PEEK|unix.MSG_DONTWAIT); {
		case err == nil && n == 0:
			state = io.EOF
		case !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR):
			state = err
		}
	})
	return errors.Join(err, state)
}

// interrupt fails a blocked write, and all later ones.
func (c *connection) interrupt() { _ = c.socket.SetWriteDeadline(time.Unix(1, 0)) }

// finish ends the stream in good order. The kernel goes on sending after a close, unless the peer
// says something, so only a peer that talks is waited for.
func (c *connection) finish() {
	defer time.AfterFunc(finishTime, func() { _ = c.socket.Close() }).Stop()
	if secured, ok := c.Conn.(*tls.Conn); ok {
		_ = secured.CloseWrite() // the peer sees the end of the stream even if this fails
	}
	if c.socket.CloseWrite() == nil && c.talkative.Load() {
		<-c.ended
	}
}

func (c *connection) close() {
	_ = c.socket.Close()
	<-c.ended
}
