// Command bench measures the daemon beside its peers, and holds it to its goals. A goal is a ratio
// within one run, so it means the same on any machine. docs/performance.md has the method.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"
)

// bench is one run's settings and verdicts.
type bench struct {
	runs     int
	duration time.Duration
	only     *regexp.Regexp
	chart    string
	peers    []peer

	rates       map[string]float64 // ours, by workload, once measured
	met, missed []string
}

func main() {
	b := &bench{rates: map[string]float64{}}
	flag.IntVar(&b.runs, "runs", 3, "how many runs each figure is the median of")
	flag.DurationVar(&b.duration, "duration", 3*time.Second, "how long each run sends")
	flag.StringVar(&b.chart, "chart", "", "the SVG `file` to draw the workloads' rates in")
	withPeers := flag.Bool("peers", true, "measure the peers that are on PATH")
	only := flag.String("only", "", "a `pattern` for the workloads and sections to run")
	flag.Parse()
	var err error
	if b.only, err = regexp.Compile(*only); err != nil {
		fmt.Fprintln(os.Stderr, "-only:", err)
		os.Exit(2)
	}
	if *withPeers {
		b.peers = findPeers()
	}

	fmt.Printf("%s, %d cores, %s; medians of %d runs of %v\n", processor(), runtime.NumCPU(), runtime.Version(), b.runs, b.duration)
	for _, p := range b.peers {
		fmt.Println("Peer:", p.version)
	}
	b.throughput()
	for _, section := range []struct {
		name string
		run  func()
	}{
		{"connections", b.connections}, {"isolation", b.isolation}, {"latency", b.latency}, {"order", b.order},
		{"idle", b.idle}, {"scaling", b.scaling}, {"kafka", b.kafka}, {"tail", b.tail}, {"files", b.idleFiles}, {"stress", b.stress},
		{"logstash", b.logstash}, {"ruby", b.ruby}, {"conditions", b.conditions},
		{"patterns", b.patterns}, {"trickle", b.trickle}, {"whole", b.wholeJob},
	} {
		if b.only.MatchString(section.name) {
			section.run()
		}
	}
	fmt.Printf("\n%d goals met, %d missed\n", len(b.met), len(b.missed))
	for _, goal := range b.missed {
		fmt.Println("Missed:", goal)
	}
	if len(b.missed) > 0 {
		os.Exit(1)
	}
}

// judge records a verdict, and returns the goal as a table shows it.
func (b *bench) judge(subject, goal string, met bool) string {
	if met {
		b.met = append(b.met, subject+": "+goal)
		return goal
	}
	b.missed = append(b.missed, subject+": "+goal)
	return goal + " (missed)"
}

// table starts a Markdown table.
func table(title string, columns ...string) {
	fmt.Printf("\n## %s\n\n", title)
	row(columns...)
	row(slices.Repeat([]string{"---"}, len(columns))...)
}

func row(cells ...string) { fmt.Printf("| %s |\n", strings.Join(cells, " | ")) }

func medianBy[V any](values []V, key func(V) float64) V {
	slices.SortFunc(values, func(a, b V) int { return cmp.Compare(key(a), key(b)) })
	return values[len(values)/2]
}

// compare measures each contender in turn, round after round, so that a slow spell of the machine
// falls on all of them. It returns their medians.
func (b *bench) compare(contenders ...func() result) []result {
	return b.compareBy(result.rate, contenders...)
}

func (b *bench) compareBy(key func(result) float64, contenders ...func() result) []result {
	all := make([][]result, len(contenders))
	for range b.runs {
		for i, run := range contenders {
			all[i] = append(all[i], run())
		}
	}
	medians := make([]result, len(all))
	for i := range all {
		medians[i] = medianBy(all[i], key)
	}
	return medians
}

func processor() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	if name := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); name != nil {
		return string(name[1])
	}
	return runtime.GOARCH
}
