package elasticsearch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/pipeline/pipeline/outputs/internal/encoder"
	"github.com/pipeline/pipeline/outputs/internal/httpclient"
)

// probeBody is a bulk request that has nothing of any event's and can store nothing, since no index may
// begin with an underscore. A server that can read it answers 200, and refuses only the document.
const probeBody = `{"index":{"_index":"_pipeline_probe"}}` + "\n{}\n"

// errResend says that a request's form has been changed to one that the server reads.
var errResend = errors.New("the request is to be sent again")

// explain returns what the failure of a whole request means for its events. They are at fault only
// if it is too large, or gets 400 from a server that takes a request without them.
func (o *output) explain(ctx context.Context, u *url.URL, compression string, err error) error {
	refusal, refused := errors.AsType[*httpclient.StatusError](err)
	if !refused || !httpclient.IsPermanent(err) || refusal.Status == http.StatusRequestEntityTooLarge {
		return err
	}
	if refusal.Status != http.StatusBadRequest {
		return fmt.Errorf("%w; check that urls points to Elasticsearch or OpenSearch", refusal)
	}
	// A temporary failure hides the status, which would have the request split.
	words := refusal.Error()
	if strings.Contains(words, "index_closed_exception") || strings.Contains(words, "shards open") {
		return errors.New(words)
	}
	switch probed := o.probe(ctx, u, compression); {
	case probed == nil, httpclient.Status(probed) == http.StatusForbidden:
		return err
	case httpclient.Status(probed) != http.StatusBadRequest:
		return errors.New(words)
	case compression == "zstd" && httpclient.Status(o.probe(ctx, u, "gzip")) != http.StatusBadRequest:
		o.logger.Warn(`the server cannot read zstd, so requests are sent with gzip; set compression = "gzip"`, "error", words)
		o.lacksZstd.Store(true)
		return errResend
	}
	return errors.New(words + "; it refuses a request without events too, so check urls, headers and compression")
}

func (o *output) probe(ctx context.Context, u *url.URL, compression string) error {
	return o.Do(ctx, httpclient.Request{
		URL:         u,
		Header:      bulkHeader,
		Compression: compression,
		Body: func(s *encoder.Stream) error {
			_, err := io.WriteString(s, probeBody)
			return err
		},
	})
}
