package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/e2e/harness"
)

// oursFromLogstash is the daemon with one of the Logstash configs in configs/.
func oursFromLogstash(config string, placeholders ...string) subject {
	return func(t harness.T, destination string) (*harness.Process, []string) {
		listen, path := harness.Address(t), filepath.Join(t.TempDir(), "logstash.conf")
		text := template(t, "configs/"+config+".conf", listen, destination, placeholders...)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatalf("%v", err)
		}
		return harness.Start(t, fmt.Sprintf("[[pipeline]]\nname = \"bench\"\nlogstash = %q", path)).Process, []string{listen}
	}
}

// logstash shows what it costs to leave a config in Logstash's language. Both give the same events.
func (b *bench) logstash() {
	table("Logstash configs: thousands of events a second (CPU seconds per million)", "Workload", "TOML", "Logstash config", "Ratio", "Goal")
	for _, w := range workloads() {
		if w.name != "json" && w.name != "grok" {
			continue
		}
		job := w.job()
		r := b.compare(job.trial(ours(w.config, ""), b.duration), job.trial(oursFromLogstash(w.config), b.duration))
		row(w.name, r[0].String(), r[1].String(), fmt.Sprintf("%.0f%%", 100*r[1].rate()/r[0].rate()),
			b.judge(w.name+" as a Logstash config", "80%", r[1].rate() >= 0.8*r[0].rate()))
	}
}

// conditions compares many conditions with one. Each event is from a host that one of them names, and
// half of the events meet it.
func (b *bench) conditions() {
	table("Conditions: CPU seconds per million events", "Language", "Conditions", "Cost", "Of one", "Goal")
	for _, language := range []string{"TOML", "Logstash"} {
		trial := func(n int) func() result { return conditionsJob(n).trial(withConditions(language, n), b.duration) }
		r := b.compare(trial(1), trial(100), trial(1000))
		row(language, "1", fmt.Sprintf("%.2f", r[0].cost()), "", "")
		for i, goal := range []struct{ count, most int }{{100, 3}, {1000, 6}} {
			cost := r[i+1].cost()
			row(language, strconv.Itoa(goal.count), fmt.Sprintf("%.2f", cost), fmt.Sprintf("%.1fx", cost/r[0].cost()),
				b.judge(fmt.Sprint(goal.count, " conditions in ", language), fmt.Sprint(goal.most, "x"), cost <= float64(goal.most)*r[0].cost()))
		}
	}
}

func conditionsJob(hosts int) job {
	lines := newCorpus(func(r *rand.Rand) string {
		return fmt.Sprintf(`{"host":"web-%d",%s`, r.IntN(hosts), jsonLine(r)[1:])
	})
	routed := decoded(func(object map[string]any) {
		if object["level"] == "info" {
			object["team"] = "of " + object["host"].(string)
		}
	})
	return job{lines: lines, load: overTCP(4), check: routed(lines)}
}

func withConditions(language string, n int) subject {
	format, start := `if [host] == "web-%d" and [level] == "info" { mutate { replace => { "team" => "of web-%[1]d" } } }`, oursFromLogstash
	if language == "TOML" {
		format = `{ type = "mutate", when = 'host == "web-%d" and level == "info"', set = { team = "of web-%[1]d" } },`
		start = func(config string, placeholders ...string) subject { return ours(config, "", placeholders...) }
	}
	var filters strings.Builder
	for i := range n {
		fmt.Fprintf(&filters, format+"\n", i)
	}
	return start("conditions", "@FILTERS@", filters.String())
}
