package harness

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Process is a child that is killed, if it still runs, when the test ends.
type Process struct {
	t              T
	command        *exec.Cmd
	stdout, stderr output
	exited         chan struct{}
}

type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// Spawn starts a command. It collects stderr, and stdout unless the command has a place for that.
func Spawn(t T, command *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, command: command, exited: make(chan struct{})}
	if command.Stdout == nil {
		command.Stdout = &p.stdout
	}
	command.Stderr, command.WaitDelay = &p.stderr, 5*time.Second
	if err := command.Start(); err != nil {
		t.Fatalf("starting %s: %v", command.Path, err)
	}
	go func() {
		defer close(p.exited)
		_ = command.Wait() // its state has the outcome
	}()
	t.Cleanup(func() {
		p.Kill()
		log := p.Log()
		if strings.Contains(log, "WARNING: DATA RACE") {
			t.Fatalf("the race detector reported:\n%s", log)
		}
		if t.Failed() && log != "" {
			t.Logf("the end of the log of %s:\n%s", command.Path, log[max(0, len(log)-8<<10):])
		}
	})
	return p
}

// PID returns the process's id.
func (p *Process) PID() int { return p.command.Process.Pid }

// Stdout returns what the process has printed so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Log returns its stderr so far.
func (p *Process) Log() string { return p.stderr.String() }

// AwaitLog waits until its stderr holds the text.
func (p *Process) AwaitLog(text string) {
	p.t.Helper()
	Eventually(p.t, fmt.Sprintf("%q in the log", text), func() bool {
		exited := p.Exited()
		found := strings.Contains(p.Log(), text)
		if exited && !found {
			p.t.Fatalf("the process exited without logging %q", text)
		}
		return found
	})
}

// Signal sends a signal, unless the process has exited.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	if err := p.command.Process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		p.t.Fatalf("sending %v: %v", signal, err)
	}
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Wait returns the exit status, which is -1 after a fatal signal.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Fatalf("gave up waiting for %s to exit", p.command.Path)
	}
	return p.command.ProcessState.ExitCode()
}

// Kill is kill -9. It returns once the process is gone.
func (p *Process) Kill() {
	_ = p.command.Process.Kill() // it may have exited already
	<-p.exited
}

func (p *Process) proc(file string) string {
	p.t.Helper()
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.PID(), file))
	if err != nil {
		p.t.Fatalf("reading the kernel's figures: %v", err)
	}
	return string(text)
}

func (p *Process) statusBytes(field string) int64 {
	p.t.Helper()
	_, rest, _ := strings.Cut(p.proc("status"), field+":")
	var kib int64
	if _, err := fmt.Sscan(rest, &kib); err != nil {
		p.t.Fatalf("the process has no %s: it has exited", field)
	}
	return kib << 10
}

// PeakMemory returns the most bytes that the running process has had resident, by the kernel's count.
func (p *Process) PeakMemory() int64 { return p.statusBytes("VmHWM") }

// PeakUntilExit follows the peak of a process that is ending, and returns the last that it saw.
func (p *Process) PeakUntilExit() (peak int64) {
	for deadline := time.Now().Add(Patience); !p.Exited() && time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
		_, rest, _ := strings.Cut(string(status), "VmHWM:")
		var kib int64
		_, _ = fmt.Sscan(rest, &kib) // an exited process has none
		peak = max(peak, kib<<10)
	}
	return peak
}

// Memory returns the bytes that it has resident now.
func (p *Process) Memory() int64 { return p.statusBytes("VmRSS") }

// CPU returns the processor time that it has used, to 10 ms.
func (p *Process) CPU() time.Duration {
	p.t.Helper()
	stat := p.proc("stat")
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')'):])
	user, _ := strconv.Atoi(fields[12])
	system, _ := strconv.Atoi(fields[13])
	return time.Duration(user+system) * 10 * time.Millisecond
}

// Descriptors returns how many it has open.
func (p *Process) Descriptors() int {
	p.t.Helper()
	entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.PID()))
	if err != nil {
		p.t.Fatalf("counting descriptors: %v", err)
	}
	return len(entries)
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Run runs the binary to its end, in dir, with the given text on stdin.
func Run(t T, dir, stdin string, args ...string) Result {
	t.Helper()
	command := exec.Command(Binary(t), args...)
	command.Dir, command.Stdin = dir, strings.NewReader(stdin)
	p := Spawn(t, command)
	status := p.Wait()
	return Result{p.Stdout(), p.Log(), status}
}

// Terminate sends SIGTERM, and returns the exit status.
func (p *Process) Terminate() int {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}
