// Package http is the output that posts events to a URL.
package http

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/pipeline/pipeline/internal/compat"
	"github.com/pipeline/pipeline/outputs/internal/encoder"
	"github.com/pipeline/pipeline/outputs/internal/httpclient"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// The two embedded structs need names of their own.
type (
	encoding = encoder.Settings
	client   = httpclient.Settings
)

type settings struct {
	URL    sdk.Secret `toml:"url" required:"true" help:"Where to send the events."`
	Method string     `toml:"method" default:"POST" enum:"POST,PUT,PATCH" help:"The requests' method."`
	Body   string     `toml:"body" default:"ndjson" enum:"ndjson,array,single" help:"The shape of a request: one event per line, a JSON array, or one event alone."`
	encoding
	client

	requests compat.Requests
}

// Spec describes the http output.
func Spec() sdk.Spec[sdk.Output] {
	spec := sdk.NewSpec("http", "Sends batches of events to a URL, one per line or as a JSON array.", build)
	spec.Concurrent = true
	return spec
}

func build(s settings) (sdk.Output, error) {
	target, urlErr := httpclient.ParseURL("url", s.URL)
	codec, codecErr := s.Encoder()
	c, clientErr := s.Client(target)
	o := &output{Client: c, url: target, method: cmp.Or(s.requests.Method, s.Method), codec: codec, body: s.Body, requests: s.requests}
	o.header = http.Header{"Content-Type": {codec.ContentType()}}
	var bodyErr error
	switch {
	case s.Body == "array" && s.Codec == "line":
		bodyErr = sdk.Invalid("body", `"array" needs JSON events: remove either this or codec = "line"`)
	case s.requests.ContentType != "":
		o.header.Set("Content-Type", s.requests.ContentType)
	case s.Body != "ndjson" && s.Codec == "json":
		o.header.Set("Content-Type", "application/json")
	}
	return o, errors.Join(urlErr, codecErr, clientErr, bodyErr)
}

type output struct {
	*httpclient.Client
	url      *url.URL
	method   string
	header   http.Header
	codec    encoder.Encoder
	body     string
	requests compat.Requests
}

func (o *output) Write(ctx context.Context, d *sdk.Delivery) error {
	write := o.writeLines
	if o.body == "array" {
		write = o.writeArray
	}
	return o.Deliver(d, func(part httpclient.Part) error {
		if o.body == "single" {
			return o.sendSingly(ctx, part)
		}
		return o.send(ctx, httpclient.Request{
			Method: o.method,
			URL:    o.url,
			Header: o.header,
			Body:   func(s *encoder.Stream) error { return write(s, part) },
		})
	})
}

func (o *output) writeLines(s *encoder.Stream, part httpclient.Part) error {
	for _, e := range part.Events() {
		if err := o.codec.EncodeLine(s, e); err != nil {
			return err
		}
	}
	return nil
}

func (o *output) writeArray(s *encoder.Stream, part httpclient.Part) error {
	before := byte('[')
	for _, e := range part.Events() {
		if err := s.WriteByte(before); err != nil {
			return err
		}
		o.codec.Encode(s, e)
		before = ','
	}
	return s.WriteByte(']')
}
