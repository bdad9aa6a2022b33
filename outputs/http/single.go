package http

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/compat"
	"github.com/pipeline/pipeline/outputs/internal/encoder"
	"github.com/pipeline/pipeline/outputs/internal/httpclient"
)

// SetRequests is for a Logstash config.
func (s *settings) SetRequests(requests compat.Requests) { s.requests = requests }

// sendSingly makes a request for each event in turn, until one fails for now.
func (o *output) sendSingly(ctx context.Context, part httpclient.Part) error {
	for at, e := range part.Events() {
		request, err := o.requestFor(e)
		if err != nil {
			part.Reject(at, err.Error())
			continue
		}
		switch err := o.send(ctx, request); {
		case err == nil:
			part.Accept(at)
		case httpclient.IsPermanent(err):
			part.Reject(at, err.Error())
		default:
			return err
		}
	}
	return nil
}

func (o *output) requestFor(e *event.Event) (httpclient.Request, error) {
	request := httpclient.Request{Method: o.method, URL: o.url, Header: o.header}
	if o.method != http.MethodGet && o.method != http.MethodHead {
		request.Body = func(s *encoder.Stream) error {
			o.codec.Encode(s, e)
			return s.Flush()
		}
	}
	if target := o.requests.Target; !target.IsZero() {
		parsed, err := url.Parse("http://host" + string(target.AppendEscaped(nil, e, appendURLText)))
		if _, complete := encoder.Render(nil, target, e); err != nil || !complete {
			return request, errors.New("the event lacks a field that the URL names, or does not make a valid URL")
		}
		parsed.Scheme = o.url.Scheme
		parsed.User = o.url.User
		parsed.Host = o.url.Host
		request.URL = parsed
	}
	if len(o.requests.Headers) > 0 {
		request.Header = o.header.Clone()
	}
	for name, value := range o.requests.Headers {
		request.Header.Set(name, string(value.AppendEscaped(nil, e, appendHeaderText)))
	}
	return request, nil
}

// appendURLText keeps an event's text within one segment of a path, or one value of a query.
func appendURLText(dst, text []byte) []byte {
	if string(text) == "." || string(text) == ".." {
		dst = append(dst, '_')
	}
	return append(dst, strings.ReplaceAll(url.QueryEscape(string(text)), "+", "%20")...)
}

func appendHeaderText(dst, text []byte) []byte {
	for _, c := range text {
		if c < ' ' || c == 0x7F {
			c = ' '
		}
		dst = append(dst, c)
	}
	return dst
}

// send makes a request, and gives the statuses that are set apart their meaning.
func (o *output) send(ctx context.Context, request httpclient.Request) error {
	err := o.Do(ctx, request)
	switch status := httpclient.Status(err); {
	case slices.Contains(o.requests.Ignored, status):
		return nil
	case slices.Contains(o.requests.Retried, status) && httpclient.IsPermanent(err):
		return fmt.Errorf("%s; it is tried again", err.Error())
	}
	return err
}
