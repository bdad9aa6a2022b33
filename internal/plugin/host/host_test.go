package host_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/BurntSushi/toml"
	"go.uber.org/goleak"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/delivery"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/plugin/host/faulty"
	"github.com/pipeline/pipeline/internal/settings"
	"github.com/pipeline/pipeline/plugins/sdk"
)

func TestMain(m *testing.M) {
	faulty.MainIfPlugin()
	goleak.VerifyTestMain(m)
}

// command returns the settings that run this binary as the faulty plugin.
func command(t *testing.T, args string) string {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("start_timeout = '1m'\ncommand = [%q, '%s']\n", self, strings.Join(strings.Fields(args), "', '"))
}

func build[C any](t *testing.T, spec sdk.Spec[C], dir, text string) (component C, err error) {
	t.Helper()
	var table map[string]any
	if _, err := toml.Decode(text, &table); err != nil {
		t.Fatal(err)
	}
	value := reflect.New(spec.Settings())
	if err := settings.Decode(table, value.Interface(), settings.Options{Dir: dir}); err != nil {
		return component, err
	}
	return spec.Build(value.Elem().Interface())
}

// harness stands in for the engine.
type harness struct {
	t       *testing.T
	dir     string
	account *accounting.Account
	close   func()
	measure func() []sdk.Metric

	mu      sync.Mutex
	log     bytes.Buffer
	answers []answered
}

type answered struct {
	id delivery.ID
	delivery.Answer
}

func newHost(t *testing.T) *harness {
	account := accounting.NewPool(nil).NewBudget(16<<20, accounting.Watermarks{High: 0.8, Low: 0.6}).Open("test")
	return &harness{t: t, dir: t.TempDir(), account: account}
}

func (h *harness) env() sdk.Env {
	return sdk.Env{Pipeline: "web", Name: "custom", Log: slog.New(slog.NewTextHandler(h, nil)), Dir: h.dir, Memory: h.account, Queue: h}
}

func open[C any](t *testing.T, spec sdk.Spec[C], text string) (C, *harness) {
	t.Helper()
	h := newHost(t)
	component, err := build(t, spec, h.dir, text)
	if err == nil {
		err = any(component).(sdk.Opener).Open(t.Context(), h.env())
	}
	if err != nil {
		t.Fatal(err)
	}
	h.measure = any(component).(sdk.Measurer).Measure
	h.close = sync.OnceFunc(func() {
		if err := errors.Join(any(component).(io.Closer).Close(), h.account.Close()); err != nil {
			t.Error(err)
		}
		if strings.Contains(h.logged(), "DATA RACE") {
			t.Error("the plugin's race detector reported")
		}
		if t.Failed() {
			t.Logf("%.5000s", h.logged())
		}
	})
	t.Cleanup(h.close)
	return component, h
}

func (h *harness) Write(line []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.log.Write(line)
}

func (h *harness) logged() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.log.String()
}

func (h *harness) Answer(id delivery.ID, answer delivery.Answer) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.answers = append(h.answers, answered{id, answer})
	return nil
}

func (*harness) Stopped() error { return nil }

func (*harness) Frontier() (event.Stamp, bool) { return event.Stamp{}, false }

func (h *harness) await(what string, done func() bool) {
	h.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			h.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (h *harness) awaitLog(text string) {
	h.t.Helper()
	h.await(strconv.Quote(text)+" in the log", func() bool { return strings.Contains(h.logged(), text) })
}

func (h *harness) file(name string) string {
	text, _ := os.ReadFile(filepath.Join(h.dir, name))
	return string(text)
}

func (h *harness) metric(name string) (value float64) {
	for _, m := range h.measure() {
		if m.Name == name {
			value += m.Value
		}
	}
	return value
}

// awaitGone waits for the end of the process whose ID is in a file. An orphan may stay a zombie.
func (h *harness) awaitGone(file string) {
	h.t.Helper()
	pid, err := strconv.Atoi(h.file(file))
	if err != nil {
		h.t.Fatal(err)
	}
	h.await("the end of the process in "+file, func() bool {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		return syscall.Kill(pid, 0) != nil || bytes.Contains(stat, []byte(") Z "))
	})
}

func lines(messages ...string) event.Span {
	batch := event.NewBatch(nil)
	batch.SetContext(time.Unix(1e9, 0), []byte(`{"peer":"here"}`))
	for _, message := range messages {
		batch.AppendLine([]byte(message), 0)
	}
	return batch.Span()
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}
