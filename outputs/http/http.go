// Package http is the output that posts events to a URL.
package http

import (
	"context"
	"errors"
	"net/http"
	"net/url"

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
	Body   string     `toml:"body" default:"ndjson" enum:"ndjson,array" help:"The shape of a request: one event a line, or a JSON array."`
	encoding
	client
}

// Spec describes the http output.
func Spec() sdk.Spec[sdk.Output] {
	spec := sdk.NewSpec("http", "Sends batches of events to a URL, one a line or as a JSON array.", build)
	spec.Concurrent = true
	return spec
}

func build(s settings) (sdk.Output, error) {
	target, urlErr := httpclient.ParseURL("url", s.URL)
	codec, codecErr := s.Encoder()
	c, clientErr := s.Client(target)
	o := &output{Client: c, url: target, method: s.Method, codec: codec, array: s.Body == "array"}
	o.header = http.Header{"Content-Type": {codec.ContentType()}}
	var bodyErr error
	if o.array {
		o.header.Set("Content-Type", "application/json")
		if s.Codec == "line" {
			bodyErr = sdk.Invalid("body", `an array holds JSON: remove it, or codec = "line"`)
		}
	}
	return o, errors.Join(urlErr, codecErr, clientErr, bodyErr)
}

type output struct {
	*httpclient.Client
	url    *url.URL
	method string
	header http.Header
	codec  encoder.Encoder
	array  bool
}

func (o *output) Write(ctx context.Context, d *sdk.Delivery) error {
	write := o.writeLines
	if o.array {
		write = o.writeArray
	}
	return o.Deliver(d, func(part httpclient.Part) error {
		return o.Do(ctx, httpclient.Request{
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
