package e2e

import (
	"net/http"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/pipeline/pipeline/e2e/harness"
)

// A file size limit of zero is harsher than a full disk, as it fails overwrites too.
func TestADiskThatTakesNoWriteRefusesSendersAndStillDrains(t *testing.T) {
	t.Parallel()
	r := newWALRelay(t)
	limitFiles := func(size uint64) {
		var limit unix.Rlimit
		err := unix.Prlimit(r.PID(), unix.RLIMIT_FSIZE, nil, &limit)
		limit.Cur = min(size, limit.Max)
		if err == nil {
			err = unix.Prlimit(r.PID(), unix.RLIMIT_FSIZE, &limit, nil)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	r.sink.Close()
	r.Start()
	for n := range 8 {
		r.post(n)
	}
	limitFiles(0)
	// The first request finds the fault out, and waits in memory. The second is not taken.
	if first, second := r.offer(8), r.offer(9); first != http.StatusServiceUnavailable || second != http.StatusTooManyRequests {
		t.Fatalf("the requests got %d and %d", first, second)
	}
	r.AwaitLog("the WAL cannot be written")
	r.AwaitMetric(1, "pipeline_input_rejections_total", `reason="WAL_FULL"`)

	r.sink.Listen()
	r.delivers(8)
	harness.Eventually(t, "the space to be reclaimed", func() bool { return len(r.files("*.wal")) <= 1 })
	limitFiles(unix.RLIM_INFINITY)
	r.post(9)
	r.delivers(10)
	r.Stop()
}
