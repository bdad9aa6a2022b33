package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
)

// walRelay is a daemon that takes lines over HTTP, through a WAL of 1 MiB, to a sink.
type walRelay struct {
	*harness.Daemon
	t    *testing.T
	url  string
	sink *harness.Sink

	mu       sync.Mutex
	received []string
}

func newWALRelay(t *testing.T) *walRelay {
	listen := harness.Address(t)
	r := &walRelay{t: t, url: "http://" + listen}
	r.sink = harness.NewSink(t, func(line []byte) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.received = append(r.received, strings.TrimRight(string(line), "."))
	})
	r.Daemon = harness.New(t, fmt.Sprintf(`
shutdown_timeout = "500ms"

[[pipeline]]
name = "web"
queue = "wal"
wal = { max_size = "1MiB" }
input = [{ type = "http", listen = %q, wait = "50ms" }]
output = [{ type = "tcp", address = %q, codec = "line" }]
`, listen, r.sink.Address))
	return r
}

// offer posts one event, named by its number, of which three fill a segment.
func (r *walRelay) offer(n int) int {
	r.t.Helper()
	response, err := http.Post(r.url, "text/plain", strings.NewReader(walEvent(n)+strings.Repeat(".", 20_000)))
	if err != nil {
		r.t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode
}

func walEvent(n int) string { return fmt.Sprintf("event-%03d", n) }

func (r *walRelay) post(n int) {
	r.t.Helper()
	harness.Eventually(r.t, "a request to be taken", func() bool { return r.offer(n) == http.StatusOK })
}

// fill posts events from n on, and returns the first that gets 429.
func (r *walRelay) fill(n int) int {
	r.t.Helper()
	for ; n < 1000; n++ {
		if status := r.offer(n); status == http.StatusTooManyRequests {
			return n
		} else if status != http.StatusOK {
			r.t.Fatalf("event %d got %d", n, status)
		}
	}
	r.t.Fatal("no request was refused")
	return 0
}

// delivers waits until the sink has got the events before end, once and in order, but for the lost.
func (r *walRelay) delivers(end int, lost ...int) {
	r.t.Helper()
	var want, got []string
	for n := range end {
		if !slices.Contains(lost, n) {
			want = append(want, walEvent(n))
		}
	}
	harness.Eventually(r.t, want[len(want)-1], func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		got = slices.Clone(r.received)
		return slices.Contains(got, want[len(want)-1])
	})
	if !slices.Equal(got, want) {
		r.t.Fatalf("got %.12q, want %q", got, want)
	}
}

func (r *walRelay) files(pattern string) []string {
	paths, _ := filepath.Glob(filepath.Join(r.Dir, "data/wal/web", pattern))
	return paths
}

// rewrite changes the files that match a pattern. The change may return nil to delete one.
func (r *walRelay) rewrite(pattern string, change func([]byte) []byte) {
	r.t.Helper()
	for _, path := range r.files(pattern) {
		data, err := os.ReadFile(path)
		data = change(data)
		if data == nil {
			err = errors.Join(err, os.Remove(path))
		} else {
			err = errors.Join(err, os.WriteFile(path, data, 0o600))
		}
		if err != nil {
			r.t.Fatal(err)
		}
	}
}

// walBacklog returns a stopped relay whose WAL holds nine events in three segments.
func walBacklog(t *testing.T) *walRelay {
	r := newWALRelay(t)
	r.sink.Close()
	r.Start()
	for n := range 9 {
		r.post(n)
	}
	r.Stop()
	if segments := r.files("*.wal"); len(segments) != 3 {
		t.Fatalf("the segments are %q", segments)
	}
	return r
}

func flipEventFour(data []byte) []byte {
	data[bytes.Index(data, []byte(walEvent(4)))+100] ^= 8
	return data
}

func TestTheDaemonRecoversUnaidedFromDamageAndSaysWhatItDid(t *testing.T) {
	const middle, last = "*03-*.wal", "*06-*.wal"
	empty, missing := func(b []byte) []byte { return b[:0] }, func([]byte) []byte { return nil }
	backlog := walBacklog(t)
	for name, c := range map[string]struct {
		files  string
		change func([]byte) []byte
		says   string
		lost   []int
	}{
		"a torn write":          {last, func(b []byte) []byte { return append(b, b[24:5000]...) }, "ends in an incomplete write", nil},
		"the last frame cut":    {last, func(b []byte) []byte { return b[:len(b)-7] }, "events_lost=1 first_offset=8", []int{8}},
		"the last header cut":   {last, func(b []byte) []byte { return b[:bytes.LastIndex(b, []byte("\xf7WAL"))+9] }, "events_lost=1 first_offset=8", []int{8}},
		"a flipped bit":         {middle, flipEventFour, "events_lost=1 first_offset=4", []int{4}},
		"an empty segment":      {middle, empty, "events_lost=3 first_offset=3", []int{3, 4, 5}},
		"an empty last segment": {last, empty, "events_lost=3 first_offset=6", []int{6, 7, 8}},
		"a missing segment":     {middle, missing, "events_lost=3 first_offset=3", []int{3, 4, 5}},
		"a zeroed header":       {middle, func(b []byte) []byte { clear(b[:24]); return b }, "header is damaged", nil},
		"one empty cursor file": {"cursors.0", empty, "using the other", nil},
		"empty cursors":         {"cursors.*", empty, "starts again from the earliest entry", nil},
		"missing cursors":       {"cursors.*", missing, "starts again from the earliest entry", nil},
	} {
		t.Run(name, func(t *testing.T) {
			r := newWALRelay(t)
			if err := os.CopyFS(filepath.Join(r.Dir, "data"), os.DirFS(filepath.Join(backlog.Dir, "data"))); err != nil {
				t.Fatal(err)
			}
			r.rewrite(c.files, c.change)
			r.Start()
			r.post(9)
			r.delivers(10, c.lost...)
			if dropped, _ := r.LookupMetric("pipeline_dropped_events_total", `reason="CORRUPT"`); int(dropped) != len(c.lost) {
				t.Errorf("%v events are counted as corrupt", dropped)
			}
			r.Stop()
			if strings.Count(r.Log(), c.says) != 1 || len(r.files("*.corrupt")) != min(len(c.lost), 1) {
				t.Errorf("the log must say %q once; kept aside: %q", c.says, r.files("*.corrupt"))
			}

			r.Start()
			r.post(10)
			r.delivers(11, c.lost...)
			r.Stop()
			if strings.Contains(r.Log(), "WAL") {
				t.Error("the next start found something wrong again")
			}
		})
	}
}

func TestAFullWALAndALoneEventBothDrainWithNoFurtherWrite(t *testing.T) {
	r := newWALRelay(t)
	r.Start()
	r.post(0)
	r.delivers(1)
	r.Stop()

	r.sink.Close()
	r.Start()
	end := r.fill(1)
	if size := r.Metric("pipeline_wal_size_bytes"); size < 900<<10 || size > 1<<20 {
		t.Errorf("a full WAL of 1 MiB holds %v bytes", size)
	}
	r.AwaitMetric(1, "pipeline_input_rejections_total", `reason="WAL_FULL"`)
	r.sink.Listen()
	r.delivers(end)
	harness.Eventually(t, "the space to be reclaimed", func() bool { return len(r.files("*.wal")) <= 1 })
	r.post(end)
	r.delivers(end + 1)
	r.Stop()
}

func TestWALInspectAndDumpReportDamageAndChangeNothing(t *testing.T) {
	r := walBacklog(t)
	expect := func(status, lines int, text string, args ...string) {
		t.Helper()
		got := harness.Run(t, r.Dir, "", append([]string{"wal"}, args...)...)
		if got.Status != status || lines >= 0 && strings.Count(got.Stdout, "\n") != lines || !strings.Contains(got.Stdout+got.Stderr, text) {
			t.Errorf("wal %s: want status %d, %d lines and %q; got %d:\n%.600s\n%s", args, status, lines, text, got.Status, got.Stdout, got.Stderr)
		}
	}
	r.Start() // its lock is no obstacle
	expect(0, -1, "checksums  ok", "inspect", "data")
	expect(0, 1, `"outputs":[{"name":"tcp","committed":0,"lag":9}]`, "inspect", "data/wal/web", "--json")
	expect(0, 9, `"message":"event-000.`, "dump", "data/wal/web")
	expect(0, 2, `{"offset":7,"writer":""`, "dump", "data", "--from", "7", "--details")
	expect(1, 0, "no such file", "inspect", "elsewhere")
	expect(2, 0, "is not earliest, an offset, or a time", "dump", "data", "--from", "noon")
	expect(2, 0, "--help", "mend", "data")
	r.Kill()

	r.rewrite("*03-*.wal", flipEventFour)
	contents := func() (all []byte) {
		for _, path := range r.files("*") {
			data, _ := os.ReadFile(path)
			all = append(append(all, path...), data...)
		}
		return all
	}
	before := contents()
	expect(1, -1, "offsets 4 to 4", "inspect", "data")
	expect(1, 8, "1 of its events", "dump", "data")
	if !bytes.Equal(contents(), before) {
		t.Error("the WAL was changed")
	}

	if err := os.Remove(r.files("*.wal")[0]); err != nil {
		t.Fatal(err)
	}
	expect(1, -1, "offsets 0 to 2", "inspect", "data")
}
