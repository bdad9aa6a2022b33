package admin

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/engine"
	"github.com/pipeline/pipeline/internal/engine/chain"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig"
	"github.com/pipeline/pipeline/plugins/sdk"
)

func TestEachWayOfBeingStuckHasOneSentence(t *testing.T) {
	now := time.Unix(1e9, 0)
	long := now.Add(-90 * time.Second)
	quota := &accounting.Refusal{Reason: accounting.MemoryQuota}
	walFull := &accounting.Refusal{Reason: accounting.WALFull, Detail: "the WAL's disk is full; input waits"}
	type p = *pipelineStatus
	type o = *outputStatus
	for _, c := range []struct {
		arrange  func(p, o)
		severity Severity
		want     string
	}{
		{func(_ p, o o) { o.Queue.Oldest, o.WritingSince = now, now }, OK, ""},
		{func(_ p, o o) { o.Queue.Full = quota }, OK, ""},
		{func(_ p, o o) { o.Awaiting, o.WrittenAt = true, now }, OK, ""},
		{func(_ p, o o) { o.Queue.Lag, o.Queue.BlockedSince, o.Awaiting = 0, long, true }, OK, ""},
		{func(_ p, o o) { o.Queue.Unacked, o.Awaiting = 7, true }, OK, ""}, // a consumer that acknowledges at checkpoints
		{func(_ p, o o) { o.Queue.LastFailure = "refused\n\x1b[2J" }, Stuck,
			`Output "archive" is 1,500 events behind because it cannot deliver (refused \u001b[2J); fix the destination`},
		{func(p p, o o) { p.Memory.Paused, o.Queue.Full, o.WritingSince = true, quota, long }, Stuck,
			`Input "tcp" is paused because output "archive" has a full queue and has waited 1m30s for its destination to take a delivery; check`},
		{func(p p, o o) { p.Memory.Paused, o.Queue.Full = true, quota }, Warning, "has a full queue and is slower than the senders; speed up"},
		{func(_ p, o o) { o.Awaiting, o.Listen = true, "127.0.0.1:7000" }, Stuck, "has no consumer polling it; start one that polls 127.0.0.1:7000."},
		{func(_ p, o o) { o.Queue.Unacked, o.Queue.Full = 2, quota }, Stuck, `is held back because output "archive" has a full queue and waits for its consumer to acknowledge 2 deliveries;`},
		{func(_ p, o o) { o.Queue.Unacked, o.Settings.MaxInFlight = 2, 2 }, Stuck, "waits for its consumer to acknowledge 2 deliveries;"},
		{func(_ p, o o) { o.Queue.BlockedSince, o.Queue.BlockedOn = long, "west" }, Stuck, `for writer "west" to keep time order; start that writer, or set max_wait`},
		{func(_ p, o o) {
			o.Queue.Stopped = &accounting.Refusal{Reason: accounting.OversizedEntry, Detail: "skip it with `pipeline seek --to 6`"}
		}, Stuck, "has stopped at an event that is too large; skip it with `pipeline seek web archive --to 6`."},
		{func(_ p, o o) {
			o.Queue.Full, o.Queue.Oldest = &accounting.Refusal{Reason: accounting.BudgetExhausted}, time.Time{}
		}, Stuck, "because other queues hold the memory"},
		{func(_ p, o o) { o.Settings.WhenFull, o.Queue.LatestAt = "drop", now }, Warning, `Output "archive" is dropping events because`},
		{func(p p, o o) { p.Log.Refusal, o.Queue.LastFailure = walFull, "refused" }, Stuck,
			`because the WAL's disk is full and output "archive" cannot deliver (refused);`},
		{func(p p, o o) { p.Log.Refusal, o.Queue.Lag = walFull, 0 }, Stuck, "because the WAL's disk is full; free space"},
		{func(p p, _ o) { p.Log.Refusal = &accounting.Refusal{Reason: accounting.WALFailed, Detail: "I/O error"} }, Stuck, "I/O error; fix the disk"},
		{func(p p, o o) {
			p.Settings.DeadLetters.MaxSize, p.Log.DeadLetterBytes, o.Queue.LastFailure = 9, 9, "cap"
		}, Stuck, "`pipeline dlq purge web`"},
		{func(p p, _ o) { p.Log.DeadLettersHeld = 1 }, Warning, "Outputs have set aside 1 event as dead letters; see why with `pipeline dlq list web`"},
		{func(p p, _ o) { p.Memory.Paused = true }, Warning, "events arrive faster than they are filtered"},
		{func(p p, _ o) { p.Filters = []engine.FilterStatus{{Label: "grok", BusySince: long}} }, Stuck,
			`filter "grok" has been working on the same events for 1m30s`},
		{func(p p, _ o) {
			p.Filters = []engine.FilterStatus{{Label: "dns", Status: chain.Status{Failure: &chain.Failure{Since: long, Error: "no route"}}}}
		}, Stuck, `filter "dns" keeps failing (no route)`},
		{func(p p, _ o) { p.Filters = []engine.FilterStatus{{Label: "mine", Status: chain.Status{Panics: 2}}} }, Warning, `Filter "mine" has had 2 panics`},
		{func(p p, _ o) {
			p.Filtering.Oldest = long
			p.Filters = []engine.FilterStatus{{Label: "json"}, {Label: "grok#2", Status: chain.Status{Cost: time.Millisecond}}}
		}, Warning, `Events wait 1m30s for the filters, and filter "grok#2" is the slowest, at 1ms an event`},
		{func(p p, _ o) { p.Filtering.WorkerAwaitedSince = long }, Stuck, "other pipelines have held every worker"},
		{func(p p, _ o) { p.Filtering.Restoring, p.Log.Unfiltered = true, 7 }, Warning, "the last stop left 7 events to be filtered first"},
		{func(p p, _ o) { p.Memory.Paused, p.Memory.Room = true, 1024 }, Warning, "older pipelines have borrowed all but 1KiB"},
		{func(p p, _ o) {
			p.Memory.Paused = true
			p.Inputs[0].Waits = map[accounting.Reason]engine.Wait{accounting.ScratchFull: {Refusal: accounting.Refusal{Detail: "no scratch; free some"}, At: now}}
		}, Warning, `Input "tcp": no scratch; free some.`},
		{func(p p, _ o) {
			p.Inputs[0].Waits = map[accounting.Reason]engine.Wait{accounting.ScratchFull: {Refusal: accounting.Refusal{Detail: "over"}, At: long}}
		}, OK, ""},
		{func(p p, _ o) {
			labels := map[string]string{"topic": "logs", "partition": "3", "reason": "batch_too_large"}
			p.Inputs[0].Metrics = []sdk.Metric{{Name: "kafka_partition_blocked", Labels: labels, Value: 1}}
		}, Stuck, `cannot read partition 3 of topic "logs" because its next batch does not fit`},
		{func(p p, _ o) {
			p.Inputs[0].Metrics = []sdk.Metric{{Name: "kafka_lost_records_total", Labels: map[string]string{"topic": "logs"}, Value: 1234}}
		}, Warning, `Kafka deleted 1,234 records of topic "logs"`},
		{func(_ p, o o) { o.Certificates = []tlsconfig.Expiry{{Subject: "CN=a", Path: "a.pem", NotAfter: long}} }, Warning,
			`Output "archive": the certificate "CN=a" in a.pem expired on`},
		{func(_ p, o o) { o.Queue.Starved = &accounting.Refusal{Requested: 1 << 20, Allowed: 1 << 10} }, Stuck,
			"needs 1MiB for its next event, and other queues have borrowed all but 1KiB"},
		{func(_ p, o o) { o.Queue.LastFailure, o.Queue.StorageError = "EIO", errors.New("EIO") }, Stuck, "cannot use the disk (EIO)"},
		{func(_ p, o o) {
			o.Queue.LastFailure, o.Queue.RetryAt = `it said "403; no"; lift the block`, now.Add(time.Minute)
		}, Stuck,
			`cannot deliver (it said "403; no") and has been asked to wait another 1m00s; lift the block.`},
		{func(p p, _ o) {
			p.Memory.Paused, p.Filters = true, []engine.FilterStatus{{Label: "geo", ComponentStatus: engine.ComponentStatus{Metrics: []sdk.Metric{{Name: "plugin_up"}}}}}
		}, Stuck, `is paused because the plugin of filter "geo" is not running`},
		{func(p p, _ o) { p.Memory.Pinned = p.Memory.Room / 2 }, Warning, "New connections may have to wait"},
	} {
		status := healthy("web")
		status.Outputs[0].Queue.Lag, status.Outputs[0].Queue.Oldest = 1500, long
		c.arrange(&status, &status.Outputs[0])
		got := describePipeline(&status, "edge", now)
		if got.State != c.severity || c.want != "" && (len(got.Problems) != 1 || !strings.Contains(got.Problems[0].Sentence, c.want)) {
			t.Errorf("want %s %q, got %+v", c.severity, c.want, got.Problems)
		}
	}
}

func TestFullWALIsBlamedOnTheOutputFurthestBehind(t *testing.T) {
	p := healthy("web")
	p.Log.Refusal = &accounting.Refusal{Reason: accounting.WALFull, Detail: "the WAL is full"}
	p.Outputs = append(p.Outputs, p.Outputs[0], p.Outputs[0])
	p.Outputs[0].Queue.Lag = 5
	p.Outputs[1].Name, p.Outputs[1].Queue.Lag = "search", 50
	p.Outputs[2].Name, p.Outputs[2].Queue.Lag, p.Outputs[2].Settings.WhenFull = "debug", 500, "drop"
	if problems := diagnose(&p, "edge", time.Now()); len(problems) != 1 || problems[0].Output != "search" {
		t.Errorf("got %+v", problems)
	}
}

func TestReportPutsWhatIsStuckFirstAndWorksOutRates(t *testing.T) {
	start := time.Unix(1e9, 0)
	snapshot := func(after time.Duration, events int64) *Status {
		fine, stuck := healthy("fine"), healthy("stuck")
		fine.Inputs[0].Events, fine.Outputs[0].Queue.Accepted = events, events/2
		q := &stuck.Outputs[0].Queue
		q.Lag, q.Oldest, q.LastFailure, q.LatestReason, q.LatestAt = 1200, start, "refused", accounting.MemoryQuota, start
		now := start.Add(after)
		return &Status{Node: "edge\x1b", Version: "v1", Ready: true, Started: start, Time: now,
			Pipelines: []Pipeline{describePipeline(&fine, "", now), describePipeline(&stuck, "", now)}}
	}
	const want = `edge\u001b: ready, up 1m02s, 2 pipelines, version v1
memory: limit 0B

STUCK stuck: Output "archive" is 1,200 events behind because it cannot deliver (refused); fix the destination or the output's settings, and delivery resumes automatically.

PIPELINE  PART            STATE  EVENTS/S  MEMORY  FLOOR  MAX   LAG    OLDEST  LATEST REASON
stuck                     stuck            0B      1MiB   4MiB
          input tcp       open   0
          output archive  stuck  0         0B      0B     0B    1,200  1m02s   SUBSCRIPTION_MEMORY_QUOTA, 1m02s ago
fine                      ok               0B      1MiB   4MiB
          input tcp       open   4,000
          output archive  ok     2,000     0B      0B     0B    0      -
`
	if got := Report(snapshot(62*time.Second, 9000), snapshot(time.Minute, 1000)); got != want {
		t.Errorf("got\n%s", got)
	}
	if got := Report(snapshot(62*time.Second, 10), snapshot(time.Minute, 1000)); strings.Contains(got, "-495") {
		t.Errorf("a counter that began again gives a rate:\n%s", got)
	}
}

func FuzzPrintableJSONKeepsItsMeaning(f *testing.F) {
	f.Add("plain \u009b \u202e \x7f \\ é \uFFFD")
	f.Fuzz(func(t *testing.T, text string) {
		quoted, _ := json.Marshal(text)
		var back string
		printed := Printable(string(quoted))
		if err := json.Unmarshal([]byte(printed), &back); err != nil || utf8.ValidString(text) && back != text || Printable(printed) != printed {
			t.Errorf("%q is printed as %s (%v)", text, printed, err)
		}
	})
}
