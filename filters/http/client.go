package http

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/filters/internal/lookup"
	"github.com/pipeline/pipeline/internal/lang/field"
)

const (
	// smallBody is the size of a response that any call may read. A larger one waits for its turn.
	smallBody  = 16 << 10
	maxHeaders = 32 << 10
	// callSize is a connection's buffers, a small body and the headers.
	callSize = 96 << 10
)

func (f *filter) newClient() *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy:                  f.proxy,
			TLSClientConfig:        f.certificates.Config(),
			MaxIdleConns:           f.Concurrency,
			MaxIdleConnsPerHost:    f.Concurrency,
			MaxConnsPerHost:        f.Concurrency,
			IdleConnTimeout:        30 * time.Second,
			TLSHandshakeTimeout:    f.Timeout,
			MaxResponseHeaderBytes: maxHeaders,
		},
		// Another server would get the headers, and the events' text, without anyone having named it.
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			const maxRedirects = 5
			first := via[0].URL
			if !f.FollowRedirects || len(via) > maxRedirects || next.URL.Scheme != first.Scheme || next.URL.Host != first.Host {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}
}

func (f *filter) fetch(ctx context.Context, call *lookup.Call) lookup.Answer {
	limited, cancel := context.WithTimeout(ctx, f.Timeout)
	defer cancel()
	answer, err := f.exchange(limited, call)
	if err == nil {
		return answer
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err // without the URL, which may hold secrets
	}
	if ctx.Err() == nil {
		f.logger.Warn("an HTTP lookup failed; its events continue with a failure tag", "error", err)
	}
	return lookup.Answer{Outcome: lookup.Failed, Data: []byte(err.Error()), TTL: min(f.FailedCacheTTL, f.cacheTTL)}
}

func (f *filter) exchange(ctx context.Context, call *lookup.Call) (lookup.Answer, error) {
	response, err := f.send(ctx, call.Question)
	if err != nil {
		return lookup.Answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, min(smallBody, int64(f.MaxResponseSize))+1))
	if err != nil {
		return lookup.Answer{}, err
	}
	if response.StatusCode/100 != 2 {
		return lookup.Answer{}, fmt.Errorf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	if len(body) > smallBody && response.ContentLength <= int64(f.MaxResponseSize) {
		if err := call.AwaitTurn(ctx, 2*int(f.MaxResponseSize)); err != nil {
			return lookup.Answer{}, err
		}
		body, err = io.ReadAll(io.LimitReader(io.MultiReader(bytes.NewReader(body), response.Body), int64(f.MaxResponseSize)+1))
		if err != nil {
			return lookup.Answer{}, err
		}
	}
	if len(body) > int(f.MaxResponseSize) || f.Method != http.MethodHead && response.ContentLength > int64(f.MaxResponseSize) {
		return lookup.Answer{}, fmt.Errorf("the response is larger than max_response_size, %v", f.MaxResponseSize)
	}
	answer := lookup.Answer{Outcome: lookup.Found, Data: f.describeBody(response, body), TTL: f.cacheTTL}
	if !f.TargetHeaders.IsZero() {
		answer.Meta = headersJSON(response.Header)
	}
	return answer, nil
}

// send tries again at once if there was no response.
func (f *filter) send(ctx context.Context, question string) (*http.Response, error) {
	for try := 0; ; try++ {
		request, err := newRequest(ctx, &f.config, question)
		if err != nil {
			return nil, err
		}
		response, err := f.client.Load().Do(request)
		if err == nil || try == f.retries || ctx.Err() != nil {
			return response, err
		}
	}
}

// The first byte of an answer's data says what the rest is.
const (
	textBody = 't'
	jsonBody = 'j'
)

// describeBody returns an answer's data, which is empty if the response has no body.
func (f *filter) describeBody(response *http.Response, body []byte) []byte {
	if f.Method == http.MethodHead || response.StatusCode == http.StatusNoContent {
		return nil
	}
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF")))
	mediaType, _, _ := strings.Cut(strings.ToLower(response.Header.Get("Content-Type")), ";")
	mediaType = strings.TrimSpace(mediaType)
	if mediaType == "application/json" || strings.HasSuffix(mediaType, "+json") && !f.FollowsLogstash() {
		return slices.Concat([]byte{jsonBody}, body)
	}
	return slices.Concat([]byte{textBody}, body)
}

// headersJSON has the names in lower case, and a list for a header that repeats.
func headersJSON(header http.Header) []byte {
	object := []byte("{")
	for _, name := range slices.Sorted(maps.Keys(header)) {
		var value any = header[name]
		if len(header[name]) == 1 {
			value = header[name][0]
		}
		v, _ := event.ValueOf(value)
		object = v.AppendJSON(field.AppendKey(object, []byte(strings.ToLower(name))))
	}
	return append(object, '}')
}
