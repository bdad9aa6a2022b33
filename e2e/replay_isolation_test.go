package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pipeline/pipeline/e2e/harness"
	"github.com/pipeline/pipeline/internal/admin"
)

func TestReplaysIntoStuckPipelinesGiveWayToAHealthyOne(t *testing.T) {
	t.Parallel()
	const events, size = 400, 10 << 10 // more than the queues hold
	names := []string{"stuck-1", "stuck-2", "healthy"}
	oracles, listens, statuses := map[string]*harness.Oracle{}, map[string]string{}, map[string]*atomic.Int32{}
	config := `memory = { limit = "64MiB", queues = "3MiB" }`
	for _, name := range names {
		oracle, status := harness.NewOracle(), new(atomic.Int32)
		status.Store(http.StatusBadRequest)
		destination := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			code := int(status.Load())
			if code == http.StatusOK {
				oracle.ObserveLines(body)
			}
			w.WriteHeader(code)
		}))
		defer destination.Close()
		oracles[name], listens[name], statuses[name] = oracle, harness.Address(t), status
		config += fmt.Sprintf(`
[[pipeline]]
name = %q
input = [{ type = "tcp", listen = %q }]
output = [{ type = "http", url = %q }]
`, name, listens[name], destination.URL)
	}
	d := harness.Start(t, config)
	for _, name := range names {
		if err := oracles[name].Send(harness.Dial(t, listens[name]), 0, events, size); err != nil {
			t.Fatal(err)
		}
	}
	d.AwaitMetric(float64(len(names)*events), "pipeline_dead_letters_held_events")
	client, err := admin.NewClient(d.Admin, "")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	ended := make(chan error, 2)
	for _, name := range names[:2] {
		statuses[name].Store(http.StatusServiceUnavailable)
		go func() {
			_, err := client.Replay(ctx, name, "")
			ended <- err
		}()
		harness.Eventually(t, name+" to be stuck", func() bool { return strings.Contains(d.Command("status").Stdout, "STUCK "+name) })
	}

	statuses["healthy"].Store(http.StatusOK)
	if replayed, err := client.Replay(ctx, "healthy", ""); replayed != events || err != nil {
		t.Fatalf("the healthy pipeline replayed %d: %v", replayed, err)
	}
	if err := <-ended; err == nil || !strings.Contains(err.Error(), `pipeline "stuck-1" is stuck and pipeline "healthy" had a replay waiting`) {
		t.Errorf("the first replay ended with %v", err)
	}

	statuses["stuck-1"].Store(http.StatusOK)
	statuses["stuck-2"].Store(http.StatusOK)
	if err := <-ended; err != nil {
		t.Errorf("the second replay ended with %v", err)
	}
	if _, err := client.Replay(ctx, "stuck-1", ""); err != nil {
		t.Error(err)
	}
	for _, name := range names {
		harness.Eventually(t, "every event of "+name, func() bool { return oracles[name].Report().Missing == 0 })
	}
	d.Stop()
}
