package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
)

func TestAckDeliveredAnswersASenderOnlyOnceEveryOutputHas(t *testing.T) {
	oracle := harness.NewOracle()
	sink := harness.NewSink(t, oracle.Observe)
	r := startQueueRig(t, queueKeys{input: "ack = \"delivered\"\nwait = \"60s\"", rest: sinkOutput(sink)})
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		r.issue(oracle, 10, 100)
	}()
	first := r.poll()
	r.AwaitMetric(10, "pipeline_output_events_total", `output="sink"`)
	r.answer("nack", first)
	again := r.expectAgain(first)
	select {
	case <-answered:
		t.Fatal("the sender was answered before the last output had accepted")
	default:
	}
	r.answer("ack", again)
	<-answered
	oracle.ExactlyOnce(t)
	r.Stop()
}

func TestAckDeliveredEndsIn503WhenNoOutputAnswers(t *testing.T) {
	r := startQueueRig(t, queueKeys{input: "ack = \"delivered\"\nwait = \"50ms\""})
	r.expect(http.StatusServiceUnavailable, r.input, "/", []byte("unconfirmed"))
	r.answer("ack", r.poll())
	r.Stop()
}

func TestAStopWithADeadDestinationLosesNothingWhicheverQueueComesNext(t *testing.T) {
	t.Parallel()
	for _, next := range []string{"memory", "wal"} {
		t.Run(next, func(t *testing.T) {
			keys := queueKeys{top: "shutdown_timeout = \"300ms\"\nmemory = { limit = \"64MiB\", queues = \"1MiB\" }"}
			r, oracle := startQueueRig(t, keys), harness.NewOracle()
			for range 2 { // the second stop saves what the first has, and more
				for range 8 {
					r.issue(oracle, 200, 1000) // more than the queue holds, so some wait in the input
				}
				r.poll()
				r.Stop()
				r.AwaitLog(fmt.Sprintf("saved=%d lost=0", oracle.Report().Expected))
				r.Start()
			}
			r.Stop()

			keys.pipeline = fmt.Sprintf("queue = %q", next)
			r.Configure(r.config(keys))
			r.Start()
			r.issue(oracle, 10, 100)
			r.consume(oracle)
			oracle.ExactlyOnce(t)
			r.Stop()
			r.Start()
			r.expect(http.StatusNoContent, r.pull, "/poll", nil)
			r.Stop()
		})
	}
}

func TestRejectedEventsOutliveARestartAndAreReplayedToTheirOutputAlone(t *testing.T) {
	for _, kind := range []string{"memory", "wal"} {
		t.Run(kind, func(t *testing.T) {
			var mended atomic.Bool
			strict, pulls := harness.NewOracle(), harness.NewOracle()
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
				if body, _ := io.ReadAll(request.Body); mended.Load() {
					strict.ObserveLines(body)
				} else {
					http.Error(w, "no such field", http.StatusBadRequest)
				}
			}))
			defer server.Close()
			r := startQueueRig(t, queueKeys{pipeline: fmt.Sprintf("queue = %q", kind),
				rest: fmt.Sprintf("[[pipeline.output]]\ntype = \"http\"\nurl = %q", server.URL)})
			_, expect := strict.Lines(0, 20, 100)
			expect()
			r.issue(pulls, 20, 100)
			r.consume(pulls)
			r.AwaitMetric(20, "pipeline_dead_letters_total")
			r.Stop()
			mended.Store(true)
			r.Start()

			if letters := r.command("dlq", "list", "q"); strings.Count(letters, "no such field") != 20 {
				t.Fatalf("the dead letters are\n%s", letters)
			}
			r.command("dlq", "replay", "q")
			strict.ExactlyOnce(t)
			r.expect(http.StatusNoContent, r.pull, "/poll", nil)
			harness.Eventually(t, "no dead letters", func() bool { return r.command("dlq", "list", "q") == "" })
			r.Stop()
		})
	}
}
