package admin

import (
	"encoding/json"
	"errors"
	"net/netip"
	"slices"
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

var edge = identity{node: "edge", address: defaultAddress}

func TestAdviceGivesTheAdminAddressWhenTheCommandNeedsIt(t *testing.T) {
	for listener, want := range map[string]string{
		"127.0.0.1:9600":          "`pipeline reload`",
		"[::ffff:127.0.0.1]:9600": "`pipeline reload`",
		"[::]:9600":               "`pipeline reload`",
		"0.0.0.0:9601":            "`pipeline reload --admin 127.0.0.1:9601`",
		"[::1]:9600":              "`pipeline reload --admin '[::1]:9600'`",
	} {
		if got := newIdentity("edge", netip.MustParseAddrPort(listener)).command("reload"); got != want {
			t.Errorf("%s gives %s", listener, got)
		}
	}
}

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
			`Output "archive" has 1,500 events waiting because it cannot deliver (refused \u001b[2J). Fix the destination`},
		{func(p p, o o) { p.Memory.Paused, o.Queue.Full, o.WritingSince = true, quota, long }, Stuck,
			`Input "tcp" is paused because output "archive" has a full queue and has waited 1m30s for its destination to take a batch. Check`},
		{func(p p, o o) { p.Memory.Paused, o.Queue.Full = true, quota }, Warning, "has a full queue and is slower than the senders. Speed up"},
		{func(_ p, o o) { o.Awaiting, o.Listen = true, "127.0.0.1:7000" }, Stuck, "has no consumer polling it. Start a consumer that polls 127.0.0.1:7000."},
		{func(_ p, o o) { o.Queue.Unacked, o.Queue.Full = 2, quota }, Stuck, `is slowed because output "archive" has a full queue and is waiting for its consumer to acknowledge 2 deliveries.`},
		{func(_ p, o o) { o.Queue.Unacked, o.Settings.MaxInFlight = 2, 2 }, Stuck, "is waiting for its consumer to acknowledge 2 deliveries."},
		{func(_ p, o o) { o.Queue.BlockedSince, o.Queue.BlockedOn = long, "west" }, Stuck, `for writer "west", to keep events in time order. Start that writer, or set max_wait`},
		{func(_ p, o o) {
			o.Queue.Stopped = &accounting.Refusal{Reason: accounting.OversizedEntry, Detail: "skip it with `pipeline seek --to 6`"}
		}, Stuck, "has stopped at an event that is too large; skip it with `pipeline seek web archive --to 6`."},
		{func(_ p, o o) {
			o.Queue.Full, o.Queue.Oldest = &accounting.Refusal{Reason: accounting.BudgetExhausted}, time.Time{}
		}, Stuck, "because other queues hold the memory"},
		{func(_ p, o o) { o.Queue.Dropped, o.Queue.DroppedAt = 107, long }, Warning, `Output "archive" has lost 107 events, the latest 1m30s ago, because`},
		{func(_ p, o o) { o.Queue.Dropped, o.Queue.DroppedAt = 107, now.Add(-time.Hour) }, OK, ""},
		{func(_ p, o o) { o.Recent.GrowingFor, o.Recent.Growth = time.Minute, 900 }, Warning, "keeps growing: 1,500 events waiting, up by 900 in the last 1m00s"},
		{func(_ p, o o) { o.Recent.GrowingFor, o.Settings.Batch.Linger = time.Minute, time.Hour }, OK, ""},
		{func(p p, o o) {
			p.Memory.Paused, o.Recent.ConditionShare, o.ConditionCost = true, 0.9, 1234*time.Microsecond
		}, Warning,
			"the `when` condition of output \"archive\", which takes 1.2ms per event"},
		{func(p p, _ o) { p.Filtering.Oldest, p.Filtering.BusySince = now.Add(-time.Second/2), long }, Warning, "faster than they are filtered, and wait 500ms"},
		{func(p p, _ o) { p.Filtering.Oldest, p.Filtering.BusySince = now.Add(-time.Millisecond), long }, OK, ""},
		{func(p p, _ o) {
			p.Filters = []engine.FilterStatus{{Label: "grok", Status: chain.Status{RecentEvents: 20, RecentFailures: 10}}}
		}, Warning, `Filter "grok" failed on 50% of recent events (10 of 20). Open the filter`},
		{func(p p, _ o) {
			p.Filters = []engine.FilterStatus{{Label: "grok", Status: chain.Status{Failures: 900, RecentEvents: 1000, RecentFailures: 1}}}
		}, OK, ""},
		{func(p p, _ o) {
			p.Inputs[0].Refusals = map[accounting.Reason]engine.Occurrences{"UNAUTHORIZED": {Count: 4, Last: now, Detail: "no `auth`"}}
		}, Warning, "has refused a sender 4 times, most recently 0ms ago (no 'auth'). Check"},
		{func(p p, _ o) {
			p.Inputs[0].Refusals = map[accounting.Reason]engine.Occurrences{"UNAUTHORIZED": {Count: 4, Last: long}}
		}, OK, ""},
		{func(p p, _ o) {
			p.Inputs[0].Refusals = map[accounting.Reason]engine.Occurrences{"UNAUTHORIZED": {Count: 1, Last: now}}
		}, Warning, "has refused a sender once, 0ms ago"},
		{func(p p, _ o) { p.Filters = []engine.FilterStatus{{Label: "mine", Status: chain.Status{Panics: 1}}} }, Warning, "(panicked) once. The event continued"},
		{func(p p, _ o) { p.Inputs[0].Dropped = map[string]engine.Occurrences{"NEW": {Count: 1, Last: long}} }, Warning, "has dropped 1 event, 1m30s ago."},
		{func(_ p, o o) {
			o.Queue.DeadLettersHeld, o.Queue.DeadLetterAt, o.Queue.DeadLetterReason = 1, long, `it answered 400: "{\"error\":\"no\"}"`
		}, Warning, `kept as a dead letter (1m30s ago: it answered 400: {"error":"no"}). List it with`},
		{func(_ p, o o) { o.Queue.LastFailure = `it answered 503: "{\"busy\":1}"; try later` }, Stuck, `(it answered 503: {"busy":1}); try later.`},
		{func(p p, _ o) {
			wait := engine.Wait{Refusal: accounting.Refusal{Detail: "no memory"}, At: now, BorrowedSince: long}
			p.Inputs[0].Waits = map[accounting.Reason]engine.Wait{accounting.InputPressure: wait}
		}, Stuck, `Input "tcp": no memory.`},
		{func(p p, _ o) { p.Inputs[0].Dropped = map[string]engine.Occurrences{"NEW": {Count: 2, Last: long}} }, Warning, `Input "tcp" has dropped 2 events`},
		{func(p p, _ o) { p.Log.Dropped = map[string]int64{"CORRUPT": 2} }, Warning, "have cost 2 events"},
		{func(p p, o o) { p.Log.Refusal, o.Queue.LastFailure = walFull, "refused" }, Stuck,
			`because the WAL's disk is full and output "archive" cannot deliver (refused).`},
		{func(p p, o o) { p.Log.Refusal, o.Queue.Lag = walFull, 0 }, Stuck, "because the WAL's disk is full. Free space"},
		{func(p p, _ o) { p.Log.Refusal = &accounting.Refusal{Reason: accounting.WALFailed, Detail: "I/O error"} }, Stuck, "I/O error. Fix the disk"},
		{func(p p, o o) {
			p.Settings.DeadLetters.MaxSize, p.Log.DeadLetterBytes, o.Queue.LastFailure = 9, 9, "cap"
		}, Stuck, "`pipeline dlq purge web`"},
		{func(p p, _ o) { p.Log.DeadLettersHeld = 1 }, Warning, "no longer in the config have left 1 dead letter. List it with `pipeline dlq list web`"},
		{func(p p, o o) { p.Log.DeadLettersHeld, o.Queue.DeadLettersHeld = 1, 1 }, Warning, "`pipeline dlq replay web --output archive`, adding `--refilter`"},
		{func(p p, o o) { p.Log.DeadLettersHeld, o.Queue.DeadLettersHeld, o.Type = 2, 2, "http" }, Warning, "rejects the whole batch"},
		{func(p p, o o) {
			p.Settings.DeadLetters.MaxSize, p.Log.DeadLetterBytes, o.Queue.LastFailure = 1, 1, "full"
		}, Stuck,
			"rejected ones that need room. Then run `pipeline dlq replay web`, adding `--refilter`"},
		{func(p p, _ o) {
			p.Inputs[0].Refusals = map[accounting.Reason]engine.Occurrences{accounting.ConnectionLimit: {Count: 2, Last: now}}
		}, Warning, "has kept a new connection waiting 2 times"},
		{func(p p, _ o) { p.Memory.Paused = true }, Warning, "events arrive faster than they are filtered"},
		{func(p p, _ o) { p.Filters = []engine.FilterStatus{{Label: "grok", BusySince: long}} }, Stuck,
			`filter "grok" has been working on the same events for 1m30s`},
		{func(p p, _ o) {
			p.Filters = []engine.FilterStatus{{Label: "dns", Status: chain.Status{Failure: &chain.Failure{Since: long, Error: "no route"}}}}
		}, Stuck, `filter "dns" keeps failing (no route)`},
		{func(p p, _ o) { p.Filters = []engine.FilterStatus{{Label: "mine", Status: chain.Status{Panics: 2}}} }, Warning, `Filter "mine" has crashed (panicked) 2 times`},
		{func(p p, _ o) {
			p.Filtering.Oldest = long
			p.Filters = []engine.FilterStatus{{Label: "json"}, {Label: "grok#2", Status: chain.Status{Cost: time.Millisecond}}}
		}, Warning, `and wait 1m30s. The 2 filters take 1ms per event, and the slowest is "grok#2", at 1ms.`},
		{func(p p, _ o) { p.Filtering.WorkerAwaitedSince = long }, Stuck, "other pipelines have used every worker"},
		{func(p p, _ o) { p.Filtering.Restoring, p.Log.Unfiltered = true, 7 }, Warning, "7 events saved at the last shutdown must be filtered first"},
		{func(p p, _ o) { p.Memory.Paused, p.Memory.Room = true, 1024 }, Warning, "have left it only 1KiB"},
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
			p.Inputs[0].Metrics = []sdk.Metric{{Name: "kafka_consumer_blocked", Labels: map[string]string{"reason": "login_refused"}, Value: 1}}
		}, Stuck, `cannot read from Kafka because the login is refused. Check sasl.mechanism`},
		{func(p p, _ o) {
			p.Inputs[0].Metrics = []sdk.Metric{{Name: "kafka_topic_blocked", Labels: map[string]string{"topic": "logs", "reason": "missing"}, Value: 1}}
		}, Warning, `cannot read topic "logs" because it does not exist`},
		{func(p p, _ o) {
			p.Inputs[0].Metrics = []sdk.Metric{{Name: "kafka_lost_records_total", Labels: map[string]string{"topic": "logs"}, Value: 1234}}
		}, Warning, `Kafka deleted 1,234 records of topic "logs"`},
		{func(_ p, o o) { o.Certificates = []tlsconfig.Expiry{{Subject: "CN=a", Path: "a.pem", NotAfter: long}} }, Warning,
			`Output "archive": the certificate "CN=a" in a.pem expired on`},
		{func(_ p, o o) { o.Queue.Starved = &accounting.Refusal{Requested: 1 << 20, Allowed: 1 << 10} }, Stuck,
			"needs 1MiB of memory for its next event, and other queues have left only 1KiB"},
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
		status.Outputs[0].Queue.Waiting = 1500
		c.arrange(&status, &status.Outputs[0])
		got := describePipeline(&status, edge, now)
		if got.State != c.severity || c.want != "" && (len(got.Problems) != 1 || !strings.Contains(got.Problems[0].Sentence, c.want)) {
			t.Errorf("want %s %q, got %+v", c.severity, c.want, got.Problems)
		}
	}
}

func TestADestinationsAnswerIsShownWithoutEscapes(t *testing.T) {
	for reason, want := range map[string]string{
		`answered 400: "bad line"`:                 `answered 400: "bad line"`,
		`answered 400: "no\nC:\\new"`:              `answered 400: "no C:\new"`,
		`index "a" answered "{\"b\": \"c\"}"; fix`: `index "a" answered {"b": "c"}; fix`,
		`answered "{\"cut\":\"`:                    `answered {"cut":"`,
		`answered "{\"cut\`:                        `answered {"cut`,
	} {
		if got := unescapeAnswer(reason); got != want {
			t.Errorf("%s is shown as %s", reason, got)
		}
	}
}

func TestManyFailingFiltersMakeFewWarnings(t *testing.T) {
	p := healthy("web")
	p.Filters = slices.Repeat([]engine.FilterStatus{{Label: "grok", Status: chain.Status{RecentEvents: 200, RecentFailures: 199}}}, 200)
	problems := diagnose(&p, edge, time.Now())
	if len(problems) != 4 || !strings.Contains(problems[0].Sentence, "99%") || !strings.Contains(problems[3].Sentence, "197 more filters") {
		t.Errorf("got %.2000v", problems)
	}
}

func TestFullWALIsBlamedOnTheOutputFurthestBehind(t *testing.T) {
	p := healthy("web")
	p.Log.Refusal = &accounting.Refusal{Reason: accounting.WALFull, Detail: "the WAL is full"}
	p.Outputs = append(p.Outputs, p.Outputs[0], p.Outputs[0])
	p.Outputs[0].Queue.Lag = 5
	p.Outputs[1].Name, p.Outputs[1].Queue.Lag = "search", 50
	p.Outputs[2].Name, p.Outputs[2].Queue.Lag, p.Outputs[2].Settings.WhenFull = "debug", 500, "drop"
	if problems := diagnose(&p, edge, time.Now()); len(problems) != 1 || problems[0].Output != "search" {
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
		q.Waiting = 1200
		stuck.Inputs[0].Events, stuck.Inputs[0].LastEvent, stuck.Inputs[0].Recent.Rate = 8, start, 0.125
		fine.Filters = []engine.FilterStatus{{Label: "grok", Status: chain.Status{Events: events, Failures: 7, Time: time.Duration(events) * time.Microsecond}}}
		now := start.Add(after)
		return &Status{Node: "edge\x1b", Version: "v1", Ready: true, Started: start, Time: now,
			Pipelines: []Pipeline{describePipeline(&fine, edge, now), describePipeline(&stuck, edge, now)}}
	}
	const want = `edge\u001b: ready, up 1m02s, 2 pipelines, version v1
memory: limit 0B

STUCK stuck: Output "archive" has 1,200 events waiting because it cannot deliver (refused). Fix the destination or the output's settings. Delivery resumes automatically.

PIPELINE  PART            STATE  EVENTS/S  TOTAL  LAST EVENT  MEMORY  FLOOR  MAX   WAITING  OLDEST  NOTES
stuck                     stuck                               0B      1MiB   4MiB
          input tcp       open   0.12      8      1m02s ago
          output archive  stuck  0         0      -           0B      0B     0B    1,200    1m02s   SUBSCRIPTION_MEMORY_QUOTA 1m02s ago
fine                      ok                                  0B      1MiB   4MiB
          input tcp       open   4,000     9,000  -
          filter grok     ok     4,000     9,000                                                    7 failed, 1µs per event
          output archive  ok     2,000     4,500  -           0B      0B     0B    0        -
`
	if got := Report(snapshot(62*time.Second, 9000), snapshot(time.Minute, 1000)); got != want {
		t.Errorf("got\n%s", got)
	}
	if got := Report(snapshot(62*time.Second, 10), snapshot(time.Minute, 1000)); strings.Contains(got, "-495") {
		t.Errorf("a counter that began again gives a rate:\n%s", got)
	}
}

func TestAnInputThatCannotReadIsNotShownAsOpen(t *testing.T) {
	status := healthy("web")
	status.Inputs[0].Metrics = []sdk.Metric{{Name: "kafka_consumer_blocked", Labels: map[string]string{"reason": "unreachable"}, Value: 1}}
	p := describePipeline(&status, edge, time.Now())
	if got := inputState(&p, &p.Inputs[0]); got != "stuck" {
		t.Errorf("its state is %q", got)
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

func TestTheReportDoesNotCallDelayedOrTruncatedEventsLost(t *testing.T) {
	in := Input{Refusals: map[accounting.Reason]int64{accounting.ConnectionLimit: 2}, Dropped: map[string]int64{"TRUNCATED": 1, "OVERSIZED": 3}}
	report := Report(&Status{Pipelines: []Pipeline{{Inputs: []Input{in}}}}, nil)
	if want := "2 had to wait (CONNECTION_LIMIT), 3 dropped (OVERSIZED), 1 truncated\n"; !strings.Contains(report, want) {
		t.Errorf("got %s", report)
	}
}
