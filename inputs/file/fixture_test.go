package file

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/compat"
	"github.com/pipeline/pipeline/internal/intake/intaketest"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
	"github.com/pipeline/pipeline/plugins/sdk"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// node is a folder of logs, and an input that keeps its positions across restarts.
type node struct {
	*intaketest.Sink
	t           *testing.T
	logs, data  string
	settings    string
	logstash    compat.File
	descriptors *accounting.Share
	input       *input
	taken       int // events that expect has seen
	ended       chan error
	// beforeRun, if set, has the tracker to itself between Open and Run.
	beforeRun func(*tracker)
}

// newNode starts a parallel test. In the settings, LOGS stands for the folder.
func newNode(t *testing.T, settings string) *node {
	t.Parallel()
	if !strings.Contains(settings, "paths") {
		settings += "\npaths = ['LOGS/*.log']"
	}
	logs, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	return &node{t: t, logs: logs, data: t.TempDir(), settings: settings}
}

// startNode is newNode for a test that has nothing to prepare before the input starts.
func startNode(t *testing.T, settings string) *node {
	t.Helper()
	n := newNode(t, settings)
	n.start()
	return n
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (n *node) start() {
	n.t.Helper()
	n.input = settingstest.Build(n.t, Spec(), strings.ReplaceAll(n.settings, "LOGS", n.logs)).(*input)
	n.input.config.logstash = n.logstash
	n.taken = 0
	n.ended = make(chan error, 1)
	n.Sink = intaketest.Run(n.t, n, 1<<20)
}

func (n *node) Open(ctx context.Context, env sdk.Env) error {
	env.Dir = n.data
	env.Descriptors = n.descriptors
	err := n.input.Open(ctx, env)
	if err == nil && n.beforeRun != nil {
		n.beforeRun(n.input.tracker)
	}
	return err
}

func (n *node) Run(ctx context.Context, sink sdk.Sink) error {
	n.ended <- n.input.Run(ctx, sink)
	return nil
}

func (n *node) Close() error { return n.input.Close() }

// stop also checks that nothing came but what was expected.
func (n *node) stop() {
	n.t.Helper()
	n.Stop()
	if rest := n.Await(0)[n.taken:]; len(rest) > 0 {
		n.t.Fatalf("%d more events came, first %.200s", len(rest), rest[0].AppendJSON(nil))
	}
}

func (n *node) path(name string) string { return filepath.Join(n.logs, name) }

func (n *node) write(name, text string) {
	n.t.Helper()
	check(n.t, os.MkdirAll(filepath.Dir(n.path(name)), 0o700))
	file, err := os.OpenFile(n.path(name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	check(n.t, err)
	_, err = file.WriteString(text)
	check(n.t, err)
	check(n.t, file.Close())
}

// awaitClock returns once files get a later time than they did before.
func (n *node) awaitClock() {
	began := time.Now()
	n.eventually("the clock", func() bool { return time.Since(began) > clockSlack })
}

// shift makes room for name.1, as logrotate does.
func (n *node) shift(name string) {
	n.awaitClock()
	for i := 5; i > 0; i-- {
		for _, suffix := range []string{"", ".gz"} {
			_ = os.Rename(n.path(fmt.Sprint(name, ".", i, suffix)), n.path(fmt.Sprint(name, ".", i+1, suffix)))
		}
	}
}

func (n *node) rename(name string) {
	n.shift(name)
	check(n.t, os.Rename(n.path(name), n.path(name+".1")))
}

func (n *node) copyTruncate(name string) {
	n.shift(name)
	content, err := os.ReadFile(n.path(name))
	check(n.t, err)
	n.write(name+".1", string(content))
	check(n.t, os.Truncate(n.path(name), 0))
}

// compress keeps the file's time, as gzip does.
func (n *node) compress(name string) {
	content, err := os.ReadFile(n.path(name))
	check(n.t, err)
	info, err := os.Stat(n.path(name))
	check(n.t, err)
	n.write(name+".gz", gzipped(string(content)))
	check(n.t, os.Chtimes(n.path(name+".gz"), info.ModTime(), info.ModTime()))
	check(n.t, os.Remove(n.path(name)))
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.String()
}

// next returns the messages of the next events.
func (n *node) next(count int) (messages []string) {
	n.t.Helper()
	for _, e := range n.Await(n.taken + count)[n.taken:][:count] {
		messages = append(messages, e.Message().String())
	}
	n.taken += count
	return messages
}

func (n *node) expect(want ...string) {
	n.t.Helper()
	if got := n.next(len(want)); !slices.Equal(got, want) {
		n.t.Fatalf("got %.14q, want %.14q", got[:min(len(got), 20)], want[:min(len(want), 20)])
	}
}

// writeAndExpect adds a line to a file, and expects it as the next event.
func (n *node) writeAndExpect(name, line string) {
	n.t.Helper()
	n.write(name, line+"\n")
	n.expect(line)
}

// expectJSON compares the next event, without a time of receipt.
func (n *node) expectJSON(want string) {
	n.t.Helper()
	e := n.Await(n.taken + 1)[n.taken]
	n.taken++
	got := strings.ReplaceAll(string(e.AppendJSON(nil)), n.logs, "LOGS")
	if !strings.Contains(want, "@timestamp") {
		_, rest, _ := strings.Cut(got, `Z",`)
		got = "{" + rest
	}
	if got != want {
		n.t.Fatalf("got  %s\nwant %s", got, want)
	}
}

func (n *node) metric(name string) int {
	metrics := n.input.Measure()
	return int(metrics[slices.IndexFunc(metrics, func(m sdk.Metric) bool { return m.Name == "input_"+name })].Value)
}

func (n *node) eventually(what string, done func() bool) {
	n.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			n.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (n *node) awaitMetric(name string, want int) {
	n.t.Helper()
	n.eventually(fmt.Sprint(name, " to be ", want), func() bool { return n.metric(name) == want })
}

const fillerLines, fillerSize = 300, 5000

// pause stalls the sink, and fills the account from a file of its own. resume takes those events.
func (n *node) pause() (resume func()) {
	n.Stall()
	refusals := n.Count(string(accounting.InputPressure))
	n.write("filler.log", strings.Repeat(strings.Repeat("f", fillerSize)+"\n", fillerLines))
	n.eventually("a pause", func() bool { return n.Count(string(accounting.InputPressure)) > refusals })
	return n.Resume
}

// expectAmongFiller is expect for after a pause.
func (n *node) expectAmongFiller(want ...string) {
	n.t.Helper()
	got := slices.DeleteFunc(n.next(fillerLines+len(want)), func(message string) bool { return strings.HasPrefix(message, "fff") })
	if !slices.Equal(got, want) {
		n.t.Fatalf("got %.14q, want %.14q", got, want)
	}
}

func numbered(prefix string, count int) (text string, messages []string) {
	for i := range count {
		messages = append(messages, fmt.Sprintf("%s %06d", prefix, i))
	}
	return strings.Join(messages, "\n") + "\n", messages
}
