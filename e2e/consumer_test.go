package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
)

// queueRig is a daemon whose pipeline "q" takes HTTP, and has a pull output "pull" among its outputs.
type queueRig struct {
	*harness.Daemon
	t           *testing.T
	input, pull string
	client      *http.Client
}

// queueKeys are lines of config: for the top, the pipeline, its input, its pull output, and the end.
type queueKeys struct{ top, pipeline, input, pull, rest string }

const onWAL = `queue = "wal"`

func startQueueRig(t *testing.T, keys queueKeys) *queueRig {
	r := &queueRig{t: t, input: harness.Address(t), pull: harness.Address(t),
		client: &http.Client{Timeout: harness.Patience, Transport: &http.Transport{DisableKeepAlives: true}}}
	r.Daemon = harness.Start(t, r.config(keys))
	return r
}

func (r *queueRig) config(keys queueKeys) string {
	return fmt.Sprintf(`%s
[[pipeline]]
name = "q"
%s
[[pipeline.input]]
type = "http"
listen = %q
%s
[[pipeline.output]]
type = "pull"
listen = %q
%s
%s
`, keys.top, keys.pipeline, r.input, keys.input, r.pull, keys.pull, keys.rest)
}

type pulled struct {
	status int
	id     string
	body   []byte
}

func (r *queueRig) request(address, path string, body []byte) (pulled, error) {
	response, err := r.client.Post("http://"+address+path, "text/plain", bytes.NewReader(body))
	if err != nil {
		return pulled{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return pulled{response.StatusCode, response.Header.Get("Pipeline-Delivery"), text}, err
}

func (r *queueRig) expect(status int, address, path string, body []byte) pulled {
	r.t.Helper()
	got, err := r.request(address, path, body)
	if err != nil || got.status != status {
		r.t.Fatalf("%s: got %d %.300q (%v), want %d", path, got.status, got.body, err, status)
	}
	return got
}

func (r *queueRig) send(lines string) {
	r.t.Helper()
	r.expect(http.StatusOK, r.input, "/", []byte(lines))
}

// issue sends numbered events, again for as long as they are refused for pressure.
func (r *queueRig) issue(oracle *harness.Oracle, events, size int) {
	lines, expect := oracle.Lines(0, events, size)
	for {
		got, err := r.request(r.input, "/", lines)
		if err != nil || got.status != http.StatusOK && got.status != http.StatusTooManyRequests {
			r.t.Errorf("sending: got %d %q (%v)", got.status, got.body, err)
			return
		}
		if got.status == http.StatusOK {
			expect()
			return
		}
	}
}

func (r *queueRig) poll() pulled {
	r.t.Helper()
	return r.expect(http.StatusOK, r.pull, "/poll?wait=60s", nil)
}

// answer takes "ack" or "nack".
func (r *queueRig) answer(verb string, d pulled) {
	r.t.Helper()
	r.expect(http.StatusNoContent, r.pull, "/"+verb+"/"+d.id, nil)
}

// consume acknowledges deliveries until the oracle misses nothing.
func (r *queueRig) consume(oracle *harness.Oracle) {
	r.t.Helper()
	for oracle.Report().Missing > 0 {
		d := r.poll()
		oracle.ObserveLines(d.body)
		r.answer("ack", d)
	}
}

func (r *queueRig) expectAgain(first pulled) pulled {
	r.t.Helper()
	again := r.poll()
	if !bytes.Equal(again.body, first.body) {
		r.t.Fatalf("delivery %s came again as %s, and differs:\n%.200q\n%.200q", first.id, again.id, first.body, again.body)
	}
	return again
}

func (r *queueRig) gauge(name string) float64 {
	r.t.Helper()
	return r.Metric("pipeline_"+name, `output="pull"`)
}

func (r *queueRig) expectGauge(name string, want float64) {
	r.t.Helper()
	if got := r.gauge(name); got != want {
		r.t.Fatalf("pipeline_%s is %v, want %v", name, got, want)
	}
}

func (r *queueRig) command(args ...string) string {
	r.t.Helper()
	result := r.Command(args...)
	if result.Status != 0 {
		r.t.Fatalf("pipeline %s: %+v", strings.Join(args, " "), result)
	}
	return result.Stdout
}

// sinkOutput is the config of an output "sink" that writes lines by TCP.
func sinkOutput(sink *harness.Sink) string {
	return fmt.Sprintf("[[pipeline.output]]\nname = \"sink\"\ntype = \"tcp\"\ncodec = \"line\"\naddress = %q\n", sink.Address)
}
