package admin

import (
	"math"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/engine"
	"github.com/pipeline/pipeline/internal/engine/chain"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// scrapeOf fails the test unless Prometheus's own parser takes the scrape, and it has the wanted lines once each.
func scrapeOf(t *testing.T, p engine.PipelineStatus, wanted ...string) string {
	t.Helper()
	_, text := ask(t, listen(t, &fakeDaemon{pipelines: []pipelineStatus{p, healthy("other")}}, config.Admin{}), "GET", "/metrics")
	parser := expfmt.NewTextParser(model.LegacyValidation)
	if _, err := parser.TextToMetricFamilies(strings.NewReader(text)); err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	for _, line := range wanted {
		if n := strings.Count(text, "\n"+line+"\n"); n != 1 {
			t.Errorf("the scrape has this %d times: %s", n, line)
		}
	}
	return text
}

func TestScrapeHasEachFigureUnderItsName(t *testing.T) {
	p := healthy("web")
	p.Settings.Queue, p.Memory.Paused, p.Memory.PausedFor = "wal", true, 1500*time.Millisecond
	p.Log.WALSize, p.Log.WALReadBytes, p.Log.DeadLetters, p.Log.Dropped = 11, 12, 13, map[string]int64{"CORRUPT": 14}
	p.Syncs.Count, p.Syncs.Buckets[len(p.Syncs.Buckets)-1] = 2, 1
	o := &p.Outputs[0]
	o.Memory = accounting.Usage{Used: 1, Floor: 2, Share: 4, Max: 6}
	o.Settings.Order, o.Settings.Writers = "time", []string{"", "west"}
	o.Queue.Lag, o.Queue.Unacked, o.Queue.Accepted, o.Queue.Redeliveries, o.Queue.Late = 21, 22, 23, 24, 25
	o.Queue.Rejections = map[accounting.Reason]int64{accounting.MemoryQuota: 26, accounting.WriterBacklog: 27}
	o.Queue.BlockedOn, o.Queue.BlockedSince, o.Queue.Stopped = "a\"\\\n\xff", time.Now(), new(accounting.Refusal)
	p.Filters = []engine.FilterStatus{{Label: "grok", Status: chain.Status{Events: 31, Failures: 32, Dropped: 33, Time: 2500 * time.Millisecond}}}
	const filter = `{pipeline="web",filter="grok"} `
	const in, out = `{pipeline="web",input="tcp"`, `{pipeline="web",output="archive"`
	scrapeOf(t, p,
		`pipeline_budget_bytes{budget="queues"} 8`, `pipeline_budget_used_bytes{budget="queues"} 1`,
		"pipeline_input_events_total"+in+"} 12345678", "# TYPE pipeline_input_events_total counter",
		"pipeline_input_paused"+in+"} 1", "pipeline_input_paused_seconds_total"+in+"} 1.5",
		"pipeline_input_rejections_total"+in+`,reason="INPUT_MEMORY_PRESSURE"} 0`,
		"pipeline_queue_memory_used_bytes"+out+"} 1", "pipeline_queue_memory_floor_bytes"+out+"} 2",
		"pipeline_queue_memory_share_bytes"+out+"} 4", "pipeline_queue_memory_max_bytes"+out+"} 6",
		"pipeline_queue_lag_events"+out+"} 21", "pipeline_queue_unacked_deliveries"+out+"} 22",
		"pipeline_output_events_total"+out+"} 23", "pipeline_output_redeliveries_total"+out+"} 24",
		"pipeline_order_late_events_total"+out+"} 25", "pipeline_queue_stopped"+out+"} 1",
		"pipeline_queue_oldest_event_age_seconds"+out+"} 0",
		"pipeline_queue_rejections_total"+out+`,reason="SUBSCRIPTION_MEMORY_QUOTA"} 26`,
		"pipeline_queue_rejections_total"+out+`,reason="SUBSCRIPTION_WRITER_BACKLOG"} 27`,
		"pipeline_order_blocked"+out+`,writer="edge"} 0`, "pipeline_order_blocked"+out+`,writer="west"} 0`,
		"pipeline_order_blocked"+out+`,writer="a\"\\\n`+"\uFFFD"+`"} 1`,
		`pipeline_wal_size_bytes{pipeline="web"} 11`, `pipeline_wal_read_bytes_total{pipeline="web"} 12`,
		`pipeline_dead_letters_total{pipeline="web"} 13`, `pipeline_dropped_events_total{pipeline="web",reason="CORRUPT"} 14`,
		`pipeline_wal_sync_duration_seconds_bucket{pipeline="web",le="5"} 1`,
		`pipeline_wal_sync_duration_seconds_bucket{pipeline="web",le="+Inf"} 2`,
		"pipeline_filter_events_total"+filter+"31", "pipeline_filter_failures_total"+filter+"32",
		"pipeline_filter_dropped_total"+filter+"33", "pipeline_filter_seconds_total"+filter+"2.5",
		"# TYPE go_goroutines gauge")
}

func TestComponentCannotSpoilAScrape(t *testing.T) {
	p := healthy("web")
	filter := engine.ComponentStatus{Name: "plugin", Metrics: []sdk.Metric{{Name: "seen_total", Help: "Two\nlines \\", Value: 3}}}
	p.Filters = []engine.FilterStatus{{ComponentStatus: filter, Label: filter.Name}, {ComponentStatus: filter, Label: filter.Name + "#2"}}
	p.Inputs[0].Metrics = []sdk.Metric{
		{Name: "depth", Labels: map[string]string{"b": "2", "a": "1"}, Value: math.Inf(1)},
		{Name: "input_events_total", Value: 666},
		{Name: "wal_sync_duration_seconds_count", Value: 666},
		{Name: "not a name", Value: 666},
		{Name: "labelled", Labels: map[string]string{"pipeline": "x"}, Value: 666},
		{Name: "labelled", Labels: map[string]string{"a-b": "x"}, Value: 666},
	}
	text := scrapeOf(t, p, `pipeline_depth{pipeline="web",input="tcp",a="1",b="2"} +Inf`, "# TYPE pipeline_seen_total counter",
		`pipeline_seen_total{pipeline="web",filter="plugin"} 3`, `pipeline_seen_total{pipeline="web",filter="plugin#2"} 3`)
	if strings.Contains(text, `"} 666`) {
		t.Errorf("a bad sample is in\n%s", text)
	}
}

// heapWatcher notes the most that is live on the heap while an answer is written.
type heapWatcher struct {
	http.ResponseWriter
	writes, written int
	most            int64
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func (w *heapWatcher) Write(p []byte) (int, error) {
	w.writes++
	if w.writes%16 == 1 {
		w.most = max(w.most, liveHeap())
	}
	w.written += len(p)
	return len(p), nil
}

func TestAnswersAboutAThousandPipelinesAreStreamed(t *testing.T) {
	s := &Server{daemon: &fakeDaemon{pipelines: many(1000)}, scrapes: newTurn()}
	routes := s.routes(newGuard(config.Admin{}, false), false)
	for path, most := range map[string]int64{"/metrics": 1 << 20, "/api/v1/status": 128 << 10} {
		w := &heapWatcher{ResponseWriter: httptest.NewRecorder()}
		before := liveHeap()
		routes.ServeHTTP(w, httptest.NewRequest("GET", path, nil))
		t.Logf("%s: %d KiB written with %d KiB held", path, w.written>>10, (w.most-before)>>10)
		if w.most-before > most || int64(w.written) < 2*most {
			t.Errorf("%s wrote %d bytes and held %d", path, w.written, w.most-before)
		}
	}
}
