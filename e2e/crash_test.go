package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
)

// archivingDaemon logs what it takes over HTTP and writes it to a file. Its WAL is small, so that
// segments come and go all the time.
func archivingDaemon(t *testing.T) (d *harness.Daemon, url string) {
	listen := harness.Address(t)
	return harness.New(t, fmt.Sprintf(`
[[pipeline]]
name = "web"
queue = "wal"
wal = { max_size = "4MiB" }
input = [{ type = "http", listen = %q }]
output = [{ type = "file", path = "archive.ndjson" }]
`, listen)), "http://" + listen
}

// interruptLoad posts from several senders, and calls interrupt once so many more events have got
// 200. It returns when every sender has lost its connection.
func interruptLoad(t *testing.T, oracle *harness.Oracle, url string, events int, interrupt func()) {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 4}, Timeout: harness.Patience}
	defer client.CloseIdleConnections()
	var senders sync.WaitGroup
	defer senders.Wait()
	defer interrupt()
	target := oracle.Report().Expected + events
	for stream, count := range []int{1, 10, 100, 500} {
		senders.Go(func() {
			for {
				if _, err := oracle.Post(client, url, stream, count, 200); err != nil {
					return
				}
			}
		})
	}
	harness.Eventually(t, "the load", func() bool { return oracle.Report().Expected >= target })
}

func observeArchive(t *testing.T, d *harness.Daemon, oracle *harness.Oracle) {
	archive, err := os.ReadFile(filepath.Join(d.Dir, "archive.ndjson"))
	if err != nil {
		t.Fatal(err)
	}
	oracle.ObserveLines(archive)
	if oracle.Report().Missing > 0 {
		t.Fatal(oracle.Report())
	}
}

func TestKillNineUnderHTTPLoadLosesNoEventThatGot200(t *testing.T) {
	d, url := archivingDaemon(t)
	oracle, random := harness.NewOracle(), rand.New(rand.NewPCG(3, 2))
	for range harness.Scale(12, 50) {
		d.Start()
		interruptLoad(t, oracle, url, 1+random.IntN(harness.Scale(10_000, 40_000)), d.Kill)
		if strings.Contains(d.Log(), "corrupt") {
			t.Fatal("a crash was taken for corruption")
		}
	}
	d.Start()
	d.Stop()
	observeArchive(t, d, oracle)
	oracle.AtLeastOnce(t)
}

func TestCleanRestartsUnderHTTPLoadRepeatNothing(t *testing.T) {
	d, url := archivingDaemon(t)
	oracle, random := harness.NewOracle(), rand.New(rand.NewPCG(3, 2))
	for range harness.Scale(4, 20) {
		d.Start()
		interruptLoad(t, oracle, url, 1+random.IntN(20_000), d.Stop)
	}
	observeArchive(t, d, oracle)
	oracle.ExactlyOnce(t)
}
