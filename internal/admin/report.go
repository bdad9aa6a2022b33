package admin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/pipeline/pipeline/plugins/sdk"
)

// Report returns a status as text for a terminal, with rates since an earlier one, which may be nil.
// Problems come first, and so do the pipelines that have them.
func Report(now, before *Status) string {
	var b strings.Builder
	state := "ready"
	if !now.Ready {
		state = "starting or stopping"
	}
	fmt.Fprintf(&b, "%s: %s, up %s, %s, version %s\n", Printable(now.Node), state, span(now.Time.Sub(now.Started)),
		Count(int64(len(now.Pipelines)), "pipeline"), Printable(now.Version))
	fmt.Fprintf(&b, "memory: limit %v", sdk.Size(now.Memory.Limit))
	if now.Memory.Resident > 0 {
		fmt.Fprintf(&b, ", resident %v", sdk.Size(now.Memory.Resident))
	}
	for _, budget := range now.Budgets {
		fmt.Fprintf(&b, ", %s %v of %v", Printable(budget.Name), sdk.Size(budget.Used), sdk.Size(budget.Size))
	}
	b.WriteString("\n\n")

	pipelines := slices.Clone(now.Pipelines)
	slices.SortStableFunc(pipelines, func(a, b Pipeline) int { return a.State.rank() - b.State.rank() })
	start := b.Len()
	reportProblems(&b, "config", now.Problems)
	for _, p := range pipelines {
		reportProblems(&b, p.Name, p.Problems)
	}
	if b.Len() > start {
		b.WriteString("\n")
	}
	reportTable(&b, pipelines, newRates(now, before))
	return b.String()
}

func reportProblems(b *strings.Builder, subject string, problems []Problem) {
	for _, p := range problems {
		line := fmt.Sprintf("%s %s: %s", strings.ToUpper(string(p.Severity)), subject, p.Sentence)
		if p.Reason != "" {
			line += " [" + string(p.Reason) + "]"
		}
		b.WriteString(Printable(line) + "\n")
	}
}

func reportTable(b *strings.Builder, pipelines []Pipeline, rates rates) {
	var padded strings.Builder
	table := tabwriter.NewWriter(&padded, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		for i, cell := range cells {
			cells[i] = Printable(cell)
		}
		cells = append(cells, make([]string, 10-len(cells))...) // a short row would end the columns
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	size := func(bytes int64) string { return sdk.Size(bytes).String() }
	row("PIPELINE", "PART", "STATE", "EVENTS/S", "MEMORY", "FLOOR", "MAX", "LAG", "OLDEST", "LATEST REASON")
	for _, p := range pipelines {
		row(p.Name, "", string(p.State), "", size(p.Memory.Used), size(p.Memory.Floor), size(p.Memory.Max))
		for _, in := range p.Inputs {
			row("", "input "+in.Name, inputState(p, in), rates.of(p.Name, "input", in.Name, in.Events))
		}
		if p.WAL != nil {
			row("", "wal", size(p.WAL.Size)+" of "+size(p.WAL.MaxSize))
		}
		for _, o := range p.Outputs {
			oldest, latest := "-", ""
			if o.Lag > 0 {
				oldest = span(time.Duration(o.OldestSeconds * float64(time.Second)))
			}
			if o.LatestReason != "" {
				latest = fmt.Sprintf("%s, %s ago", o.LatestReason, span(age(rates.now, o.LatestAt)))
			}
			row("", "output "+o.Name, outputState(p, o), rates.of(p.Name, "output", o.Name, o.Events),
				size(o.Memory.Used), size(o.Memory.Floor), size(o.Memory.Max), grouped(o.Lag), oldest, latest)
		}
	}
	_ = table.Flush() // a strings.Builder does not fail
	for line := range strings.Lines(padded.String()) {
		b.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
}

func inputState(p Pipeline, in Input) string {
	state := "open"
	switch {
	case in.Ended:
		return "ended"
	case p.Paused:
		state = "paused"
	}
	if in.Connections != nil {
		state += ", " + Count(*in.Connections, "connection")
	}
	if in.Files != nil {
		state += ", " + in.Files.String()
	}
	return state
}

func outputState(p Pipeline, o Output) string {
	state := OK
	if i := slices.IndexFunc(p.Problems, func(problem Problem) bool { return problem.Output == o.Name }); i >= 0 {
		state = p.Problems[i].Severity
	}
	return string(state)
}

// rates holds the counters of an earlier status.
type rates struct {
	now     time.Time
	seconds float64
	events  map[[3]string]int64
}

func newRates(now, before *Status) rates {
	r := rates{now: now.Time, events: map[[3]string]int64{}}
	before = cmp.Or(before, new(Status))
	if !before.Started.Equal(now.Started) {
		return r
	}
	r.seconds = now.Time.Sub(before.Time).Seconds()
	for _, p := range before.Pipelines {
		for _, in := range p.Inputs {
			r.events[[3]string{p.Name, "input", in.Name}] = in.Events
		}
		for _, o := range p.Outputs {
			r.events[[3]string{p.Name, "output", o.Name}] = o.Events
		}
	}
	return r
}

func (r rates) of(pipeline, kind, name string, events int64) string {
	earlier, known := r.events[[3]string{pipeline, kind, name}]
	if !known || events < earlier || r.seconds <= 0 {
		return "-"
	}
	return grouped(int64(float64(events-earlier)/r.seconds + 0.5))
}
