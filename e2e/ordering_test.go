package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pipeline/pipeline/e2e/harness"
	"github.com/pipeline/pipeline/e2e/internal/racemode"
)

// pulledNode is a daemon with an http input and a pull output of lines.
type pulledNode struct {
	*harness.Daemon
	t             *testing.T
	input, output string // URLs
}

// pulledKeys are what a test adds to each table of a pulledNode's config.
type pulledKeys struct{ top, pipeline, input, output string }

func startPulledNode(t *testing.T, keys pulledKeys) *pulledNode {
	t.Helper()
	input, output := harness.Address(t), harness.Address(t)
	d := harness.Start(t, fmt.Sprintf(`shutdown_timeout = "500ms"
%s
[[pipeline]]
name = "all"
%s
[[pipeline.input]]
type = "http"
listen = %q
%s
[[pipeline.output]]
type = "pull"
listen = %q
codec = "line"
%s
`, keys.top, keys.pipeline, input, keys.input, output, keys.output))
	return &pulledNode{Daemon: d, t: t, input: "http://" + input, output: "http://" + output}
}

func writerHeaders(writer string, sequence int, timeHeader string, at int) []string {
	return []string{"Pipeline-Writer", writer, "Pipeline-Sequence", strconv.Itoa(sequence), timeHeader, strconv.Itoa(at)}
}

func (n *pulledNode) entry(writer string, sequence, at int, body string, more ...string) {
	n.t.Helper()
	expectPost(n.t, 200, "ok", n.input, body, append(writerHeaders(writer, sequence, "Pipeline-Time", at), more...)...)
}

func (n *pulledNode) frontier(writer string, sequence, at int) {
	n.t.Helper()
	expectPost(n.t, 200, "ok", n.input, "", writerHeaders(writer, sequence, "Pipeline-Frontier", at)...)
}

// poll returns the next delivery, unanswered.
func (n *pulledNode) poll() (id, events string) {
	n.t.Helper()
	a := expectPost(n.t, 200, "", n.output+"/poll?wait=1m", "")
	return a.header.Get("Pipeline-Delivery"), a.body
}

// expectEvents polls and acknowledges until it has as many events as it wants, and compares them.
func (n *pulledNode) expectEvents(want ...string) {
	n.t.Helper()
	var got []string
	for len(got) < len(want) {
		id, events := n.poll()
		got = append(got, strings.Fields(events)...)
		expectPost(n.t, 204, "", n.output+"/ack/"+id, "")
	}
	for i := range got {
		if i >= len(want) || got[i] != want[i] {
			n.t.Fatalf("event %d is %.40q, of the %d wanted", i, got[i], len(want))
		}
	}
}

// expectBlocked checks that nothing is delivered, and that the writer is named as the cause.
func (n *pulledNode) expectBlocked(writer string) {
	n.t.Helper()
	harness.Eventually(n.t, "the merge to wait for "+writer, func() bool {
		expectPost(n.t, http.StatusNoContent, "", n.output+"/poll", "")
		blocked, _ := n.LookupMetric("pipeline_order_blocked", fmt.Sprintf("writer=%q", writer))
		return blocked == 1
	})
}

const (
	walQueue     = `queue = "wal"`
	mergeOf7And8 = "order = \"time\"\nwriters = [\"7\", \"8\"]\n"
)

func TestAnEarlierEntryBehindAThousandLaterOnesComesOutFirst(t *testing.T) {
	for name, c := range map[string]struct {
		keys          pulledKeys
		entries, size int
		restarts      bool
	}{
		"as they arrive": {pulledKeys{pipeline: walQueue}, 1024, 10, false},
		"from disk, across segments, with a budget for one entry": {
			pulledKeys{top: `memory.queues = "16KiB"`, pipeline: walQueue + "\nwal.max_size = \"16MiB\""}, harness.Scale(200, 1024), 9000, true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.keys.output = mergeOf7And8 + `batch.linger = "0s"`
			n, want := startPulledNode(t, c.keys), []string{"from-8"}
			for sequence := 1; sequence <= c.entries; sequence++ {
				want = append(want, fmt.Sprintf("%0*d", c.size, sequence))
				n.entry("7", sequence, 2000, want[sequence])
			}
			n.entry("8", 1, 1000, want[0])
			n.frontier("7", c.entries, 3000)
			n.frontier("8", 1, 3000)
			if c.restarts {
				n.Kill()
				if segments, _ := filepath.Glob(filepath.Join(n.Dir, "data/wal/all/*.wal")); len(segments) < 2 {
					t.Fatalf("the segments are %q", segments)
				}
				n.Start()
			}
			n.expectEvents(want...)
			n.Stop()
		})
	}
}

func TestAFrontierAheadOfItsSequenceReleasesNothingUntilThatEntryIsRead(t *testing.T) {
	n := startPulledNode(t, pulledKeys{pipeline: walQueue, output: mergeOf7And8})
	n.entry("7", 1, 2000, "later")
	n.frontier("7", 1, 3000)
	n.frontier("8", 5, 3000)
	n.expectBlocked("8")
	n.entry("8", 5, 1000, "earlier")
	n.expectEvents("earlier", "later")
	n.Stop()
}

func TestAMergeBlockedByAnIdleWriterSleepsUntilItsFrontierMoves(t *testing.T) {
	const rounds = 20
	n := startPulledNode(t, pulledKeys{pipeline: walQueue, output: mergeOf7And8})
	for i := 1; i <= rounds+1; i++ {
		n.entry("7", i, 1000*i, strconv.Itoa(i))
	}
	n.entry("8", 1, 1, "first")
	n.expectEvents("first") // by linger, since the batch is far from full and the merge is blocked
	n.expectBlocked("8")

	period, before := harness.Scale(3*time.Second, 20*time.Second), n.CPU()
	expectPost(t, http.StatusNoContent, "", n.output+"/poll?wait="+period.String(), "")
	used := n.CPU() - before
	t.Logf("blocked for %s, it used %s of CPU", period, used)
	if used > period/100 && !racemode.Enabled() {
		t.Error("that is more than 1%")
	}

	delays := make([]time.Duration, rounds)
	for i := range delays {
		start := time.Now()
		n.frontier("8", 1, 1000*(i+1))
		n.expectEvents(strconv.Itoa(i + 1))
		delays[i] = time.Since(start)
	}
	slices.Sort(delays)
	t.Logf("from sending a frontier to acknowledging what it released: median %s, most %s", delays[rounds/2], delays[rounds-1])
	if delays[rounds/2] > harness.Scale(harness.Patience, 100*time.Millisecond) { // a speed needs a quiet machine
		t.Error("the merge was slow to wake")
	}
	n.frontier("8", 1, 1000*(rounds+1))
	n.expectEvents(strconv.Itoa(rounds + 1))
	n.Stop()
}

func TestASilentWriterIsPassedOverAfterMaxWaitAndItsLateEventsAreCounted(t *testing.T) {
	n := startPulledNode(t, pulledKeys{pipeline: walQueue, output: mergeOf7And8 + `max_wait = "200ms"`})
	n.entry("7", 1, 2000, "punctual")
	n.expectEvents("punctual")
	n.entry("8", 1, 1000, "late")
	n.expectEvents("late")
	n.AwaitMetric(1, "pipeline_order_late_events_total")
	n.Stop()
}

func TestWritersAndTheirSequencesOutliveARestart(t *testing.T) {
	for _, queue := range []string{"memory", "wal"} {
		t.Run(queue, func(t *testing.T) {
			n := startPulledNode(t, pulledKeys{pipeline: fmt.Sprintf("queue = %q", queue), input: "max_writers = 2"})
			expectRefusals := func() {
				t.Helper()
				expectPost(t, 400, "max_writers is 2", n.input, "refused", writerHeaders("c", 1, "Pipeline-Time", 1)...)
				expectPost(t, 400, `Pipeline-Sequence is \"-1\"`, n.input, "refused", writerHeaders("a", -1, "Pipeline-Time", 1)...)
				expectPost(t, 400, "Pipeline-Time is missing", n.input, "refused", "Pipeline-Writer", "a", "Pipeline-Sequence", "9")
			}
			n.entry("a", 5, 10, "a5")
			n.entry("a", 5, 10, "repeat")
			n.entry("b", 1, 10, "b1")
			expectRefusals()
			n.expectEvents("a5", "b1")
			n.Stop()

			n.Start()
			expectRefusals()
			n.entry("a", 4, 10, "repeat")
			n.entry("a", 6, 5, "earlier-time")
			n.entry("a", 1, 20, "new-epoch", "Pipeline-Epoch", "2")
			n.expectEvents("earlier-time", "new-epoch")
			n.Stop()
		})
	}
}
