//go:build soak

package soak

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// life is one process of the daemon. It collects the TCP events that an orderly end must not lose.
type life struct {
	mu     sync.Mutex
	ending bool
	read   []func()
}

func (l *life) vouch(expect []func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.ending {
		l.read = append(l.read, expect...)
	}
}

func (l *life) end() (read []func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ending = true
	return l.read
}

func (l *life) ended() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ending
}

// start starts the daemon with a low limit on descriptors.
func (s *soak) start() {
	s.descriptors = []int{400, 600, 1024}[s.random.IntN(3)]
	s.daemon.Prepare = func(command *exec.Cmd) {
		command.Path = "/bin/sh"
		command.Args = append([]string{"sh", "-c", `ulimit -n "$0" && exec "$@"`, strconv.Itoa(s.descriptors)}, command.Args...)
	}
	s.daemon.Start()
	s.life.Store(new(life))
}

func (s *soak) stop() {
	read := s.life.Load().end()
	s.stops.Add(1)
	s.daemon.Signal(syscall.SIGTERM)
	s.checkPeak(s.daemon.PeakUntilExit())
	s.daemon.Stop()
	for _, expect := range read {
		expect()
	}
}

func (s *soak) kill() {
	s.life.Load().end()
	s.checkMemory()
	s.daemon.Kill()
}

func (s *soak) pause(most time.Duration) { time.Sleep(time.Duration(s.random.Int64N(int64(most)))) }

// inflict causes one fault, or one upon another, and ends it.
func (s *soak) inflict() (description string) {
	var causes []string
	if s.random.IntN(3) > 0 {
		m := []mood{stalled, stalled, failing, resetting}[s.random.IntN(4)]
		struck := slices.DeleteFunc(slices.Clone(routes), func(string) bool { return s.random.IntN(3) == 0 })
		s.destination.set(m, struck...)
		s.flooding.Store(true)
		defer s.destination.set(healthy, struck...)
		defer s.flooding.Store(false)
		s.pause(12 * time.Second)
		causes = append(causes, fmt.Sprintf("%s %v", map[mood]string{stalled: "stall", failing: "503", resetting: "reset"}[m], struck))
	}
	faults := []struct {
		name  string
		cause func()
	}{
		{"reload", s.reload},
		{"reload", s.reload}, // twice as likely, since each draws new filters
		{"idle connections", func() { s.crowd(s.descriptors+100, 100) }},
		{"unfinished lines", func() { s.crowd(200, 500<<10) }},
		{"plugin kill", s.killPlugins},
		{"kill -9", func() { s.kill(); s.start() }},
		{"SIGTERM", func() { s.stop(); s.start() }},
		{"full disk", func() { s.withFullDisk(func() {}) }},
		{"kill -9 on a full disk", func() { s.withFullDisk(func() { s.kill(); s.start() }) }},
	}
	fault := faults[s.random.IntN(len(faults))]
	s.counts[fault.name]++
	fault.cause()
	return strings.Join(append(causes, fault.name), ", then ")
}

func (s *soak) reload() {
	s.round++
	if !s.daemon.Reload(s.drawConfig()) {
		s.t.Fatal("a reload failed")
	}
}

func (s *soak) killPlugins() {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", s.daemon.PID()))
	killed := 0
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			if pid, err := strconv.Atoi(child); err == nil && syscall.Kill(pid, syscall.SIGKILL) == nil {
				killed++
			}
		}
	}
	if killed == 0 {
		s.t.Fatal("the daemon has no plugin running")
	}
}

func (s *soak) withFullDisk(meanwhile func()) {
	s.flooding.Store(true)
	defer s.flooding.Store(false)
	filler, err := os.Create(filepath.Join(s.disk, "filler"))
	if err != nil {
		s.t.Fatal(err)
	}
	defer os.Remove(filler.Name())
	defer filler.Close()
	block := make([]byte, 1<<20)
	// The daemon frees space as it drains, so the disk is topped up.
	for range 1 + s.random.IntN(50) {
		for err = nil; err == nil; {
			_, err = filler.Write(block)
		}
		time.Sleep(100 * time.Millisecond)
	}
	meanwhile()
}
