package httpclient

import (
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/outputs/internal/outputtest"
	"github.com/pipeline/pipeline/plugins/sdk"
)

func TestABusyConnectionIsReplacedAtItsAge(t *testing.T) {
	s := outputtest.Serve(t, nil, nil)
	target, _ := url.Parse(s.URL)
	c, _ := Settings{}.Client(target)
	memory := accounting.NewPool(nil).NewBudget(8<<20, accounting.Watermarks{}).Open("test")
	if err := c.Open(t.Context(), sdk.Env{Memory: memory}); err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	// send returns the address that a request came from.
	send := func() string {
		if err := c.Do(t.Context(), Request{Method: http.MethodGet, URL: target}); err != nil {
			t.Fatal(err)
		}
		all := s.Requests()
		return all[len(all)-1].RemoteAddr
	}
	if first := send(); send() != first {
		t.Fatal("a young connection was not used again")
	}
	c.pool.retireAll()
	c.pool.maxAge = 20 * time.Millisecond
	deadline := time.Now().Add(20 * time.Second)
	for first := send(); send() == first; {
		if time.Now().After(deadline) {
			t.Fatal("the connection is never replaced")
		}
	}
}
