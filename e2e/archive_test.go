package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
	"github.com/pipeline/pipeline/internal/s3test"
)

// startWithS3 starts a daemon whose config has @S3@ for the keys of an output to a store on loopback.
func startWithS3(t *testing.T, config string, take func(path string, text []byte)) *harness.Daemon {
	store := httptest.NewServer(&s3test.Store{Complete: func(path string, content []byte) {
		text, err := s3test.Text(path, bytes.NewReader(content))
		if err != nil {
			t.Errorf("%s: %v", path, err)
		}
		take(path, text)
	}})
	t.Cleanup(store.Close)
	keys := fmt.Sprintf("type = 's3'\nbucket = 'logs'\nendpoint = %q\n%s", store.URL, s3test.Keys)
	d := harness.New(t, "memory.limit = '64MiB'\n"+strings.Replace(config, "@S3@", keys, 1))
	d.Prepare = func(command *exec.Cmd) { command.Env = append(command.Env, "AWS_EC2_METADATA_DISABLED=true") }
	d.Start()
	return d
}

func TestS3NeverWaitsForMaxAgeWhileItsQueueIsFull(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ pipeline, output string }{
		"a memory queue": {},
		"a small WAL":    {pipeline: "queue = 'wal'\nwal.max_size = '16MiB'"},
		"max_in_flight":  {pipeline: "queue = 'wal'", output: "max_in_flight = 3"},
	} {
		t.Run(name, func(t *testing.T) {
			oracle, address := harness.NewOracle(), harness.Address(t)
			d := startWithS3(t, fmt.Sprintf("[[pipeline]]\nname = 'archive'\n%s\ninput = [{ type = 'tcp', listen = %q }]\n"+
				"[[pipeline.output]]\n@S3@max_age = '1h'\nmax_size = '1GiB'\ncompression = 'zstd'\n%s", c.pipeline, address, c.output),
				func(_ string, text []byte) { oracle.ObserveLines(text) })
			const events = 6000
			if err := oracle.Send(harness.Dial(t, address), 0, events, 4<<10); err != nil {
				t.Fatal(err)
			}
			d.AwaitMetric(events, "pipeline_input_events_total")
			d.AwaitMetric(1, "pipeline_s3_objects_total")
			t.Logf("%v objects", d.Metric("pipeline_s3_objects_total"))
			d.CheckMemory(64)
			d.Stop() // which completes the last
			oracle.ExactlyOnce(t)
		})
	}
}

func TestS3KeepsItsMemoryLimitWithEverNewPrefixes(t *testing.T) {
	t.Parallel()
	events, address := harness.Scale(2000, 50_000), harness.Address(t)
	var mu sync.Mutex
	stored := map[string]string{}
	d := startWithS3(t, fmt.Sprintf("[[pipeline]]\nname = 'archive'\nqueue = 'wal'\ninput = [{ type = 'tcp', listen = %q }]\n"+
		"[[pipeline.output]]\n@S3@prefix = '%%{message}/'\nmax_age = '100ms'\ncodec = 'line'\ncompression = 'gzip'", address),
		func(path string, text []byte) {
			mu.Lock()
			defer mu.Unlock()
			stored[filepath.Base(filepath.Dir(path))] += string(text)
		})
	var lines bytes.Buffer
	for i := range events {
		fmt.Fprintln(&lines, i)
	}
	if _, err := lines.WriteTo(harness.Dial(t, address)); err != nil {
		t.Fatal(err)
	}
	d.AwaitMetric(float64(events), "pipeline_s3_objects_total")
	d.CheckMemory(64)
	d.Stop()
	mu.Lock()
	defer mu.Unlock()
	for i := range events {
		if got := stored[fmt.Sprint(i)]; got != fmt.Sprintln(i) {
			t.Fatalf("prefix %d has %q", i, got)
		}
	}
}

func TestCompressedFilesStayReadableAcrossKills(t *testing.T) {
	t.Parallel()
	address := harness.Address(t)
	d := harness.Start(t, fmt.Sprintf(`
[[pipeline]]
name = "archive"
queue = "wal"
input = [{ type = "http", listen = %q }]
output = [
  { type = "file", name = "gzip", path = "a.gz", compression = "gzip", batch.linger = "1ms" },
  { type = "file", name = "zstd", path = "a.zst", compression = "zstd", batch.linger = "1ms" },
]`, address))
	oracles := map[string]*harness.Oracle{"a.gz": harness.NewOracle(), "a.zst": harness.NewOracle()}
	torn := 0
	for range harness.Scale(4, 100) {
		// Both oracles issue the same events.
		if status, err := oracles["a.gz"].Post(http.DefaultClient, "http://"+address, 0, 2000, 1000); status != http.StatusOK {
			t.Fatal(status, err)
		}
		_, expect := oracles["a.zst"].Lines(0, 2000, 1000)
		expect()
		d.Kill()
		torn += strings.Count(d.Log(), "removed an incomplete compressed block")
		d.Start()
	}
	d.Stop()
	t.Logf("%d writes were torn", torn)
	for name, oracle := range oracles {
		content, _ := os.ReadFile(filepath.Join(d.Dir, name))
		text, err := s3test.Text(name, bytes.NewReader(content))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		oracle.ObserveLines(text)
		oracle.AtLeastOnce(t)
	}
}
