//go:build integration

package integration

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/pipeline/pipeline/e2e/harness"
)

var rotationSeed = flag.Uint64("rotation-seed", 1, "decides what the logrotate test writes and inflicts")

const rotatedLogs = 100

// rotationRig is a writer of many logs, logrotate, and a daemon that follows them.
type rotationRig struct {
	t       *testing.T
	random  *rand.Rand
	oracle  *harness.Oracle
	daemon  *harness.Daemon
	copies  bool // copytruncate, and not rename
	logs    string
	control string // logrotate's folder
	config  func(round int) string
	round   int

	stalled atomic.Bool
	counts  map[string]int

	mu    sync.Mutex // held by the writer for each write
	files [rotatedLogs]*os.File
}

func TestNoLineIsLostToLogrotate(t *testing.T) {
	for i, c := range []struct {
		mode, queue, pattern string
	}{
		{"create", "memory", "*.log"}, {"copytruncate", "wal", "*"}, {"create", "wal", "*"}, {"copytruncate", "memory", "*.log"},
	}[:harness.Scale(2, 4)] {
		t.Run(fmt.Sprint(c.mode, ", ", c.queue, ", ", c.pattern), func(t *testing.T) {
			t.Parallel()
			r := newRotationRig(t, uint64(i), c.mode, c.queue, c.pattern)
			r.daemon.Start()
			r.write(0, 1, 100) // the first fault may wait for what has been written
			stopWriting := r.keepWriting(uint64(i))
			defer stopWriting()

			r.inflict(harness.Scale(6, 12), r.orderlyFaults())
			if report := r.catchUp(); report.Repeated > 0 {
				t.Fatalf("with no crash: %v", report)
			}
			r.inflict(harness.Scale(3, 12), append(r.orderlyFaults(), r.crashes()...))
			stopWriting()
			r.oracle.AtLeastOnce(t)
			if lost := r.daemon.Metric("pipeline_input_file_lost_bytes_total"); lost > 0 {
				t.Errorf("%v bytes are said to be lost", lost)
			}
			r.daemon.CheckMemory(64)
			r.daemon.Stop()
			t.Logf("seed %d: %v", *rotationSeed, r.counts)
		})
	}
}

func newRotationRig(t *testing.T, stream uint64, mode, queue, pattern string) *rotationRig {
	r := &rotationRig{t: t, random: rand.New(rand.NewPCG(*rotationSeed, stream)), oracle: harness.NewOracle(),
		copies: mode == "copytruncate", logs: t.TempDir(), control: t.TempDir(), counts: map[string]int{}}
	var observing sync.Mutex
	destination := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		for r.stalled.Load() && request.Context().Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		if err == nil {
			observing.Lock()
			defer observing.Unlock()
			r.oracle.ObserveLines(body)
		}
	}))
	t.Cleanup(destination.Close)
	// A reload changes a key of the input, so that a new instance takes over.
	r.config = func(round int) string {
		return fmt.Sprintf(`memory.limit = "64MiB"
[[pipeline]]
name = "logs"
queue = %q
input = { type = "file", paths = [%q], max_open_files = %d }
output = { type = "http", url = %q, max_in_flight = 1 }`, queue, filepath.Join(r.logs, pattern), 4096+round, destination.URL)
	}
	r.daemon = harness.New(t, r.config(0))
	// A fifth of the logs are compressed, a fifth have the date in their rotated names, and the rest have numbers.
	rules := fmt.Sprintf("%[2]s\nrotate %[3]d\n%[1]s/?[01].log {\ncompress\ndelaycompress\n}\n"+
		"%[1]s/?[23].log {\ndateext\ndateformat -@ROUND@\n}\n%[1]s/?[4-9].log {\n}\n", r.logs, mode, harness.Scale(40, 100)) // which keeps them all
	r.must(os.WriteFile(filepath.Join(r.control, "rules"), []byte(rules), 0o600))
	r.reopen()
	t.Cleanup(func() {
		for _, file := range r.files {
			_ = file.Close()
		}
	})
	return r
}

func (r *rotationRig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rotationRig) path(log int) string {
	return filepath.Join(r.logs, fmt.Sprintf("%02d.log", log))
}

// reopen is what a program does when it is told of a rotation.
func (r *rotationRig) reopen() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for log := range rotatedLogs {
		r.reopenLocked(log)
	}
}

// reopenWhileWriting is reopen for a busy program. Its last write to the old file and its first to the new one
// mostly get the same time.
func (r *rotationRig) reopenWhileWriting() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for log := range rotatedLogs {
		busy := r.random.IntN(2) == 0
		if busy {
			r.writeLocked(log, 1, 100)
		}
		r.reopenLocked(log)
		if busy {
			r.writeLocked(log, 1, 100)
		}
	}
}

func (r *rotationRig) reopenLocked(log int) {
	_ = r.files[log].Close() // at first there is none
	file, err := os.OpenFile(r.path(log), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	r.must(err)
	r.files[log] = file
}

func (r *rotationRig) write(log, count, size int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.writeLocked(log, count, size)
}

func (r *rotationRig) writeLocked(log, count, size int) {
	lines, expect := r.oracle.Lines(log, count, size)
	if _, err := r.files[log].Write(lines); err != nil {
		r.t.Error(err)
	}
	expect()
}

func (r *rotationRig) keepWriting(stream uint64) (stop func()) {
	var stopped atomic.Bool
	var writer sync.WaitGroup
	writer.Go(func() {
		for random := rand.New(rand.NewPCG(*rotationSeed, 100+stream)); !stopped.Load(); time.Sleep(2 * time.Millisecond) {
			r.write(random.IntN(rotatedLogs), 1+random.IntN(5), 40+random.IntN(200))
		}
	})
	return func() {
		stopped.Store(true)
		writer.Wait()
	}
}

// rotate runs logrotate. A writer goes on meanwhile, unless that would be into the gap of copytruncate.
func (r *rotationRig) rotate() {
	for log := range rotatedLogs {
		if count := r.random.IntN(4); count > 0 {
			r.write(log, count, 100)
		}
	}
	r.counts["rotations"]++
	rules, err := os.ReadFile(filepath.Join(r.control, "rules"))
	r.must(err)
	current := filepath.Join(r.control, "current")
	r.must(os.WriteFile(current, bytes.ReplaceAll(rules, []byte("@ROUND@"), fmt.Appendf(nil, "%%Y%%m%%d%04d", r.counts["rotations"])), 0o600))
	if r.copies {
		r.mu.Lock()
		defer r.mu.Unlock()
	} else {
		defer r.reopenWhileWriting()
	}
	if said, err := exec.Command("logrotate", "--force", "--state", filepath.Join(r.control, "state"), current).CombinedOutput(); err != nil {
		r.t.Fatalf("logrotate: %v\n%s", err, said)
	}
}

func (r *rotationRig) rotateSome() {
	for range 1 + r.random.IntN(3) {
		r.rotate()
	}
}

// catchUp waits for all that has been written so far. The writer is held, or that might never be.
func (r *rotationRig) catchUp() harness.Report {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.oracle.AtLeastOnce(r.t)
}

// whileStalled has the destination stall, with more written than memory queues hold.
func (r *rotationRig) whileStalled(meanwhile func()) {
	r.stalled.Store(true)
	defer r.stalled.Store(false)
	for log := range rotatedLogs {
		r.write(log, 25, 10_000)
	}
	meanwhile()
}

func (r *rotationRig) reload() {
	r.round++
	if !r.daemon.Reload(r.config(r.round)) {
		r.t.Fatal("the reload failed")
	}
}

// deleteSome deletes logs that have unread lines. The daemon has them open, as it must to save them.
func (r *rotationRig) deleteSome() {
	r.catchUp()
	harness.Eventually(r.t, "every log to be open", func() bool {
		descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", r.daemon.PID()))
		open := map[string]bool{}
		for _, descriptor := range descriptors {
			path, _ := os.Readlink(descriptor)
			open[path] = true
		}
		for log := range rotatedLogs {
			if !open[r.path(log)] {
				return false
			}
		}
		return true
	})
	r.whileStalled(func() {
		for _, log := range r.random.Perm(rotatedLogs)[:20] {
			r.must(os.Remove(r.path(log)))
		}
		r.reopen()
	})
	r.reload()
	r.catchUp()
}

type rotationFault struct {
	name  string
	cause func()
}

func (r *rotationRig) orderlyFaults() []rotationFault {
	return []rotationFault{
		{"rotation", r.rotateSome},
		{"stall", func() { r.whileStalled(r.rotateSome) }},
		{"reload", func() { r.rotate(); r.reload(); r.rotate() }},
		{"deletion", r.deleteSome},
		{"frozen", func() { r.daemon.Signal(syscall.SIGSTOP); r.rotateSome(); r.daemon.Signal(syscall.SIGCONT) }},
		{"SIGTERM", func() {
			r.catchUp()
			r.daemon.Stop()
			r.rotateSome()
			r.daemon.Launch()
			r.rotate()
			r.daemon.AwaitLog("msg=ready")
		}},
	}
}

func (r *rotationRig) crashes() []rotationFault {
	crash := func() { r.rotate(); r.daemon.Kill(); r.rotateSome(); r.daemon.Start() }
	return []rotationFault{{"kill -9", crash}, {"kill -9 in a stall", func() { r.whileStalled(crash) }}}
}

// inflict causes each fault once, the last ones first, and then draws more.
func (r *rotationRig) inflict(steps int, faults []rotationFault) {
	slices.Reverse(faults)
	for len(faults) < steps {
		faults = append(faults, faults[r.random.IntN(len(faults))])
	}
	faults = faults[:steps]
	r.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	for _, fault := range faults {
		r.t.Logf("%s", fault.name)
		r.counts[fault.name]++
		fault.cause()
	}
}
