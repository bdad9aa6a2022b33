package logstash

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/internal/config/logstash"
	"github.com/pipeline/pipeline/internal/mmdb/mmdbtest"
)

// knownDifferences are the recordings that are not followed, each with what happens here instead.
// docs/logstash.md explains them.
var knownDifferences = map[string]string{
	"json/numbers":                  `[d] is the float -0, and in Logstash the float 0`,
	"json/two-objects":              `[b] is missing, and in Logstash 2`,
	"mutate/rename-onto-timestamp":  `[t] is "2020-01-02T03:04:05Z", and in Logstash missing`,
	"mutate/rename-under-text":      `[a] is 1, and in Logstash missing`,
	"ruby/decimal-from-json-filter": `[h] is "{\"x\":12.35}", and in Logstash "{\"x\":\"0.1235e2\"}"`,
	"ruby/float-from-convert-class": `[o]#3 is "Float", and in Logstash "BigDecimal"`,
	"split/empty-text":              `there are 1 events, and in Logstash 0`,
}

type recording struct {
	Name, Filter     string
	ECS              string `json:"ecs_compatibility"`
	Events, Expected []json.RawMessage
	Ignore           []string
	Write, Env       map[string]string
}

func readRecordings(t *testing.T, name string) (all []recording) {
	file, err := os.Open(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for decoder := json.NewDecoder(file); decoder.More(); {
		var r recording
		if err := decoder.Decode(&r); err != nil {
			t.Fatal(err)
		}
		all = append(all, r)
	}
	return all
}

func TestFiltersDoWhatLogstashDid(t *testing.T) {
	geoip := mmdbtest.Dir(t)
	t.Setenv("PIPELINE_GEOIP_DIR", geoip)
	recordings := readRecordings(t, "filters.jsonl")
	for _, r := range recordings {
		t.Run(r.Name, func(t *testing.T) {
			if got := r.difference(t, r.run(t, geoip)); got != knownDifferences[r.Name] {
				t.Errorf("%s\nthe difference is %q, want %q", r.Filter, got, knownDifferences[r.Name])
			}
		})
	}
	for name := range knownDifferences {
		if !slices.ContainsFunc(recordings, func(r recording) bool { return r.Name == name }) {
			t.Errorf("there is no recording %s", name)
		}
	}
}

func (r recording) run(t *testing.T, geoip string) []string {
	dir := ""
	if len(r.Write) > 0 {
		dir = t.TempDir()
	}
	for name, text := range r.Write {
		writeFile(t, filepath.Join(dir, name), text)
	}
	paths := strings.NewReplacer("@REPO@", dir, "@GEOIP@", geoip)
	for name, value := range r.Env {
		t.Setenv(name, paths.Replace(value))
	}
	var events strings.Builder
	for _, event := range r.Events {
		fmt.Fprintf(&events, "%s\n", event)
	}
	results, err := try(t, logstash.Source{Text: paths.Replace(r.Filter), ECS: r.ECS}, events.String())
	if err != nil {
		t.Fatal(err)
	}
	return results
}

// difference describes the first way in which results are not those recorded. Their order does not
// count, because Logstash's conditionals reorder events.
func (r recording) difference(t *testing.T, results []string) string {
	if len(results) != len(r.Expected) {
		return fmt.Sprintf("there are %d events, and in Logstash %d", len(results), len(r.Expected))
	}
	var left []map[string]string
	for _, result := range results {
		left = append(left, flatten(t, result, r.Ignore...))
	}
	for _, expected := range r.Expected {
		want := flatten(t, string(expected), r.Ignore...)
		i := slices.IndexFunc(left, func(got map[string]string) bool { return maps.Equal(got, want) })
		if i < 0 {
			return firstDifference(left[0], want)
		}
		left = slices.Delete(left, i, i+1)
	}
	return ""
}

func firstDifference(got, want map[string]string) string {
	names := slices.Concat(slices.Collect(maps.Keys(got)), slices.Collect(maps.Keys(want)))
	slices.Sort(names)
	name := names[slices.IndexFunc(names, func(name string) bool { return got[name] != want[name] })]
	show := func(fields map[string]string) string {
		if value, found := fields[name]; found {
			return value
		}
		return "missing"
	}
	return fmt.Sprintf("%s is %s, and in Logstash %s", name, show(got), show(want))
}

func TestWhatLogstashRefusesIsRefusedOrDoesTheObviousThing(t *testing.T) {
	obvious := map[string]struct{ event, want string }{
		"grammar/quoted-plugin-and-option-names": {`{"m":"x"}`, `"m":"X"`},
		"grammar/numbers-as-hash-keys":           {`{"c":200}`, `"t":"ok"`},
	}
	for _, r := range readRecordings(t, "refused.jsonl") {
		accepted := obvious[r.Name]
		results, err := try(t, logstash.Source{Text: r.Filter}, accepted.event)
		switch {
		case accepted.want == "" && (err == nil || !strings.HasPrefix(err.Error(), "config:2: ")):
			t.Errorf("%s: got %v, want a fault in line 2", r.Name, err)
		case accepted.want != "" && (err != nil || !strings.Contains(results[0], accepted.want)):
			t.Errorf("%s: got %v and %v, want %s", r.Name, results, err, accepted.want)
		}
	}
}
