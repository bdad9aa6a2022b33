package admin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/engine"
)

const (
	// stuckAfter is how long something may take before it is called stuck and not merely busy.
	stuckAfter = 3 * time.Second
	// lossShownFor is how long the warning of a lost event stays, as the Prometheus alert does.
	lossShownFor = 10 * time.Minute
	// notableShare is the part of recent events from which failures of a filter or a codec are a warning.
	notableShare = 0.05
)

// Severity says how much a problem matters.
type Severity string

// The severities.
const (
	OK      Severity = "ok"
	Warning Severity = "warning" // events flow, but slowly or not all
	Stuck   Severity = "stuck"   // some do not flow
)

func (s Severity) rank() int { return slices.Index([]Severity{Stuck, Warning, OK}, s) }

// Problem is something that an operator should know. The terminal and the page show the same Sentence.
type Problem struct {
	Severity Severity          `json:"severity"`
	Reason   accounting.Reason `json:"reason,omitempty"`
	// Input, Filter and Output name the component at fault, if one is.
	Input  string `json:"input,omitempty"`
	Filter string `json:"filter,omitempty"`
	Output string `json:"output,omitempty"`
	// Sentence says what is wrong, and then what to do.
	Sentence string `json:"sentence"`
	// Link is where the status page shows the events that a filter has failed on.
	Link string `json:"link,omitempty"`
}

// sentence joins a cause and its advice. Advice in lower case is a component's own, and is a clause.
func sentence(cause, advice string) string {
	if first, _ := utf8.DecodeRuneInString(advice); unicode.IsUpper(first) {
		return capitalize(cause) + ". " + advice + "."
	}
	return capitalize(cause) + "; " + advice + "."
}

func capitalize(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

func diagnoseDaemon(d engine.Status, id identity) []Problem {
	if d.Reloads.Error == "" {
		return nil
	}
	return []Problem{{Severity: Warning, Sentence: sentence(
		fmt.Sprintf("the last reload failed (%s), so the previous config is still running", excerpt(d.Reloads.Error)),
		"Fix the config and run "+id.command("reload"))}}
}

// diagnosis follows backpressure from the inputs to its source, so that a pause and its cause are one problem.
type diagnosis struct {
	*pipelineStatus
	identity
	now      time.Time
	problems []Problem
	// explained is set once a problem accounts for the inputs having to wait.
	explained bool
}

// diagnose returns a pipeline's problems, the worst first.
func diagnose(p *pipelineStatus, id identity, now time.Time) []Problem {
	d := diagnosis{pipelineStatus: p, identity: id, now: now}
	d.checkWAL()
	d.checkConditions()
	for i := range p.Outputs {
		d.checkOutput(&p.Outputs[i])
	}
	for i := range p.Filters {
		d.checkFilter(&p.Filters[i])
	}
	d.checkFilterFailures()
	d.checkConditionFailures()
	for i := range p.Inputs {
		d.checkInput(&p.Inputs[i])
	}
	d.checkFiltering()
	d.checkMemory()
	for i := range p.Inputs {
		d.checkRefusals(&p.Inputs[i])
	}
	d.checkLosses()
	d.checkDeadLetters()
	slices.SortStableFunc(d.problems, func(a, b Problem) int { return a.Severity.rank() - b.Severity.rank() })
	return d.problems
}

func (d *diagnosis) add(p Problem, cause, advice string) {
	p.Sentence = sentence(cause, advice)
	d.problems = append(d.problems, p)
}

// within reports whether something has happened, and less than a period ago.
func (d *diagnosis) within(period time.Duration, at time.Time) bool {
	return !at.IsZero() && age(d.now, at) < period
}

// inputsWait begins the sentence of a problem that slows the senders.
func (d *diagnosis) inputsWait() string {
	d.explained = true
	state := "slowed"
	if d.Memory.Paused {
		state = "paused"
	}
	if len(d.Inputs) == 1 {
		return fmt.Sprintf("input %q is %s because ", d.Inputs[0].Name, state)
	}
	return "the inputs are " + state + " because "
}

func (d *diagnosis) walFull() bool {
	return d.Log.Refusal != nil && d.Log.Refusal.Reason == accounting.WALFull
}

// furthestBehind returns the output that a full WAL waits for, or nil.
func (d *diagnosis) furthestBehind() *outputStatus {
	var slowest *outputStatus
	for i := range d.Outputs {
		o := &d.Outputs[i]
		if d.walFull() && o.Queue.Lag > 0 && o.Settings.WhenFull != "drop" && (slowest == nil || o.Queue.Lag > slowest.Queue.Lag) {
			slowest = o
		}
	}
	return slowest
}

func (d *diagnosis) checkWAL() {
	switch refusal := d.Log.Refusal; {
	case refusal == nil:
	case refusal.Reason == accounting.WALFailed:
		d.add(Problem{Severity: Stuck, Reason: refusal.Reason}, d.inputsWait()+causeOf(refusal),
			"Fix the disk that holds data_dir. The pipeline resumes automatically")
	case d.walFull() && d.furthestBehind() == nil:
		d.add(Problem{Severity: Stuck, Reason: refusal.Reason}, d.inputsWait()+causeOf(refusal),
			"Free space on the disk that holds data_dir, or raise wal.max_size")
	}
}

// causeOf leaves out the advice that a refusal's detail may have after a semicolon.
func causeOf(refusal *accounting.Refusal) string {
	cause, _, _ := strings.Cut(refusal.Detail, "; ")
	return excerpt(cmp.Or(cause, refusal.Error()))
}

// checkCertificates warns of those that have expired, or soon will. name says whose they are.
func (d *diagnosis) checkCertificates(name string, c engine.ComponentStatus) {
	for _, certificate := range c.Certificates {
		if warning := certificate.Warning(d.now); warning != "" {
			d.addText(Problem{Severity: Warning}, name, warning)
		}
	}
}

// addText adds what a component says of itself, which has a cause and advice already.
func (d *diagnosis) addText(p Problem, name, text string) {
	p.Sentence = capitalize(name) + ": " + excerpt(text) + "."
	d.problems = append(d.problems, p)
}

const pluginAdvice = "The daemon's log says why. The plugin is restarted automatically"

func pluginIsDown(c engine.ComponentStatus) bool {
	up, isPlugin := measure(c, "plugin_up")
	return isPlugin && up == 0
}

func isNotable(failures, events int64) bool {
	return failures > 0 && float64(failures) >= notableShare*float64(events)
}

// shareOfRecent spells how many recent events have failed: "50% of recent events (10 of 20)".
func shareOfRecent(failures, events int64) string {
	events = max(events, failures)
	return fmt.Sprintf("%d%% of recent events (%s of %s)", 100*failures/events, grouped(failures), grouped(events))
}
