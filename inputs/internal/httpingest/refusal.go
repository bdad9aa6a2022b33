package httpingest

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/transport/httpserver"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// The reasons for a 503 that no refusal of the core's explains.
const (
	notConfirmed accounting.Reason = "NOT_CONFIRMED"
	senderSilent accounting.Reason = "IDLE_TIMEOUT"
)

var errStopping = &accounting.Refusal{Reason: accounting.ShuttingDown, Detail: "the input is stopping"}

func unavailable(reason accounting.Reason, format string, args ...any) *httpserver.Refusal {
	return &httpserver.Refusal{Status: http.StatusServiceUnavailable, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func (r *Request) tooLarge() error {
	return httpserver.Refuse(http.StatusRequestEntityTooLarge,
		"the body is larger than max_body_size (%s): send fewer events at a time", r.server.settings.MaxBodySize)
}

func tooLargeToTakeWhole(limit int) error {
	return httpserver.Refuse(http.StatusRequestEntityTooLarge,
		"this request must be taken whole, and the inputs budget allows one of %s: send fewer events at a time, or raise memory.limit",
		sdk.Size(limit))
}

// Unreadable says why the body could not be read on.
func (r *Request) Unreadable(err error) error {
	_, tooLong := errors.AsType[*http.MaxBytesError](err)
	silent := errors.Is(err, os.ErrDeadlineExceeded)
	switch encoding := r.message.Header.Get("Content-Encoding"); {
	case r.err != nil: // the read was ended from within, by deliverEarly
		return r.err
	case tooLong:
		return r.tooLarge()
	case silent && r.server.isStopping():
		return errStopping
	case silent:
		return unavailable(senderSilent, "no more of the body arrived within idle_timeout (%s)", r.server.settings.IdleTimeout)
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return httpserver.Refuse(http.StatusRequestEntityTooLarge, "a zstd frame of the body needs too large a window: send one frame, with a smaller window")
	case encoding != "":
		return httpserver.Refuse(http.StatusBadRequest, "the body is cut short or is not valid %s: %v", encoding, err)
	default:
		return httpserver.Refuse(http.StatusBadRequest, "the body ended early: %v", err)
	}
}

// explain turns a request's failure into its answer, and counts or logs it.
func (s *Server) explain(err error, message *http.Request, partlyTaken bool) *httpserver.Refusal {
	var answer httpserver.Refusal
	if refusal, ok := errors.AsType[*accounting.Refusal](err); ok {
		s.sink.Refused(refusal)
		answer = answerTo(refusal)
	} else {
		given, ok := errors.AsType[*httpserver.Refusal](err)
		if !ok {
			given = httpserver.Refuse(http.StatusBadRequest, "%v", err)
		}
		answer = *given
		s.logRefusal(message, given)
	}
	if partlyTaken {
		answer.Message += "; the events before that point were accepted"
		if answer.Status == http.StatusTooManyRequests {
			answer.Status = http.StatusServiceUnavailable
		}
	}
	return &answer
}

// Warn counts and logs a request that is at fault, and that the input answers without [httpserver.Conn.Refuse].
func (s *Server) Warn(message *http.Request, refusal *httpserver.Refusal) {
	s.sink.SenderRefused(refusal.Reason, refusal.Message)
	s.logRefusal(message, refusal)
}

func (s *Server) logRefusal(message *http.Request, refusal *httpserver.Refusal) {
	s.logger.Warn("refused a request", "reason", refusal.Reason, "status", refusal.Status, "peer", message.RemoteAddr, "cause", refusal.Message)
}

func answerTo(refusal *accounting.Refusal) httpserver.Refusal {
	answer := httpserver.Refusal{Status: http.StatusTooManyRequests, Reason: refusal.Reason}
	switch refusal.Reason {
	case accounting.ShuttingDown, accounting.WALFailed, accounting.ScratchFull:
		answer.Status = http.StatusServiceUnavailable
	case accounting.MemoryQuota, accounting.BudgetExhausted:
		answer.Reason = accounting.InputPressure
	default:
	}
	answer.Message = strings.TrimPrefix(refusal.Error(), string(answer.Reason)+": ") // an answer gives its reason apart
	return answer
}
