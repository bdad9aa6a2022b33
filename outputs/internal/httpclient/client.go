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
	// Signer, if set before Open, signs each request.
	Signer Signer
	// GRPC, if set before Open, makes each request a unary gRPC call. The caller reads its status.
	GRPC bool

	env  sdk.Env
	pool *pool
	// overdrawing is held by the one response that may be read beyond the account's room.
	overdrawing chan struct{}
	// cautious is set after a request broke off or was too large. The next asks before it sends
	// its body, since a server that refuses it unread may reset the connection over its own answer.
	cautious atomic.Bool
}

// Signer adds a signature to a request whose headers are complete. It may read the body from GetBody.
type Signer interface {
	Sign(*http.Request) error
}

// Request is one request with events in it.
type Request struct {
	// Method is POST if empty.
	Method string
	URL    *url.URL
	// Header is sent too, except where the settings name the same header.
	Header http.Header
	// Compression, unless empty, replaces that of the settings.
	Compression string
	// Body, unless nil, writes the body and need not flush. If that outgrows the delivery budget it
	// is called again, on another goroutine, and must write the same. No call outlasts Do.
	Body func(*encoder.Stream) error
	// Content, unless nil, is a body that exists already, in place of Body. It is sent as it is, and
	// may still be read after Do has returned.
	Content *io.SectionReader
	// LastSuccess, unless 0, is the highest status that means success. The rest of 2xx are then temporary failures.
	LastSuccess int
	// Response, unless nil, reads the body of a 2xx response.
	Response func(io.Reader) error
	// Headers, unless nil, is called after that, with the response's header and trailer.
	Headers func(header, trailer http.Header) error
	// ResponseMemory is how many bytes of heap that takes.
	ResponseMemory int
}

// Open implements sdk.Opener.
func (c *Client) Open(_ context.Context, env sdk.Env) error {
	c.env = env
	c.pool = newPool(env, c.tls)
	c.pool.grpc = c.GRPC
	c.overdrawing = make(chan struct{}, 1)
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
	c.pool.retireAll()
	return nil
}

// Close closes every connection.
func (c *Client) Close() error {
	c.pool.retireAll()
	return nil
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
	// A request holds nothing while it waits for a connection, and that wait is no part of its timeout.
	conn, err := c.pool.take(ctx, Origin(r.URL))
	if err != nil {
		return err
	}
	healthy := true
	defer func() { c.pool.put(conn, healthy) }()
	r.Compression = cmp.Or(r.Compression, c.settings.Compression)
	var content *body
	if r.Body != nil {
		if content, err = newBody(ctx, c.env.Memory, r.Compression, r.Body); err != nil {
			return err
		}
		defer content.free()
	}
	if timeout := c.settings.Timeout; timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within the timeout of %s", timeout))
		defer cancel()
	}
	request, err := c.newRequest(ctx, r, content)
	if err != nil {
		return err
	}
	if c.GRPC {
		frame := int(min(request.ContentLength, grpcFrame))
		_ = c.env.Memory.Reserve(frame, accounting.Overdraft)
		defer c.env.Memory.Release(frame, accounting.Plain)
	}
	response, err := conn.Do(request)
	c.cautious.Store(err != nil || response.StatusCode == http.StatusRequestEntityTooLarge)
	if err != nil {
		healthy = false
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		return fmt.Errorf("request to %s failed: %w", Origin(r.URL), err)
	}
	defer func() {
		_, _ = io.CopyN(io.Discard, response.Body, maxDrained) // failing costs only the connection
		_ = response.Body.Close()
	}()
	if response.StatusCode/100 != 2 || r.LastSuccess != 0 && response.StatusCode > r.LastSuccess {
		return c.refusal(r.URL, response)
	}
	if err := c.read(ctx, r, response); err != nil || r.Headers == nil {
		return err
	}
	return r.Headers(response.Header, response.Trailer)
}

func (c *Client) read(ctx context.Context, r Request, response *http.Response) error {
	if r.Response == nil {
		return nil
	}
	release, err := c.reserve(ctx, r.ResponseMemory)
	if err != nil {
		return err
	}
	defer release()
	return r.Response(response.Body)
}

func (c *Client) newRequest(ctx context.Context, r Request, content *body) (*http.Request, error) {
	request := &http.Request{Method: cmp.Or(r.Method, http.MethodPost), URL: r.URL, Header: http.Header{}}
	request = request.WithContext(ctx)
	maps.Copy(request.Header, r.Header)
	maps.Copy(request.Header, c.header)
	request.Host = request.Header.Get("Host")
	c.settings.Auth.Sign(request)
	var open func() io.ReadCloser
	switch {
	case r.Content != nil:
		request.ContentLength = r.Content.Size()
		open = func() io.ReadCloser { return io.NopCloser(io.NewSectionReader(r.Content, 0, r.Content.Size())) }
	case c.GRPC:
		open = frameGRPC(request, content, r.Compression)
	case content != nil && content.length > 0:
		request.ContentLength = content.length
		open = content.open
		if content.compressor != nil {
			request.Header.Set("Content-Encoding", r.Compression)
		}
	}
	if request.ContentLength > 0 {
		request.GetBody = func() (io.ReadCloser, error) { return open(), nil }
	}
	if c.Signer != nil {
		if err := c.Signer.Sign(request); err != nil {
			return nil, err
		}
	}
	if request.ContentLength > 0 {
		request.Body = open()
	}
	if request.ContentLength > largeBody && c.cautious.Load() && !c.GRPC {
		request.Header.Set("Expect", "100-continue")
	}
	return request, nil
}

// reserve charges the reading of a response. That cannot wait for room, since it is what frees the
// request's memory, so responses that are refused overdraw one at a time.
func (c *Client) reserve(ctx context.Context, n int) (release func(), err error) {
	memory := c.env.Memory
	if memory.Reserve(n, accounting.Plain) == nil {
		return func() { memory.Release(n, accounting.Plain) }, nil
	}
	select {
	case c.overdrawing <- struct{}{}:
	case <-ctx.Done():
		return nil, fmt.Errorf("no delivery memory to read the response in: %w", context.Cause(ctx))
	}
	_ = memory.Reserve(n, accounting.Overdraft)
	return func() {
		memory.Release(n, accounting.Plain)
		<-c.overdrawing
	}, nil
}
