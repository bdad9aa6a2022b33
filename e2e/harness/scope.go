package harness

import (
	"errors"
	"fmt"
	"os"
	"slices"
)

// Scope runs f outside a test, with a [T] whose cleanups run when f ends, and returns its failure.
// As in a test, only f's own goroutine may call Fatalf.
func Scope(f func(T)) error {
	s := new(scope)
	s.guard(func() { f(s) })
	for _, cleanup := range slices.Backward(s.cleanups) {
		s.guard(cleanup)
	}
	return s.err
}

type scope struct {
	cleanups []func()
	err      error
}

func (s *scope) guard(f func()) {
	defer func() {
		if r := recover(); r != nil && r != s {
			s.err = errors.Join(s.err, fmt.Errorf("panic: %v", r))
		}
	}()
	f()
}

func (s *scope) Helper()          {}
func (s *scope) Failed() bool     { return s.err != nil }
func (s *scope) Cleanup(f func()) { s.cleanups = append(s.cleanups, f) }

func (s *scope) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func (s *scope) Fatalf(format string, args ...any) {
	s.err = errors.Join(s.err, fmt.Errorf(format, args...))
	panic(s)
}

func (s *scope) TempDir() string {
	dir, err := os.MkdirTemp("", "pipeline-")
	if err != nil {
		s.Fatalf("%v", err)
	}
	s.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
