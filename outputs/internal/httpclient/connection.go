package httpclient

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"time"
)

const connectTimeout = 10 * time.Second

// connection serves one request at a time over at most one socket, which it dials when it needs one.
type connection struct {
	*http.Client
	origin  string
	retires time.Time

	// The pool's, under its lock.
	grant   grant
	expires *time.Timer // closes it while it is idle

	life   context.Context // ends when it is closed
	end    context.CancelFunc
	mu     sync.Mutex
	socket net.Conn
}

func newConnection(origin string, config *tls.Config, maxAge time.Duration) *connection {
	c := &connection{origin: origin, retires: time.Now().Add(maxAge)}
	c.life, c.end = context.WithCancel(context.Background())
	// HTTP/2 would buffer megabytes of response that no account knows of.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	c.Client = &http.Client{
		CheckRedirect: checkRedirect,
		Transport: &http.Transport{
			Proxy:                  http.ProxyFromEnvironment,
			DialContext:            c.dial,
			Protocols:              &protocols,
			TLSClientConfig:        config.Clone(),
			TLSHandshakeTimeout:    connectTimeout,
			DisableCompression:     true,
			MaxConnsPerHost:        1,
			ExpectContinueTimeout:  250 * time.Millisecond,
			MaxResponseHeaderBytes: maxHeaderBytes,
		},
	}
	return c
}

// dial ends with the connection, as the transport would let it outlive its request.
func (c *connection) dial(_ context.Context, network, address string) (net.Conn, error) {
	socket, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(c.life, network, address)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.life.Err() != nil {
		_ = socket.Close()
		return nil, net.ErrClosed
	}
	c.socket = socket
	return socket, nil
}

func (c *connection) close() {
	c.end()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.socket != nil {
		_ = c.socket.Close()
	}
}
