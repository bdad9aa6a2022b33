package httpserver

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/pipeline/pipeline/core/accounting"
)

func TestARequestThatCrossesWithTheCloseOfItsIdleConnectionIsNotHandled(t *testing.T) {
	s, err := New(Settings{Listen: "127.0.0.1:0"})
	if err != nil {
		t.Fatal(err)
	}
	s.memory = accounting.NewPool(nil).NewBudget(1<<20, accounting.Watermarks{High: 0.8, Low: 0.6}).Open("test")
	ours, theirs := net.Pipe()
	defer theirs.Close()
	c, handled := &Conn{Conn: ours, raw: ours, server: s}, 0
	request := httptest.NewRequestWithContext(context.WithValue(t.Context(), connKey{}, c), http.MethodPost, "/", nil)
	handler := func(http.ResponseWriter, *http.Request, *Conn) { handled++ }

	s.serve(httptest.NewRecorder(), request, handler)
	s.track(c, http.StateIdle)
	c.graceEnds = c.graceEnds.Add(-idleGrace)
	s.CloseIdle()
	s.serve(httptest.NewRecorder(), request, handler) // net/http had read it already
	if handled != 1 {
		t.Errorf("%d requests were handled, and only the first could be answered", handled)
	}
}
