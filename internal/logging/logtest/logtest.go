// Package logtest keeps what a component logs, for a test to look at.
package logtest

import (
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"
)

// Log is a logger and its text, which is shown if the test fails.
type Log struct {
	*slog.Logger
	t testing.TB

	mu   sync.Mutex
	text strings.Builder
}

// New returns an empty log.
func New(t testing.TB) *Log {
	l := &Log{t: t}
	l.Logger = slog.New(slog.NewTextHandler(l, nil))
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the log:\n%.8000s", l.String())
		}
	})
	return l
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// Await returns once the log holds the words, and fails the test if that takes a minute.
func (l *Log) Await(words string) {
	l.t.Helper()
	for deadline := time.Now().Add(time.Minute); !strings.Contains(l.String(), words); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			l.t.Fatalf("nothing with %q was logged", words)
		}
	}
}
