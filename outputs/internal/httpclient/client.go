// Package httpclient is what the outputs that speak HTTP share: their settings, requests that stay
// within the delivery budget, and the meaning of each status.
package httpclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig"
	"github.com/pipeline/pipeline/outputs/internal/encoder"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	maxRedirects   = 5
	maxHeaderBytes = 64 << 10
	// maxDrained is how much of an unwanted response is read to keep its connection.
	maxDrained = 1 << 20
	// largeBody is the size from which a server's early refusal can be lost to a connection reset.
	largeBody = 64 << 10
)

// Client sends requests. It is safe for concurrent use, and an output that embeds it is an
// sdk.Opener, an sdk.Reloader and an io.Closer.
type Client struct {
	settings Settings
	header   http.Header
	tls      *tlsconfig.Source
	secrets  []string

	env    sdk.Env
	dialer *dialer
	http   atomic.Pointer[http.Client]
	// cautious is set after a request broke off or was too large. The next asks before it sends
	// its body, since a server that refuses it unread may reset the connection over its own answer.
	cautious atomic.Bool
}

// Request is one request with events in it.
type Request struct {
	// Method is POST if empty.
	Method string
	URL    *url.URL
	// Header is sent too, except where the settings name the same header.
	Header http.Header
	// Body, unless nil, writes the body and need not flush. If that outgrows the delivery budget it
	// is called again, on another goroutine, and must write the same. No call outlasts Do.
	Body func(*encoder.Stream) error
	// Response, unless nil, reads the body of a 2xx response.
	Response func(io.Reader) error
}

// Open implements sdk.Opener.
func (c *Client) Open(_ context.Context, env sdk.Env) error {
	c.env, c.dialer = env, newDialer(env.Memory)
	c.http.Store(c.newHTTP())
	return nil
}

// Reload reads the certificates again, and uses them from the next request.
func (c *Client) Reload() error {
	if c.tls == nil {
		return nil
	}
	if err := c.tls.Reload(); err != nil {
		return err
	}
	c.http.Swap(c.newHTTP()).CloseIdleConnections()
	return nil
}

// Close closes every connection.
func (c *Client) Close() error {
	c.http.Load().CloseIdleConnections()
	c.dialer.close()
	return nil
}

func (c *Client) newHTTP() *http.Client {
	// HTTP/2 would buffer megabytes of response that no account knows of.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	idle := c.dialer.maxIdle()
	return &http.Client{
		CheckRedirect: checkRedirect,
		Transport: &http.Transport{
			Proxy:                  http.ProxyFromEnvironment,
			DialContext:            c.dialer.dial,
			Protocols:              &protocols,
			TLSClientConfig:        c.tls.Config().Clone(),
			TLSHandshakeTimeout:    connectTimeout,
			DisableCompression:     true,
			MaxIdleConns:           idle,
			MaxIdleConnsPerHost:    idle,
			IdleConnTimeout:        30 * time.Second,
			ExpectContinueTimeout:  250 * time.Millisecond,
			MaxResponseHeaderBytes: maxHeaderBytes,
		},
	}
}

// checkRedirect follows only a redirect that keeps the body and stays on the same server. Any other
// would drop the events, or hand them and the credentials to a server that nobody configured.
func checkRedirect(next *http.Request, via []*http.Request) error {
	status := next.Response.StatusCode
	keepsBody := status == http.StatusTemporaryRedirect || status == http.StatusPermanentRedirect
	if !keepsBody || Origin(next.URL) != Origin(via[0].URL) || len(via) > maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

// Do sends a request, and returns what an output's Write would: nil for 2xx, and for another status
// an error that wraps a *[StatusError] and is marked sdk.Permanent or *sdk.RetryAfter as fits.
func (c *Client) Do(ctx context.Context, r Request) error {
	var content *body
	if r.Body != nil {
		var err error
		if content, err = newBody(ctx, c.env.Memory, c.settings.Compression, r.Body); err != nil {
			return err
		}
		defer content.free()
	}
	if timeout := c.settings.Timeout; timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within the timeout of %s", timeout))
		defer cancel()
	}
	response, err := c.http.Load().Do(c.newRequest(ctx, r, content))
	c.cautious.Store(err != nil || response.StatusCode == http.StatusRequestEntityTooLarge)
	if err != nil {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		return fmt.Errorf("request to %s failed: %w", Origin(r.URL), err)
	}
	defer func() {
		_, _ = io.CopyN(io.Discard, response.Body, maxDrained) // failing costs only the connection
		_ = response.Body.Close()
	}()
	if response.StatusCode/100 != 2 {
		return c.refusal(r.URL, response)
	}
	if r.Response == nil {
		return nil
	}
	return r.Response(response.Body)
}

func (c *Client) newRequest(ctx context.Context, r Request, content *body) *http.Request {
	request := &http.Request{Method: cmp.Or(r.Method, http.MethodPost), URL: r.URL, Header: http.Header{}}
	maps.Copy(request.Header, r.Header)
	maps.Copy(request.Header, c.header)
	request.Host = request.Header.Get("Host")
	c.settings.Auth.Sign(request)
	if content != nil && content.length > 0 {
		request.ContentLength, request.Body = content.length, content.open()
		request.GetBody = func() (io.ReadCloser, error) { return content.open(), nil }
		if content.compressor != nil {
			request.Header.Set("Content-Encoding", c.settings.Compression)
		}
		if content.length > largeBody && c.cautious.Load() {
			request.Header.Set("Expect", "100-continue")
		}
	}
	return request.WithContext(ctx)
}

// Charge reserves heap bytes for reading a response, which cannot wait, and returns their release.
func (c *Client) Charge(n int) (release func()) {
	_ = c.env.Memory.Reserve(n, accounting.Overdraft)
	return func() { c.env.Memory.Release(n, accounting.Plain) }
}
