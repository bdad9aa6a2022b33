// Package harness runs the real binary for tests, the benchmark and the soak: daemons, free ports,
// a TCP destination that can stall, and an oracle for numbered events.
package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pipeline/pipeline/e2e/internal/gobuild"
	"github.com/pipeline/pipeline/e2e/internal/racemode"
)

// T is the part of testing.TB that the harness needs, so that programs can use it too.
type T interface {
	Helper()
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
	Failed() bool
	Cleanup(func())
	TempDir() string
}

// Patience is how long a condition is waited for. It is generous, since a test waits it out only
// when it fails.
const Patience = 2 * time.Minute

// Scale returns full if PIPELINE_TEST_FULL is set, as `make test-full` does, and else small.
func Scale[V any](small, full V) V {
	if os.Getenv("PIPELINE_TEST_FULL") != "" {
		return full
	}
	return small
}

// Eventually waits until done, and fails the test, naming what it waited for, if that never comes.
func Eventually(t T, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; !done(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(pause)
	}
}

var root = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output()
})

// Root returns the folder of the checkout.
func Root(t T) string {
	t.Helper()
	dir, err := root()
	if err != nil {
		t.Fatalf("finding the checkout: %v", err)
	}
	return strings.TrimSpace(string(dir))
}

var builds sync.Map // of func() (string, error), by package and flags

// Build compiles a main package of the module, such as "./bench/relayplugin", once for the process.
func Build(t T, pkg string, flags ...string) string {
	t.Helper()
	dir, variant := Root(t), strings.Join(flags, "")
	env := gobuild.Env()
	if slices.Contains(flags, "-race") {
		env = append(env, "CGO_ENABLED=1")
	}
	build, _ := builds.LoadOrStore(pkg+variant, sync.OnceValues(func() (string, error) {
		// The folder is kept between runs, so that an unchanged binary is not linked again.
		path := filepath.Join(dir, ".cache", "bin"+variant, filepath.Base(pkg))
		command := exec.Command("go", append(append([]string{"build", "-o", path}, flags...), pkg)...)
		command.Dir = dir
		command.Env = env
		if out, err := command.CombinedOutput(); err != nil {
			return "", fmt.Errorf("building %s: %w\n%s", pkg, err, out)
		}
		return path, nil
	}))
	path, err := build.(func() (string, error))()
	if err != nil {
		t.Fatalf("%v", err)
	}
	return path
}

// Binary returns the daemon as users get it, or the [RaceBinary] if PIPELINE_TEST_RACE is set.
func Binary(t T) string {
	t.Helper()
	if racemode.Enabled() {
		return RaceBinary(t)
	}
	return Build(t, "./cmd/pipeline")
}

// RaceBinary returns the daemon with the race detector, and with freed memory poisoned.
func RaceBinary(t T) string {
	t.Helper()
	return Build(t, "./cmd/pipeline", "-race", "-tags=poison")
}
