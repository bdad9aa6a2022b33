package admin

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/pipeline/pipeline/internal/engine"
)

const (
	bufferSize = 16 << 10
	// errorTrailer says why a stream that began well ended badly.
	errorTrailer = "Pipeline-Error"
)

// Refusal is an answer other than 200.
type Refusal struct {
	Status  int    `json:"-"`
	Message string `json:"message"`
}

func (r *Refusal) Error() string { return r.Message }

func refuse(status int, format string, args ...any) *Refusal {
	return &Refusal{status, fmt.Sprintf(format, args...)}
}

// handler returns an error only if it has written nothing.
type handler func(http.ResponseWriter, *http.Request) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := h(w, r)
	if err == nil {
		return
	}
	refusal, ok := errors.AsType[*Refusal](err)
	switch {
	case ok:
	case errors.Is(err, engine.ErrUnknown):
		refusal = refuse(http.StatusNotFound, "%v", err)
	default:
		refusal = refuse(http.StatusConflict, "%v", err)
	}
	answer(w, refusal.Status, refusal)
}

// answer may follow a command that took longer than the server's own write timeout.
func answer(w http.ResponseWriter, status int, body any) {
	extendDeadline(w)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = newEncoder(w).Encode(body) // it fails only if the client has gone
}

func newEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

func extendDeadline(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout))
}

func buffered(w io.Writer) *bufio.Writer { return bufio.NewWriterSize(w, bufferSize) }

// stream is an answer of JSON lines that lasts as long as its client keeps reading.
type stream struct {
	w     http.ResponseWriter
	begun bool
}

func (s *stream) Write(lines []byte) (int, error) {
	if !s.begun {
		s.begun = true
		s.w.Header().Set("Content-Type", "application/x-ndjson")
		s.w.Header().Set("Trailer", errorTrailer)
	}
	extendDeadline(s.w)
	n, err := s.w.Write(lines)
	if err != nil {
		return n, err
	}
	return n, http.NewResponseController(s.w).Flush()
}

// end returns err if it can still be the answer, and else sends it after the lines.
func (s *stream) end(err error) error {
	if !s.begun {
		return err
	}
	extendDeadline(s.w)
	if err != nil {
		s.w.Header().Set(errorTrailer, Printable(err.Error()))
	}
	return nil
}
