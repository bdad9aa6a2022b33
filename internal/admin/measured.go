package admin

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/plugins/sdk"
)

// measured is a sample of a component's own.
type measured struct {
	*sdk.Metric
	pipeline, kind, component string
}

var identifier = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]*$`)

// ofComponents writes what each sdk.Measurer reports. One bad sample fails a whole scrape, so it
// leaves out those with an invalid name, or the name of one of the daemon's metrics or labels.
func (m *scrape) ofComponents() {
	byName := map[string][]measured{}
	for i := range m.pipelines {
		p := &m.pipelines[i]
		add := func(kind, component string, metrics []sdk.Metric) {
			for j := range metrics {
				byName[metrics[j].Name] = append(byName[metrics[j].Name], measured{&metrics[j], p.Name, kind, component})
			}
		}
		for _, in := range p.Inputs {
			add("input", in.Name, in.Metrics)
		}
		for _, f := range p.Filters {
			add("filter", f.Label, f.Metrics)
		}
		for _, o := range p.Outputs {
			add("output", o.Name, o.Metrics)
		}
	}
	var labels []string
	for _, name := range sortedKeys(byName) {
		if m.families[name] || !identifier.MatchString(name) {
			continue
		}
		m.family(name, cmp.Or(byName[name][0].Help, "Reported by a component."))
		for _, s := range byName[name] {
			labels = append(labels[:0], "pipeline", s.pipeline, s.kind, s.component)
			keys := sortedKeys(s.Labels)
			for _, key := range keys {
				labels = append(labels, key, s.Labels[key])
			}
			if !slices.ContainsFunc(keys, func(key string) bool {
				return key == "pipeline" || key == s.kind || strings.HasPrefix(key, "__") || !identifier.MatchString(key)
			}) {
				m.sample(s.Value, labels...)
			}
		}
	}
}
