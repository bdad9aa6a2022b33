// Package sdktest runs an input, a filter or an output within a unit test, as the daemon would.
//
// Settings are given as the TOML of the component's `config` table, with relative paths taken from
// a temporary folder. Built-in components run here too. Events are given as text: a JSON object, or
// else a line for "message".
package sdktest

import (
	"io"
	"log/slog"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/BurntSushi/toml"

	"github.com/pipeline/pipeline/core/delivery"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/settings"
	"github.com/pipeline/pipeline/plugins/sdk"
	"github.com/pipeline/pipeline/plugins/sdk/internal/standalone"
)

// patience is how long a test waits for the component before it fails.
const patience = 30 * time.Second

// Check returns what `pipeline check` would find wrong with the settings, or nil.
func Check[C any](t testing.TB, spec sdk.Spec[C], config string) error {
	t.Helper()
	_, err := build(spec, config, t.TempDir())
	return err
}

func build[C any](spec sdk.Spec[C], config, dir string) (component C, err error) {
	var table map[string]any
	if _, err := toml.Decode(config, &table); err != nil {
		return component, err
	}
	value := reflect.New(spec.Settings())
	if err := settings.Decode(table, value.Interface(), settings.Options{Dir: dir, Defaults: spec.Defaults}); err != nil {
		return component, err
	}
	return spec.Build(value.Elem().Interface())
}

// Place is where a component under test keeps its files. Pass the same one to a second component to
// stand for a restart. A folder that is left empty becomes a temporary one.
type Place struct {
	// ConfigDir is where relative paths in the settings are taken from.
	ConfigDir string
	// DataDir is the component's Env.Dir.
	DataDir string
}

func newLog(t testing.TB) *slog.Logger { return slog.New(slog.NewTextHandler(t.Output(), nil)) }

// open builds and opens a component. queue is nil unless that is an output. closeIt also runs when
// the test ends, and fails it if the component has not given back what it charged to Env.Memory.
func open[C any](t testing.TB, spec sdk.Spec[C], config string, places []Place, queue delivery.Queue) (component C, place Place, closeIt func()) {
	t.Helper()
	if len(places) > 0 {
		place = places[0]
	}
	if place.ConfigDir == "" {
		place.ConfigDir = t.TempDir()
	}
	if place.DataDir == "" {
		place.DataDir = t.TempDir() + "/data" // which, as in the daemon, does not exist yet
	}
	component, err := build(spec, config, place.ConfigDir)
	if err != nil {
		t.Fatalf("the settings of %s: %v", spec.Name, err)
	}
	memory := standalone.NewAccount(spec.Name)
	if opener, ok := any(component).(sdk.Opener); ok {
		env := sdk.Env{Node: "test", Pipeline: "test", Name: spec.Name, Log: newLog(t), Dir: place.DataDir, Memory: memory, Queue: queue}
		if err := opener.Open(t.Context(), env); err != nil {
			t.Fatalf("opening %s: %v", spec.Name, err)
		}
	}
	closeIt = sync.OnceFunc(func() {
		if closer, ok := any(component).(io.Closer); ok {
			if err := closer.Close(); err != nil {
				t.Errorf("closing %s: %v", spec.Name, err)
			}
		}
		if err := memory.Close(); err != nil {
			t.Errorf("%s was closed without giving back its memory: %v", spec.Name, err)
		}
	})
	t.Cleanup(closeIt)
	return component, place, closeIt
}

// pack returns the events in the form that they have after a pipeline's input.
func pack(events []string) event.Span {
	raw, decoded := event.NewBatch(nil), event.NewBatch(nil)
	for _, text := range events {
		if strings.HasPrefix(strings.TrimSpace(text), "{") {
			raw.AppendJSON([]byte(text))
		} else {
			raw.AppendLine([]byte(text), 0)
		}
	}
	for e := range event.Events(raw.Span()) {
		decoded.Append(e)
	}
	return decoded.Span()
}

// JSON returns each event as compact JSON without "@timestamp", for comparing.
func JSON(events []*event.Event) []string {
	texts := make([]string, len(events))
	for i, e := range events {
		fields := event.New().Insert(e)
		fields.Remove(event.PathOf("@timestamp"))
		texts[i] = string(fields.AppendJSON(nil))
	}
	return texts
}
