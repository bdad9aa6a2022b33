package admin

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Report returns a status as text for a terminal, with rates since an earlier one, which may be nil.
// Problems come first, and so do the pipelines that have them.
func Report(now, before *Status) string {
	var b strings.Builder
	reportDaemon(&b, now)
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
	t := table{now: now.Time, rates: newRates(now, before)}
	for i := range pipelines {
		t.addPipeline(&pipelines[i])
	}
	t.write(&b)
	return b.String()
}

func reportDaemon(b *strings.Builder, s *Status) {
	state := "ready"
	if !s.Ready {
		state = "starting or stopping"
	}
	fmt.Fprintf(b, "%s: %s, up %s, ", Printable(s.Node), state, span(s.Time.Sub(s.Started)))
	if !s.Reloads.Last.IsZero() && !s.Reloads.LastFailed {
		fmt.Fprintf(b, "reloaded %s ago, ", span(age(s.Time, s.Reloads.Last)))
	}
	fmt.Fprintf(b, "%s, version %s\n", Count(int64(len(s.Pipelines)), "pipeline"), Printable(s.Version))
	fmt.Fprintf(b, "memory: limit %v", sdk.Size(s.Memory.Limit))
	if s.Memory.Resident > 0 {
		fmt.Fprintf(b, ", resident %v", sdk.Size(s.Memory.Resident))
	}
	for _, budget := range s.Budgets {
		fmt.Fprintf(b, ", %s %v of %v", Printable(budget.Name), sdk.Size(budget.Used), sdk.Size(budget.Size))
	}
	b.WriteString("\n\n")
}

func reportProblems(b *strings.Builder, subject string, problems []Problem) {
	for _, p := range problems {
		line := fmt.Sprintf("%s %s: %s", strings.ToUpper(string(p.Severity)), subject, p.Sentence)
		if p.Reason != "" {
			line += " [" + string(p.Reason) + "]"
		}
		b.WriteString(Printable(line) + "\n")
		if p.Link != "" {
			b.WriteString("  " + Printable(p.Link) + "\n")
		}
	}
}

// table has a row for each pipeline and each of its parts.
type table struct {
	now   time.Time
	rates rates
	rows  []row
}

type row struct {
	pipeline, part, state  string
	rate, total, lastEvent string
	memory                 *Account
	waiting, oldest        string
	notes                  []string
}

// note adds the text of a count to the row's notes, unless the count is 0.
func (r *row) note(n int64, text string) {
	if n > 0 {
		r.notes = append(r.notes, text)
	}
}

func (t *table) ago(at time.Time) string {
	if at.IsZero() {
		return "-"
	}
	return span(age(t.now, at)) + " ago"
}

func (t *table) addPipeline(p *Pipeline) {
	r := row{pipeline: p.Name, state: string(p.State), memory: &p.Memory}
	r.note(p.ConditionFailures, Count(p.ConditionFailures, "condition failure"))
	t.rows = append(t.rows, r)
	for i := range p.Inputs {
		t.addInput(p, &p.Inputs[i])
	}
	for i := range p.Filters {
		t.addFilter(p, &p.Filters[i])
	}
	if p.WAL != nil {
		t.rows = append(t.rows, row{part: "wal", state: fmt.Sprintf("%v of %v", sdk.Size(p.WAL.Size), sdk.Size(p.WAL.MaxSize))})
	}
	for i := range p.Outputs {
		t.addOutput(p, &p.Outputs[i])
	}
}

func (t *table) addInput(p *Pipeline, in *Input) {
	r := row{part: "input " + in.Name, state: inputState(p, in), total: grouped(in.Events), lastEvent: t.ago(in.LastEvent),
		rate: t.rates.of(counter{p.Name, "input", in.Name}, in.Events, in.Rate)}
	r.note(in.CodecFailures, Count(in.CodecFailures, "codec failure"))
	for _, reason := range sortedKeys(in.Refusals) {
		r.note(in.Refusals[reason], fmt.Sprintf("%s %s (%s)", grouped(in.Refusals[reason]), refusalVerb(reason), reason))
	}
	for _, reason := range sortedKeys(in.Dropped) {
		what := "dropped (" + reason + ")"
		if reason == intake.Truncated {
			what = "truncated"
		}
		r.note(in.Dropped[reason], grouped(in.Dropped[reason])+" "+what)
	}
	t.rows = append(t.rows, r)
}

func (t *table) addFilter(p *Pipeline, f *Filter) {
	r := row{part: "filter " + f.Name, state: stateOf(p, "filter", f.Name), total: grouped(f.Events),
		rate: t.rates.of(counter{p.Name, "filter", f.Name}, f.Events, slowFilterRate(p, f))}
	if f.Note != "" {
		r.notes = append(r.notes, f.Note)
	}
	r.note(f.Failures, grouped(f.Failures)+" failed")
	r.note(f.Dropped, grouped(f.Dropped)+" dropped")
	if f.Events > 0 && f.Seconds > 0 {
		r.notes = append(r.notes, brief(time.Duration(f.Seconds/float64(f.Events)*float64(time.Second)))+" per event")
	}
	t.rows = append(t.rows, r)
}

// slowFilterRate estimates a filter's rate over the last minute, from its inputs' and its share of their events.
func slowFilterRate(p *Pipeline, f *Filter) float64 {
	var rate float64
	var events int64
	for i := range p.Inputs {
		rate += p.Inputs[i].Rate
		events += p.Inputs[i].Events
	}
	return rate * float64(f.Events) / float64(max(events, 1))
}

func (t *table) addOutput(p *Pipeline, o *Output) {
	r := row{part: "output " + o.Name, state: stateOf(p, "output", o.Name), total: grouped(o.Events), lastEvent: t.ago(o.LastEvent),
		rate: t.rates.of(counter{p.Name, "output", o.Name}, o.Events, o.Rate), memory: &o.Memory, waiting: grouped(o.Waiting), oldest: "-"}
	if o.Waiting > 0 {
		r.oldest = span(time.Duration(o.OldestSeconds * float64(time.Second)))
	}
	r.note(o.Dropped, grouped(o.Dropped)+" lost")
	r.note(o.DeadLetters, Count(o.DeadLetters, "dead letter"))
	if o.LatestReason != "" {
		r.notes = append(r.notes, string(o.LatestReason)+" "+t.ago(o.LatestAt))
	}
	t.rows = append(t.rows, r)
}

func (t *table) write(b *strings.Builder) {
	var padded strings.Builder
	columns := tabwriter.NewWriter(&padded, 0, 0, 2, ' ', 0)
	line := func(cells ...string) {
		for i, cell := range cells {
			cells[i] = Printable(cell)
		}
		_, _ = fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	line("PIPELINE", "PART", "STATE", "EVENTS/S", "TOTAL", "LAST EVENT", "MEMORY", "FLOOR", "MAX", "WAITING", "OLDEST", "NOTES")
	for _, r := range t.rows {
		var used, floor, most string
		if m := r.memory; m != nil {
			used = sdk.Size(m.Used).String()
			floor = sdk.Size(m.Floor).String()
			most = sdk.Size(m.Max).String()
		}
		line(r.pipeline, r.part, r.state, r.rate, r.total, r.lastEvent, used, floor, most, r.waiting, r.oldest, strings.Join(r.notes, ", "))
	}
	_ = columns.Flush() // a strings.Builder does not fail
	for line := range strings.Lines(padded.String()) {
		b.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
}

func inputState(p *Pipeline, in *Input) string {
	state := "open"
	switch {
	case in.Ended:
		return "ended"
	case p.Paused:
		state = "paused"
	case stateOf(p, "input", in.Name) == string(Stuck):
		state = string(Stuck)
	}
	if in.Connections != nil {
		state += ", " + Count(*in.Connections, "connection")
	}
	if in.Files != nil {
		state += ", " + in.Files.String()
	}
	return state
}

func stateOf(p *Pipeline, kind, name string) string {
	if problem := problemOf(p.Problems, kind, name); problem != nil {
		return string(problem.Severity)
	}
	return string(OK)
}

// problemOf returns the first problem that names a filter or an output, or nil.
func problemOf(problems []Problem, kind, name string) *Problem {
	for i, p := range problems {
		if kind == "input" && p.Input == name || kind == "filter" && p.Filter == name || kind == "output" && p.Output == name {
			return &problems[i]
		}
	}
	return nil
}
