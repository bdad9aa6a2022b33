package otlp

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pipeline/pipeline/internal/transport/otlp"
	"github.com/pipeline/pipeline/outputs/internal/httpclient"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// This file has the specification's rules on what is retried. It departs from them in one case: events
// wait while the credentials are refused, as they do for every other output.

const (
	maxResponse = 8 << 10
	maxSkipped  = 4 << 20
	// responseCharge covers a response, and inflating it.
	responseCharge = 64 << 10
)

// The field numbers of google.rpc.Status, and of the messages within it.
const (
	statusDetails   = 3
	anyType         = 1
	anyValue        = 2
	retryInfoDelay  = 1
	durationSeconds = 1
	durationNanos   = 2
)

// judge returns what the failure of a request means for its events.
func judge(err error) error {
	status := httpclient.Status(err)
	switch status {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
		http.StatusUnauthorized, http.StatusForbidden, http.StatusProxyAuthRequired:
		return err
	}
	if status < http.StatusBadRequest { // no response, a redirect, or a gRPC status that is judged already
		return err
	}
	refusal, _ := errors.AsType[*httpclient.StatusError](err)
	return sdk.Permanent(refusal) // without any Retry-After
}

// readResponse returns the start of an ExportLogsServiceResponse.
func (o *output) readResponse(body io.Reader) ([]byte, error) {
	response, err := io.ReadAll(io.LimitReader(body, maxResponse))
	if err != nil || !o.GRPC {
		return response, err
	}
	_, err = io.Copy(io.Discard, io.LimitReader(body, maxSkipped)) // the status comes after the end
	return unframe(response), err
}

// checkResponse returns an error if the body of a 2xx over HTTP is not a receiver's, but a login page, say. Some
// receivers answer in JSON, or with OK, or give protobuf another type.
func (o *output) checkResponse(header http.Header, response []byte) error {
	text := bytes.TrimSpace(response)
	if len(text) == 0 || json.Valid(text) || bytes.EqualFold(text, []byte("ok")) {
		return nil
	}
	contentType := strings.ToLower(header.Get("Content-Type"))
	isText := strings.HasPrefix(contentType, "text/") || text[0] == '<'
	if strings.Contains(contentType, "protobuf") || !isText {
		return nil
	}
	return fmt.Errorf("%s did not confirm the records, and answered %q; check that url points to an OTLP receiver",
		httpclient.Origin(o.url), o.Excerpt(string(text)))
}

// grpcStatus returns the error that a call has ended with, if any.
func (o *output) grpcStatus(header, trailer http.Header) error {
	if header.Get("Grpc-Status") != "" {
		trailer = header // the call has ended without a message
	}
	number, unreadable := strconv.ParseUint(trailer.Get("Grpc-Status"), 10, 32)
	if unreadable != nil {
		return fmt.Errorf("%s answered without a gRPC status; check url and protocol", httpclient.Origin(o.url))
	}
	words := trailer.Get("Grpc-Message")
	if unescaped, err := url.PathUnescape(words); err == nil {
		words = unescaped
	}
	code := codes.Code(number)
	err := fmt.Errorf("%s answered %s: %q", httpclient.Origin(o.url), code, o.Excerpt(words))
	delay, hasRetryInfo := retryInfo(trailer.Get("Grpc-Status-Details-Bin"))
	switch code {
	case codes.OK:
		return nil
	case codes.Canceled, codes.DeadlineExceeded, codes.Aborted, codes.OutOfRange, codes.Unavailable, codes.DataLoss:
		return &sdk.RetryAfter{Err: err, Delay: delay}
	case codes.Unauthenticated, codes.PermissionDenied:
		return fmt.Errorf("%w; check the credentials and what they are allowed to do", err)
	case codes.ResourceExhausted:
		if hasRetryInfo {
			return &sdk.RetryAfter{Err: err, Delay: delay}
		}
		// gRPC has no status of its own for a message past the receiver's limit.
		if strings.Contains(words, "large") || strings.Contains(words, "size") {
			return httpclient.TooLarge(err.Error())
		}
	}
	return sdk.Permanent(err)
}

// retryInfo finds the delay in a status's details.
func retryInfo(encoded string) (delay time.Duration, found bool) {
	status, _ := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	for len(status) > 0 {
		var detail []byte
		detail, _, status = find(status, statusDetails)
		if kind, _, _ := find(detail, anyType); !bytes.HasSuffix(kind, []byte("/google.rpc.RetryInfo")) {
			continue
		}
		info, _, _ := find(detail, anyValue)
		duration, _, _ := find(info, retryInfoDelay)
		_, seconds, _ := find(duration, durationSeconds)
		_, nanos, _ := find(duration, durationNanos)
		return time.Duration(min(seconds, 3600))*time.Second + time.Duration(min(nanos, 1e9)), true
	}
	return 0, false
}

// find returns the first field of a message with that number, as bytes or as an integer, and what follows
// it. All are zero if there is none. Of bytes that are cut short it returns what there is.
func find(message []byte, wanted protowire.Number) (value []byte, integer uint64, rest []byte) {
	for {
		number, kind, n := protowire.ConsumeTag(message)
		if n < 0 {
			return nil, 0, nil
		}
		message = message[n:]
		if number == wanted && (kind == protowire.VarintType || kind == protowire.BytesType) {
			integer, n = protowire.ConsumeVarint(message)
			if n < 0 {
				return nil, 0, nil
			}
			if kind == protowire.VarintType {
				return nil, integer, message[n:]
			}
			end := n + int(min(integer, uint64(len(message)-n)))
			return message[n:end], 0, message[end:]
		}
		n = protowire.ConsumeFieldValue(number, kind, message)
		if n < 0 {
			return nil, 0, nil
		}
		message = message[n:]
	}
}

// unframe returns as much as can be read of the message in a gRPC response.
func unframe(response []byte) []byte {
	const prefix = 5
	if len(response) < prefix {
		return nil
	}
	if response[0] == 0 {
		return response[prefix:]
	}
	inflater, err := gzip.NewReader(bytes.NewReader(response[prefix:]))
	if err != nil {
		return nil
	}
	message, _ := io.ReadAll(io.LimitReader(inflater, maxResponse))
	return message
}

// partialSuccess reads the response to so many records. None of them may be sent again. The receiver does
// not say which it has rejected, so they become dead letters only if that is all.
func (o *output) partialSuccess(response []byte, records int) error {
	partial, _, _ := find(response, otlp.ResponsePartialSuccess)
	_, count, _ := find(partial, otlp.PartialSuccessRejected)
	message, _, _ := find(partial, otlp.PartialSuccessMessage)
	words := o.Excerpt(string(message))
	switch rejected := int64(count); {
	case rejected >= int64(records):
		return sdk.Permanent(errors.New("the receiver has rejected the record: " + cmp.Or(words, "it gives no reason")))
	case rejected > 0:
		o.rejected.Add(rejected)
		o.logger.Warn("the receiver has rejected some records of a request, and does not say which", "rejected", rejected, "records", records, "error", words)
	case words != "":
		o.logger.Warn("the receiver has accepted every record, with a warning", "error", words)
	}
	return nil
}
