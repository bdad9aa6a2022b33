// Package settingstest builds components from TOML in tests.
package settingstest

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"

	"github.com/pipeline/pipeline/internal/settings"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Build makes a component from the TOML of its own keys, or fails the test.
func Build[C any](t testing.TB, spec sdk.Spec[C], text string) C {
	t.Helper()
	component, err := TryBuild(t, spec, text)
	if err != nil {
		t.Fatalf("building %s: %v", spec.Name, err)
	}
	return component
}

// TryBuild is Build for settings that may be wrong.
func TryBuild[C any](t testing.TB, spec sdk.Spec[C], text string) (component C, err error) {
	t.Helper()
	var table map[string]any
	meta, err := toml.Decode(text, &table)
	if err != nil {
		t.Fatalf("the test's TOML: %v", err)
	}
	position := func(key string) int {
		return slices.IndexFunc(meta.Keys(), func(k toml.Key) bool { return joined(k) == key })
	}
	value := reflect.New(spec.Settings())
	options := settings.Options{Dir: t.TempDir(), Defaults: spec.Defaults, Position: position}
	if err := settings.Decode(table, value.Interface(), options); err != nil {
		return component, err
	}
	return spec.Build(value.Elem().Interface())
}

// CheckRefusal fails the test unless building from text gives an error that has want in it.
func CheckRefusal[C any](t testing.TB, spec sdk.Spec[C], text, want string) {
	t.Helper()
	if _, err := TryBuild(t, spec, text); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s\ngot error %v, want %q in it", text, err, want)
	}
}

func joined(parts []string) (key string) {
	for _, part := range parts {
		key = settings.Join(key, part)
	}
	return key
}
