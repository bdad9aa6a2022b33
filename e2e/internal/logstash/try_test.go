package logstash

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pipeline/pipeline/app/builtin"
	"github.com/pipeline/pipeline/internal/cli/tryout"
	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/config/logstash"
)

func TestMain(m *testing.M) {
	time.Local = time.UTC
	m.Run()
}

func catalog() config.Catalog { return config.Catalog(builtin.All()) }

func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// try returns the lines that `pipeline try` prints.
func try(t *testing.T, source logstash.Source, events string) ([]string, error) {
	c, err := logstash.Load(source, logstash.Trying, catalog())
	if err != nil {
		return nil, err
	}
	// A date without a year takes it from the present, which for the recordings was this day.
	options := tryout.Options{Now: time.Date(2026, 12, 31, 0, 0, 0, 0, time.UTC), Log: slog.New(slog.DiscardHandler)}
	var out bytes.Buffer
	err = tryout.Run(t.Context(), c, c.Pipelines[0], strings.NewReader(events), &out, options)
	return strings.FieldsFunc(out.String(), func(r rune) bool { return r == '\n' }), err
}

// flatten returns an event's values by field reference, without those at or under the ignored ones. 1 and
// 1.0 differ, but 1.0 and 1.00 do not.
func flatten(t *testing.T, event string, ignored ...string) map[string]string {
	decoder := json.NewDecoder(strings.NewReader(event))
	decoder.UseNumber()
	var object any
	if err := decoder.Decode(&object); err != nil {
		t.Fatalf("%s: %v", event, err)
	}
	fields := map[string]string{}
	addFields(fields, "", object)
	delete(fields, "[@metadata]") // which is empty
	for _, prefix := range ignored {
		maps.DeleteFunc(fields, func(name, _ string) bool { return strings.HasPrefix(name, prefix) })
	}
	return fields
}

func addFields(fields map[string]string, name string, value any) {
	switch v := value.(type) {
	case map[string]any:
		if len(v) == 0 && name != "" {
			fields[name] = "{}"
		}
		for key, member := range v {
			addFields(fields, name+"["+key+"]", member)
		}
	case []any:
		fields[name] = fmt.Sprint("a list of ", len(v))
		for i, element := range v {
			addFields(fields, fmt.Sprint(name, "#", i), element)
		}
	case json.Number:
		fields[name] = v.String()
		if f, err := v.Float64(); err == nil && strings.ContainsAny(v.String(), ".eE") {
			fields[name] = fmt.Sprint("the float ", f)
		}
	default:
		fields[name] = fmt.Sprintf("%#v", v)
	}
}
