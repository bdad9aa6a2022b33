package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
)

// patterns compares a long list of grok patterns with a short one. Each line is for one of the patterns,
// and all of them begin alike.
func (b *bench) patterns() {
	table("Grok patterns in one match: CPU seconds per million events", "10 patterns", "200 patterns", "Growth", "Goal")
	trial := func(n int) func() result {
		var list strings.Builder
		for i := range n {
			fmt.Fprintf(&list, `"%%{SYSLOGTIMESTAMP:at} %%{IPORHOST:from} app%d: %%{IP:client} %%{GREEDYDATA:said}",`, i)
		}
		return patternsJob(n).trial(ours("patterns", "", "@PATTERNS@", list.String()), b.duration)
	}
	r := b.compare(trial(10), trial(200))
	few, many := r[0].cost(), r[1].cost()
	row(fmt.Sprintf("%.2f", few), fmt.Sprintf("%.2f", many), fmt.Sprintf("%.1fx", many/few), b.judge("200 grok patterns", "4x", many <= 4*few))
}

func patternsJob(programs int) job {
	type fields struct{ At, From, Client, Said string }
	sent := map[fields]bool{}
	lines := newCorpus(func(r *rand.Rand) string {
		f := fields{
			At:     fmt.Sprintf("Oct %02d %02d:%02d:%02d", 1+r.IntN(28), r.IntN(24), r.IntN(60), r.IntN(60)),
			From:   fmt.Sprintf("web-%d.example.com", r.IntN(90)),
			Client: address(r),
			Said:   method(r) + " " + urlPath(r),
		}
		sent[f] = true
		return fmt.Sprintf("%s %s app%d: %s %s", f.At, f.From, r.IntN(programs), f.Client, f.Said)
	})
	return job{lines: lines, load: overTCP(4), check: func(line []byte) bool {
		var f fields
		return json.Unmarshal(line, &f) == nil && sent[f]
	}}
}
