//go:build integration

package integration

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
)

// diskScene is a daemon that relays HTTP requests to a sink through a WAL.
type diskScene struct {
	*harness.Daemon
	t      *testing.T
	url    string
	oracle *harness.Oracle
	sink   *harness.Sink
}

func newDiskScene(t *testing.T, dataDir string) diskScene {
	listen, oracle := harness.Address(t), harness.NewOracle()
	sink := harness.NewSink(t, oracle.Observe)
	return diskScene{t: t, url: "http://" + listen, oracle: oracle, sink: sink, Daemon: harness.New(t, fmt.Sprintf(`
data_dir = %q
shutdown_timeout = "500ms"

[[pipeline]]
name = "web"
queue = "wal"
wal = { max_size = "16MiB" }
input = [{ type = "http", listen = %q, wait = "50ms" }]
output = [{ type = "tcp", address = %q, codec = "line" }]
`, dataDir, listen, sink.Address))}
}

// postUntil posts until a request gets the status.
func (s diskScene) postUntil(want int) {
	s.t.Helper()
	harness.Eventually(s.t, fmt.Sprint("the status ", want), func() bool {
		status, err := s.oracle.Post(http.DefaultClient, s.url, 0, 200, 1000)
		if err != nil {
			s.t.Fatal(err)
		}
		return status == want
	})
}

// smallDisk mounts a tmpfs of 3 MiB in a namespace of its own, and returns the way to it.
func smallDisk(t *testing.T) string {
	holder := harness.Spawn(t, exec.Command("unshare", "--map-root-user", "--mount", "sh", "-ec",
		`mount -t tmpfs -o size=3m tmpfs "$0"; cd "$0"; echo mounted >&2; exec sleep 600`, t.TempDir()))
	holder.AwaitLog("mounted")
	return fmt.Sprintf("/proc/%d/cwd", holder.PID())
}

func TestAFullDiskRefusesSendersAndDrainsWithNoFreeSpace(t *testing.T) {
	disk := smallDisk(t)
	s := newDiskScene(t, filepath.Join(disk, "data"))
	s.sink.Close()
	s.Start()
	s.postUntil(http.StatusTooManyRequests)
	s.AwaitLog("no space left on device")
	s.AwaitMetric(1, "pipeline_input_rejections_total", `reason="WAL_FULL"`)

	s.Kill()
	if err := os.WriteFile(filepath.Join(disk, "filler"), make([]byte, 3<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("taking the last free bytes gave %v", err)
	}
	s.Start()
	s.sink.Listen()
	s.oracle.ExactlyOnce(t)
	s.postUntil(http.StatusOK)
	s.Stop()
	s.Start()
	s.postUntil(http.StatusOK)
	if report := s.oracle.AtLeastOnce(t); report.Repeated > 0 {
		t.Error("a clean restart repeated events")
	}
	s.Stop()
}

func TestFailingSyncsRefuseSendersUntilTheDiskWorksAgain(t *testing.T) {
	s := newDiskScene(t, "data")
	s.Start()
	s.postUntil(http.StatusOK)

	fault := harness.Spawn(t, exec.Command("strace", "-f", "-o", os.DevNull, "-p", strconv.Itoa(s.PID()),
		"-e", "trace=fdatasync", "-e", "inject=fdatasync:error=EIO"))
	fault.AwaitLog("attached")
	s.postUntil(http.StatusServiceUnavailable)
	s.AwaitLog("a WAL sync failed")
	s.postUntil(http.StatusServiceUnavailable)
	s.AwaitMetric(1, "pipeline_input_rejections_total", `reason="WAL_FAILED"`)
	if early := s.oracle.Report().Unexpected; early > 0 {
		t.Errorf("%d events were delivered before they were synced", early)
	}

	fault.Terminate()
	s.AwaitLog("the WAL works again")
	s.postUntil(http.StatusOK)
	if report := s.oracle.AtLeastOnce(t); report.Repeated > 0 {
		t.Error("the entries that were written again came out twice")
	}
	s.Stop()
	if got := harness.Run(t, s.Dir, "", "wal", "inspect", "data"); got.Status != 0 || got.Stderr != "" {
		t.Errorf("wal inspect: %+v", got)
	}
}
