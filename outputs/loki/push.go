package loki

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strconv"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/outputs/internal/encoder"
	"github.com/pipeline/pipeline/outputs/internal/httpclient"
	"github.com/pipeline/pipeline/outputs/internal/sorter"
)

// round is sorted events.
type round struct {
	*output
	sorter  *sorter.Sorter
	tenants []*tenant
}

type tenant struct {
	name    string
	streams []stream
}

type stream struct {
	sorter.Pile
	labels string // a JSON object
}

// newRound rejects the events that have no valid tenant.
func (o *output) newRound(s *sorter.Sorter, whole httpclient.Part) *round {
	r := &round{output: o, sorter: s}
	byName := map[string]*tenant{}
	now := time.Now()
	for _, p := range s.Piles {
		name, labels := splitKey(p.Key)
		if !o.tenant.IsZero() && !isTenant(name) {
			reason := fmt.Sprintf("the event's tenant is %q: %s", name, tenantRule)
			for at := range s.Events(p) {
				whole.Reject(at, reason)
			}
			continue
		}
		if !o.active.admit(p.Key, now) {
			o.logger.Warn("too many streams are active, so events of new ones get the label value "+overflowValue+
				"; move labels with many values to structured_metadata, or raise max_streams", "streams", o.active.count())
			o.active.overflowed.Add(int64(p.Count))
			labels = o.labels.overflow()
		}
		t := byName[name]
		if t == nil {
			t = &tenant{name: name}
			byName[name] = t
			r.tenants = append(r.tenants, t)
		}
		t.streams = append(t.streams, stream{p, cmp.Or(labels, fallbackLabels)})
	}
	return r
}

// send pushes a part's events. A tenant that fails keeps no other's events from being accepted.
func (r *round) send(ctx context.Context, part httpclient.Part) (failure error) {
	for _, t := range r.tenants {
		err := r.push(ctx, t, part)
		for httpclient.Status(err) == http.StatusBadRequest && r.rejectOld(t, part, err) {
			err = r.push(ctx, t, part)
		}
		switch status := httpclient.Status(err); {
		case err == nil:
			for _, s := range t.streams {
				for at := range r.unsettled(s, part) {
					part.Accept(at)
				}
			}
		case status == http.StatusBadRequest, status == http.StatusRequestEntityTooLarge:
			return err // the part is split, down to single events
		case errors.Is(err, errNotStored):
			failure = cmp.Or(failure, err)
		case status == 0:
			return err // Loki is out of reach for all
		default:
			failure = cmp.Or(failure, httpclient.Temporary(err, "check that url points to Loki"))
		}
	}
	return failure
}

func isOpen(part httpclient.Part, at int) bool {
	return at >= part.From && at < part.To && !part.Settled(at)
}

// unsettled yields the events of a stream that are in the part, and have no verdict yet.
func (r *round) unsettled(s stream, part httpclient.Part) iter.Seq2[int, *event.Event] {
	return func(yield func(int, *event.Event) bool) {
		for at, e := range r.sorter.Events(s.Pile) {
			if at >= part.To || isOpen(part, at) && !yield(at, e) {
				return
			}
		}
	}
}

var (
	errNothingToSend = errors.New("no event is left to send")
	errNotStored     = errors.New("check that url points to Loki, and that the tenant's ingestion is not blocked")
)

const maxAnswer = 4 << 10

// readAnswer reads the body of a success. Loki sends none for entries that it has stored. A proxy may send its login page.
func (o *output) readAnswer(body io.Reader) error {
	text, err := io.ReadAll(io.LimitReader(body, maxAnswer))
	text = bytes.TrimSpace(text)
	if len(text) == 0 || bytes.EqualFold(text, []byte("ok")) || string(text) == "{}" {
		return err
	}
	return fmt.Errorf("%s did not confirm the entries, and answered %q; %w", httpclient.Origin(o.url), o.Excerpt(string(text)), errNotStored)
}

func (r *round) push(ctx context.Context, t *tenant, part httpclient.Part) error {
	header := http.Header{"Content-Type": {"application/json"}}
	if t.name != "" {
		header.Set(tenantHeader, t.name)
	}
	err := r.Do(ctx, httpclient.Request{
		URL:            r.url,
		Header:         header,
		Body:           func(out *encoder.Stream) error { return r.encode(out, t, part) },
		LastSuccess:    http.StatusNoContent,
		Response:       r.readAnswer,
		ResponseMemory: 2 * maxAnswer,
	})
	if errors.Is(err, errNothingToSend) {
		return nil
	}
	if isBlocked(err) {
		return fmt.Errorf("%s; %w", err.Error(), errNotStored) // without its status, which may be one that makes dead letters
	}
	return err
}

// isBlocked reports whether Loki has discarded entries because a tenant's ingestion is blocked. It then answers 260,
// or another status of its operator's choice. A proxy may have removed the message.
func isBlocked(err error) bool {
	refusal, ok := errors.AsType[*httpclient.StatusError](err)
	if !ok {
		return false
	}
	return refusal.Status/100 == 2 || httpclient.IsPermanent(err) && bytes.HasPrefix(refusal.Body, []byte("ingestion blocked"))
}

// encode writes {"streams":[{"stream":LABELS,"values":[["TIME","LINE",METADATA],...]},...]}.
func (r *round) encode(out *encoder.Stream, t *tenant, part httpclient.Part) error {
	const opening = `{"streams":[{"stream":`
	beforeStream := opening
	var scratch []byte
	for _, s := range t.streams {
		begun := false
		var times entryTimes
		for at, e := range r.sorter.Events(s.Pile) {
			if at >= part.To || out.Err() != nil {
				break
			}
			nanoseconds := times.of(e) // of every event, so that each has the same time in any part
			if !isOpen(part, at) {
				continue
			}
			if begun {
				out.Text(",")
			} else {
				out.Text(beforeStream)
				out.Text(s.labels)
				out.Text(`,"values":[`)
				beforeStream = `]},{"stream":`
				begun = true
			}
			scratch = strconv.AppendInt(append(scratch[:0], `["`...), nanoseconds, 10)
			scratch = append(scratch, `",`...)
			_, _ = out.Write(scratch) // the stream keeps the error
			r.codec.EncodeString(out, e)
			scratch = r.metadata.appendJSON(append(scratch[:0], ','), e)
			if len(scratch) > 1 {
				_, _ = out.Write(scratch)
			}
			out.Text("]")
		}
	}
	if beforeStream == opening {
		return errNothingToSend
	}
	out.Text("]}]}")
	return out.Err()
}

// entryTimes gives the entries of a stream times that rise. Loki sorts entries by time, and drops a line that it
// already has at the same time, while lines that are read together share theirs.
type entryTimes struct {
	// Of the last event whose time is finer than a millisecond: its own time, and its entry's.
	lastTime, lastEntry int64
}

func (t *entryTimes) of(e *event.Event) int64 {
	const millisecond = int64(time.Millisecond)
	occurred := e.Time()
	nanoseconds := unixNano(occurred)
	if occurred.Equal(e.Received()) {
		nanoseconds -= nanoseconds % millisecond // as "@timestamp" shows it
	}
	if nanoseconds%millisecond == 0 {
		// The offset rises from one delivery to the next, and is the same in every attempt.
		return nanoseconds + int64(e.Offset()%uint64(millisecond))
	}
	entry := nanoseconds
	if nanoseconds >= t.lastTime {
		entry = max(nanoseconds, t.lastEntry+1)
	}
	t.lastTime = nanoseconds
	t.lastEntry = entry
	return entry
}

// unixNano brings a time within the years 1970 to 2200, so that Loki judges it and no overflow does.
func unixNano(t time.Time) int64 {
	const latest = 7_258_118_400
	switch seconds := t.Unix(); {
	case seconds < 0:
		return 0
	case seconds > latest:
		return latest * int64(time.Second)
	}
	return t.UnixNano()
}
