package admin

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"path"

	"github.com/pipeline/pipeline/internal/engine"
	"github.com/pipeline/pipeline/internal/engine/chain"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// This file has the routes that show what a filter does to events. They change nothing.

// failures lists the latest events that a filter has failed on. Its label is in the query, since a
// Logstash id can be any text.
func (s *Server) failures(w http.ResponseWriter, r *http.Request) error {
	samples, err := s.daemon.FilterFailures(r.Context(), r.PathValue("pipeline"), r.URL.Query().Get("filter"))
	if err != nil {
		return err
	}
	answer(w, http.StatusOK, struct {
		Failures []chain.Sample `json:"failures"`
	}{append([]chain.Sample{}, samples...)})
	return nil
}

// isTrace reports whether a request is for the one route that takes a body.
func isTrace(r *http.Request) bool {
	matches, _ := path.Match("/api/v1/pipelines/*/trace", r.URL.EscapedPath()) // the pattern is valid
	return matches && r.Method == http.MethodPost
}

// trace takes the line in the body through a pipeline's filters.
func (s *Server) trace(w http.ResponseWriter, r *http.Request) error {
	if err := s.traces.take(r.Context(), "trace"); err != nil {
		return err
	}
	defer s.traces.end()
	line, err := io.ReadAll(http.MaxBytesReader(w, r.Body, engine.MaxTraceLine))
	if _, tooLong := errors.AsType[*http.MaxBytesError](err); tooLong {
		return refuse(http.StatusRequestEntityTooLarge, "the line is longer than %v: trace it with `pipeline try --trace`", sdk.Size(engine.MaxTraceLine))
	}
	if err != nil {
		return refuse(http.StatusBadRequest, "cannot read the line: %v", err)
	}
	line = bytes.TrimRight(bytes.TrimPrefix(line, []byte("\ufeff")), "\r\n")
	trace, err := s.daemon.Trace(r.Context(), r.PathValue("pipeline"), line, r.URL.Query().Get("json") == "true")
	if errors.Is(err, engine.ErrBadTrace) {
		return refuse(http.StatusBadRequest, "%v", err)
	}
	if err != nil {
		return err
	}
	answer(w, http.StatusOK, trace)
	return nil
}
