package httpserver

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/intake"
)

// drainTime is how long the rest of a refused body is read and discarded.
const drainTime = 5 * time.Second

// Refusal is an answer other than success.
type Refusal struct {
	Status  int               `json:"-"`
	Reason  accounting.Reason `json:"reason"`
	Message string            `json:"message"`
}

// Refuse returns a refusal for a fault of the request's own, whose reason follows from its status.
func Refuse(status int, format string, args ...any) *Refusal {
	var reason accounting.Reason
	switch status {
	case http.StatusUnauthorized:
		reason = intake.Unauthorized
	case http.StatusForbidden:
		reason = "FORBIDDEN"
	case http.StatusNotFound:
		reason = "NOT_FOUND"
	case http.StatusMethodNotAllowed:
		reason = "METHOD_NOT_ALLOWED"
	case http.StatusConflict:
		reason = "STALE_DELIVERY"
	case http.StatusRequestEntityTooLarge:
		reason = "BODY_TOO_LARGE"
	case http.StatusUnsupportedMediaType:
		reason = "UNSUPPORTED_ENCODING"
	default:
		reason = "BAD_REQUEST"
	}
	return &Refusal{Status: status, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func (r *Refusal) Error() string { return string(r.Reason) + ": " + r.Message }

func (c *Conn) render(header http.Header, refusal *Refusal) (status int, contentType string, text []byte) {
	if render := c.server.Render; render != nil {
		return render(header, c.body.request, refusal)
	}
	text, _ = json.Marshal(refusal) // it holds only strings
	return refusal.Status, "application/json", append(text, '\n')
}

// isHealthCheck reports whether the refusal only tells a probe that the server takes no events.
func isHealthCheck(r *http.Request, refusal *Refusal) bool {
	return refusal.Status == http.StatusServiceUnavailable && (r.Method == http.MethodGet || r.Method == http.MethodHead)
}

func (s *Server) countRefusal(reason accounting.Reason, detail string) {
	if s.SenderRefused != nil {
		s.SenderRefused(reason, detail)
	}
}

// Refuse answers the request at once, and then discards what is left of its body: many clients look
// for an answer only when they have sent everything, and would see a reset in its place.
func (c *Conn) Refuse(w http.ResponseWriter, refusal *Refusal) {
	if !isHealthCheck(c.body.request, refusal) {
		c.server.countRefusal(refusal.Reason, refusal.Message)
	}
	header := w.Header()
	status, contentType, text := c.render(header, refusal)
	header.Set("Content-Type", contentType)
	header.Set("Content-Length", strconv.Itoa(len(text)))
	if refusal.Status == http.StatusTooManyRequests || refusal.Status == http.StatusServiceUnavailable {
		header.Set("Retry-After", "1")
	}
	unread, control := c.body.source, http.NewResponseController(w)
	if c.isStream() {
		unread = nil // net/http resets the stream after the answer, and its connection goes on
	}
	if unread != nil || c.body.last {
		header.Set("Connection", "close")
		_ = control.EnableFullDuplex()
	}
	w.WriteHeader(status)
	_, _ = w.Write(text)
	if unread == nil {
		return
	}
	deadline := time.Now()
	if control.Flush() == nil && c.body.invited && c.server.cutOff.Load() == nil {
		deadline = deadline.Add(drainTime)
	}
	_ = c.SetReadDeadline(deadline)
	_, _ = io.Copy(io.Discard, unread)
}
