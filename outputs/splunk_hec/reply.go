package splunkhec

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/pipeline/pipeline/outputs/internal/httpclient"
)

const (
	maxReply = 4 << 10
	// The collector is asked at once whether a request is indexed, and then ever less often.
	firstPoll = 50 * time.Millisecond
	lastPoll  = 2 * time.Second
)

// The collector's codes that come with 400.
const (
	codeIncorrectIndex = 7
	codeNoChannel      = 10
	codeInvalidChannel = 11
	codeAckDisabled    = 14
	codeQueryAuth      = 16
)

// reply is what the collector answers.
type reply struct {
	Code    int
	Invalid *int `json:"invalid-event-number"`
	AckID   *int64
	Acks    map[string]bool
}

// readReply reads the body of a 2xx. Some collectors send none, or OK. Any other text is not a collector's: it is a
// login page, say.
func (o *output) readReply(body io.Reader, r *reply) error {
	text, err := io.ReadAll(io.LimitReader(body, maxReply))
	text = bytes.TrimSpace(text)
	if err != nil || len(text) == 0 || bytes.EqualFold(text, []byte("ok")) {
		return err
	}
	if !json.Valid(text) {
		return fmt.Errorf("%s did not confirm the events, and answered %q; check that url points to an HTTP Event Collector",
			httpclient.Origin(&o.events), o.Excerpt(string(text)))
	}
	_ = json.Unmarshal(text, r) // JSON of another shape is an empty reply
	return nil
}

// badRequest returns the reply that came with 400, if that is the error.
func badRequest(err error) (r reply, is bool) {
	refusal, ok := errors.AsType[*httpclient.StatusError](err)
	if !ok || refusal.Status != http.StatusBadRequest {
		return r, false
	}
	_ = json.Unmarshal(refusal.Body, &r)
	return r, true
}

// faultOf returns which of several events a refusal names.
func (o *output) faultOf(err error, events int) (index int, named bool) {
	r, _ := badRequest(err)
	if r.Invalid == nil || events == 1 || !httpclient.IsPermanent(o.explain(err)) {
		return 0, false
	}
	index = *r.Invalid
	if r.Code == codeIncorrectIndex {
		index-- // for this code alone, Splunk counts from 1
	}
	return min(max(index, 0), events-1), true
}

// explain has the events wait if a refusal is the fault of the settings.
func (o *output) explain(err error) error {
	r, isBadRequest := badRequest(err)
	switch {
	case r.Code == codeIncorrectIndex && o.envelope.hasOneIndex:
		return httpclient.Temporary(err, "check index, and that the token may write to it")
	case r.Code == codeNoChannel, r.Code == codeInvalidChannel, r.Code == codeAckDisabled, r.Code == codeQueryAuth:
		return httpclient.Temporary(err, "check url and headers")
	case isBadRequest, httpclient.Status(err) == http.StatusRequestEntityTooLarge:
		return err
	}
	return httpclient.Temporary(err, "check that url points to an HTTP Event Collector")
}

// awaitIndexed waits until the collector says that a request's events are safe. Its failures are temporary.
func (o *output) awaitIndexed(ctx context.Context, id int64) error {
	ctx, cancel := context.WithTimeoutCause(ctx, o.indexWait, fmt.Errorf("index_timeout = %s has passed", o.indexWait))
	defer cancel()
	query := fmt.Appendf(nil, `{"acks":[%d]}`, id)
	for pause := firstPoll; ; pause = min(2*pause, lastPoll) {
		var answer reply
		err := o.Do(ctx, httpclient.Request{
			URL:            &o.acks,
			Header:         o.header,
			Content:        io.NewSectionReader(bytes.NewReader(query), 0, int64(len(query))),
			Response:       func(body io.Reader) error { return o.readReply(body, &answer) },
			ResponseMemory: 2 * maxReply,
		})
		if answer.Acks[strconv.FormatInt(id, 10)] {
			return nil
		}
		if httpclient.IsPermanent(err) {
			return httpclient.Temporary(err, "it returned an ackId, but its acknowledgement endpoint cannot be queried")
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return fmt.Errorf("the collector has not confirmed that the events are indexed: %w", errors.Join(context.Cause(ctx), err))
		}
	}
}
