package e2e

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
)

var saveDataDir = flag.String("save-data-dir", "", "keep this build's data directory as testdata/`NAME`, after a change of format")

// dataDirScene is a daemon with a pipeline for each kind of file, and the destination of them all.
type dataDirScene struct {
	*harness.Daemon
	t      *testing.T
	inputs map[string]string

	mu       sync.Mutex
	accepted map[string][]string
}

// newDataDirScene has a picky destination reject events named bad, and put off those named late.
func newDataDirScene(t *testing.T, picky bool) *dataDirScene {
	s := &dataDirScene{t: t, inputs: map[string]string{}, accepted: map[string][]string{}}
	destination := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		defer s.mu.Unlock()
		switch {
		case picky && bytes.HasPrefix(body, []byte("bad")):
			http.Error(w, "no such index", http.StatusBadRequest)
		case picky && bytes.HasPrefix(body, []byte("late")):
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			s.accepted[r.URL.Path[1:]] = append(s.accepted[r.URL.Path[1:]], strings.Fields(string(body))...)
		}
	}))
	t.Cleanup(destination.Close)

	config := `shutdown_timeout = "500ms"`
	for _, p := range []struct{ name, queue, order string }{
		{"logged", "wal", `order = "arrival"`},
		{"merged", "wal", `order = "time", writers = ["a", "b"]`},
		{"queued", "memory", `order = "arrival"`},
	} {
		s.inputs[p.name] = harness.Address(t)
		config += fmt.Sprintf(`
[[pipeline]]
name = %q
queue = %q
input = [{ type = "http", listen = %q }]
output = [{ type = "http", url = "%s/%[1]s", codec = "line", batch = { max_events = 1 }, %[5]s }]
`, p.name, p.queue, s.inputs[p.name], destination.URL, p.order)
	}
	s.Daemon = harness.New(t, config)
	return s
}

// post sends a body with headers, given as names and values in turn.
func (s *dataDirScene) post(pipeline, body string, headers ...string) {
	s.t.Helper()
	request, err := http.NewRequest(http.MethodPost, "http://"+s.inputs[pipeline], strings.NewReader(body))
	if err != nil {
		s.t.Fatal(err)
	}
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		s.t.Fatalf("posting %q to %s got %s", body, pipeline, response.Status)
	}
}

// postAs sends a writer's entry, or its frontier if the body is empty.
func (s *dataDirScene) postAs(pipeline, writer string, sequence, second int, body string) {
	s.t.Helper()
	timeHeader := "Pipeline-Time"
	if body == "" {
		timeHeader = "Pipeline-Frontier"
	}
	s.post(pipeline, body, "Pipeline-Writer", writer, "Pipeline-Epoch", "7", "Pipeline-Sequence", fmt.Sprint(sequence),
		timeHeader, fmt.Sprint(1767225600+second, "000000000"))
}

// awaitAccepted waits for as many events as each pipeline should deliver, and compares them.
func (s *dataDirScene) awaitAccepted(want map[string]string) {
	s.t.Helper()
	got := map[string]string{}
	harness.Eventually(s.t, fmt.Sprint(want), func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		for pipeline, events := range want {
			got[pipeline] = strings.Join(s.accepted[pipeline], " ")
			if len(got[pipeline]) < len(events) {
				return false
			}
		}
		return true
	})
	if !maps.Equal(got, want) {
		s.t.Fatalf("delivered %q, want %q", got, want)
	}
}

// writeDataDir has this build leave every kind of file, with each cursor in the middle of an entry.
func writeDataDir(t *testing.T) string {
	s := newDataDirScene(t, true)
	s.Start()
	for _, pipeline := range []string{"logged", "queued"} {
		s.post(pipeline, "bad1\nearly1\nlate1\n")
		s.post(pipeline, `{"message": "late2", "n": 1}`, "Content-Type", "application/json")
		s.postAs(pipeline, "edge", 5, 0, "late3")
	}
	s.postAs("merged", "a", 1, 3, "late2")
	s.postAs("merged", "b", 1, 1, "early1")
	s.postAs("merged", "b", 2, 2, "early2\nlate1")
	s.postAs("merged", "b", 2, 4, "")
	s.awaitAccepted(map[string]string{"logged": "early1", "queued": "early1", "merged": "early1 early2"})
	for pipeline := range s.inputs {
		s.AwaitMetric(1, "pipeline_output_redeliveries_total", fmt.Sprintf("pipeline=%q", pipeline))
	}
	s.Stop()
	s.Start()
	s.post("logged", "late4") // in a second segment
	s.Stop()
	return filepath.Join(s.Dir, "data")
}

func TestTheDataDirectoryOfEveryVersionOpensWhole(t *testing.T) {
	current := writeDataDir(t)
	if *saveDataDir != "" {
		if err := os.CopyFS(filepath.Join("testdata", *saveDataDir), os.DirFS(current)); err != nil {
			t.Fatal(err)
		}
	}
	for name, dir := range map[string]string{"this build": current, "version 1": "testdata/data-v1"} {
		t.Run(name, func(t *testing.T) {
			s := newDataDirScene(t, false)
			if err := os.CopyFS(filepath.Join(s.Dir, "data"), os.DirFS(dir)); err != nil {
				t.Fatal(err)
			}
			if got := harness.Run(t, s.Dir, "", "wal", "inspect", "data"); got.Status != 0 || got.Stderr != "" {
				t.Errorf("wal inspect: %+v", got)
			}
			s.Start()
			s.awaitAccepted(map[string]string{"logged": "late1 late2 late3 late4", "queued": "late1 late2 late3", "merged": "late1 late2"})

			for _, pipeline := range []string{"logged", "queued"} {
				s.postAs(pipeline, "edge", 5, 0, "repeat")
				s.postAs(pipeline, "edge", 6, 1, "new")
				if letters := s.Command("dlq", "list", pipeline).Stdout; strings.Count(letters, "\n") != 1 || !strings.Contains(letters, "no such index") {
					t.Errorf("the dead letters of %s are %s", pipeline, letters)
				}
				s.Command("dlq", "replay", pipeline)
			}
			s.postAs("merged", "b", 2, 2, "repeat")
			s.postAs("merged", "a", 2, 4, "new")
			s.awaitAccepted(map[string]string{
				"logged": "late1 late2 late3 late4 new bad1", "queued": "late1 late2 late3 new bad1", "merged": "late1 late2 new",
			})
			s.Stop()
			if strings.Contains(s.Log(), "level=WARN") || strings.Contains(s.Log(), "level=ERROR") {
				t.Error("the daemon found something wrong")
			}
		})
	}
}
