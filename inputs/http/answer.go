package http

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/internal/transport/httpserver"
)

const (
	// notConfirmed and senderSilent are the reasons for a 503 that no refusal of the core's explains.
	notConfirmed accounting.Reason = "NOT_CONFIRMED"
	senderSilent accounting.Reason = "IDLE_TIMEOUT"

	// syncPatience is how long a request waits for a WAL that is slow but not known to be in trouble.
	// Giving up sooner would only have the events sent twice.
	syncPatience = 30 * time.Second
)

var errStopping = &accounting.Refusal{Reason: accounting.ShuttingDown, Detail: "the input is stopping"}

// confirmation follows a request's batches until all are safe.
type confirmation struct {
	pending atomic.Int64 // the batches, and one more until the request has emitted its last
	failed  atomic.Bool
	done    chan struct{}
}

func newConfirmation() *confirmation {
	c := &confirmation{done: make(chan struct{})}
	c.pending.Store(1)
	return c
}

// expect returns the callback for one more batch.
func (c *confirmation) expect() func(error) {
	c.pending.Add(1)
	return c.settle
}

func (c *confirmation) settle(err error) {
	if err != nil {
		c.failed.Store(true)
	}
	if c.pending.Add(-1) == 0 {
		close(c.done)
	}
}

// confirm waits until a request's events are safe. c is nil if there is nothing to wait for.
func (in *input) confirm(c *confirmation) error {
	if c == nil {
		return nil
	}
	c.settle(nil)
	period := max(in.settings.Wait, time.Second)
	for waited := period; ; waited += period {
		select {
		case <-c.done:
			if c.failed.Load() {
				return errStopping
			}
			return nil
		case <-in.sink.Draining().Done():
			return errStopping
		case <-time.After(period):
		}
		// This is never a 429, which would promise that nothing was taken.
		const outcome = "the events are still on their way, and are repeated if sent again"
		if refusal := in.sink.Refusal(); refusal != nil {
			return unavailable(refusal.Reason, "%s; %s", refusal.Detail, outcome)
		}
		if in.sink.Confirmation() == intake.Delivered || waited >= syncPatience {
			return unavailable(notConfirmed, "no confirmation came within %s; %s", waited, outcome)
		}
	}
}

func unavailable(reason accounting.Reason, format string, args ...any) error {
	return &httpserver.Refusal{Status: http.StatusServiceUnavailable, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// unreadable says why the body could not be read on.
func (r *request) unreadable(err error) error {
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return r.tooLarge()
	}
	switch encoding := r.message.Header.Get("Content-Encoding"); {
	case errors.Is(err, os.ErrDeadlineExceeded):
		select {
		case <-r.in.stopping:
			return errStopping
		default:
			return unavailable(senderSilent, "nothing more of the body came within idle_timeout (%s)", r.in.settings.IdleTimeout)
		}
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return httpserver.Refuse(http.StatusRequestEntityTooLarge, "a zstd frame of the body needs too large a window: send one frame, with a smaller window")
	case encoding != "":
		return httpserver.Refuse(http.StatusBadRequest, "the body is cut short or is not valid %s: %v", encoding, err)
	default:
		return httpserver.Refuse(http.StatusBadRequest, "the body broke off: %v", err)
	}
}

// explain turns a request's failure into its answer, and counts or logs it.
func (in *input) explain(err error, message *http.Request) *httpserver.Refusal {
	if refusal, ok := errors.AsType[*accounting.Refusal](err); ok {
		in.sink.Refused(refusal)
		answer := &httpserver.Refusal{Status: http.StatusTooManyRequests, Reason: refusal.Reason, Message: refusal.Error()}
		switch refusal.Reason {
		case accounting.ShuttingDown, accounting.WALFailed:
			answer.Status = http.StatusServiceUnavailable
		case accounting.MemoryQuota, accounting.BudgetExhausted:
			answer.Reason = accounting.InputPressure
		default:
		}
		return answer
	}
	answer, ok := errors.AsType[*httpserver.Refusal](err)
	if !ok {
		answer = httpserver.Refuse(http.StatusBadRequest, "%v", err)
	}
	in.log.Warn("refused a request", "reason", answer.Reason, "status", answer.Status, "peer", message.RemoteAddr, "cause", answer.Message)
	return answer
}
