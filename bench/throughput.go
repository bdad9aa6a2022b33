package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// workload is a row of the main table.
type workload struct {
	name             string
	config, peersJob string
	line             func(*rand.Rand) string
	load             load
	check            func(corpus) check
	// goal is the least ratio to the best peer. Varied lines have none: they show that the gain does
	// not depend on the data's shape.
	goal float64
}

func workloads() []workload {
	edited := decoded(func(object map[string]any) {
		object["env"] = "prod"
		delete(object, "ua")
	})
	tcp, posts := overTCP(4), overHTTP("application/json")
	return []workload{
		{"relay", "relay", "relay", accessLine, tcp, relayed, 4},
		{"json", "json", "json", jsonLine, tcp, edited, 10},
		{"grok", "grok", "grok", accessLine, tcp, parsed, 6},
		{"http", "http", "http", jsonLine, posts, decoded(func(map[string]any) {}), 4.5},
		{"durable", "durable", "durable", accessLine, tcp, relayed, 4},
		{"plugin", "plugin", "relay", accessLine, tcp, relayed, 1.5},
		{"json, varied lines", "json", "json", variedJSONLine, tcp, edited, 0},
		{"grok, varied lines", "grok", "grok", variedAccessLine, tcp, parsed, 0},
	}
}

func (w workload) job() job {
	lines := newCorpus(w.line)
	return job{lines: lines, load: w.load, check: w.check(lines)}
}

func relayJob() job { return workloads()[0].job() }

func (b *bench) throughput() {
	var groups []chartGroup
	titled := false
	for _, w := range append(workloads(), protocolWorkloads()...) {
		if !b.only.MatchString(w.name) {
			continue
		}
		if !titled {
			titled = true
			columns := []string{"Workload", "pipeline"}
			for _, p := range b.peers {
				columns = append(columns, p.name)
			}
			table("Thousands of events a second (CPU seconds per million)", append(columns, "Ratio", "Goal", "At 64 MiB", "Goal")...)
		}
		if group := b.measure(w); w.goal > 0 {
			groups = append(groups, group)
		}
	}
	if b.chart != "" && titled {
		b.draw(groups)
	}
}

func (b *bench) measure(w workload) chartGroup {
	job := w.job()
	contenders := []func() result{
		job.trial(ours(w.config, ""), b.duration),
		job.trial(ours(w.config, `memory.limit = "64MiB"`), b.duration),
	}
	for _, p := range b.peers {
		if subject := p.running(w.peersJob); subject != nil {
			contenders = append(contenders, job.trial(subject, b.duration))
		}
	}
	results := b.compare(contenders...)
	us, small, others := results[0], results[1], results[2:]
	b.rates[w.name] = us.rate()

	cells, group, best := []string{w.name, us.String()}, chartGroup{w.name, []bar{{"pipeline", us.rate()}}}, 0.0
	for _, p := range b.peers {
		if p.running(w.peersJob) == nil {
			cells = append(cells, "")
			continue
		}
		cells, group.bars = append(cells, others[0].String()), append(group.bars, bar{p.name, others[0].rate()})
		best, others = max(best, others[0].rate()), others[1:]
	}
	ratio, goal := "no peer", ""
	if best > 0 {
		ratio = fmt.Sprintf("%.1fx", us.rate()/best)
		if w.goal > 0 {
			goal = b.judge(w.name, strings.TrimSuffix(fmt.Sprintf("%.1f", w.goal), ".0")+"x", us.rate() >= w.goal*best)
		}
	}
	row(append(cells, ratio, goal, fmt.Sprintf("%.0f%%, peak %s", 100*small.rate()/us.rate(), mib(small.peak)),
		b.judge(w.name+" at 64 MiB", "80%", small.rate() >= 0.8*us.rate() && small.peak <= 64<<20))...)
	return group
}

func mib(bytes int64) string { return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20)) }
