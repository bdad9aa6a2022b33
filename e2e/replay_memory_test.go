package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
	"github.com/pipeline/pipeline/internal/admin"
)

// Five of these events fill a file of dead letters, so there is a file for each replay.
func TestManyReplaysAtOnceStayWithinTheMemoryLimit(t *testing.T) {
	t.Parallel()
	const replays, events, size = 32, 160, 1000 << 10
	oracle, listen := harness.NewOracle(), harness.Address(t)
	var mended atomic.Bool
	destination := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if !mended.Load() {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		oracle.ObserveLines(body)
	}))
	defer destination.Close()
	d := harness.Start(t, fmt.Sprintf(`
memory.limit = "64MiB"

[[pipeline]]
name = "web"
input = [{ type = "tcp", listen = %q }]
output = [{ type = "http", url = %q }]
`, listen, destination.URL))
	if err := oracle.Send(harness.Dial(t, listen), 0, events, size); err != nil {
		t.Fatal(err)
	}
	d.AwaitMetric(events, "pipeline_dead_letters_held_events")

	mended.Store(true)
	client, err := admin.NewClient(d.Admin, "")
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	for range replays {
		running.Go(func() {
			if _, err := client.Replay(t.Context(), "web", ""); err != nil {
				t.Error(err)
			}
		})
	}
	running.Wait()
	harness.Eventually(t, "every dead letter", func() bool { return oracle.Report().Missing == 0 })
	if report := oracle.Report(); report.Repeated > 0 || report.Altered > 0 {
		t.Errorf("got %v", report)
	}
	d.CheckMemory(64)
	d.Stop()
}
