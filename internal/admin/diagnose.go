package admin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/engine"
)

// patience is how long something may take before it is called stuck and not merely busy.
const patience = 3 * time.Second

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
	// Output names the output at fault, if one is.
	Output string `json:"output,omitempty"`
	// Sentence gives the cause, and after a semicolon the remedy.
	Sentence string `json:"sentence"`
}

func sentence(cause, remedy string) string {
	return capitalize(cause) + "; " + remedy + "."
}

func capitalize(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

func diagnoseDaemon(d engine.Status) []Problem {
	if d.Reloads.Error == "" {
		return nil
	}
	return []Problem{{Severity: Warning, Sentence: sentence(
		fmt.Sprintf("the last reload failed (%s), so the old config is still in force", excerpt(d.Reloads.Error)),
		"fix the config and reload again")}}
}

// diagnosis follows pressure back from the inputs to its source, so that a pause and what causes
// it are one sentence.
type diagnosis struct {
	*pipelineStatus
	node     string
	now      time.Time
	problems []Problem
	// explained is set once a problem accounts for the inputs having to wait.
	explained bool
}

// diagnose returns a pipeline's problems, the worst first.
func diagnose(p *pipelineStatus, node string, now time.Time) []Problem {
	d := diagnosis{pipelineStatus: p, node: node, now: now}
	d.checkWAL()
	for i := range p.Outputs {
		d.checkOutput(&p.Outputs[i])
	}
	for i := range p.Filters {
		d.checkFilter(&p.Filters[i])
	}
	for i := range p.Inputs {
		d.checkInput(&p.Inputs[i])
	}
	d.checkFiltering()
	d.checkMemory()
	if held := p.Log.DeadLettersHeld; held > 0 {
		d.add(Problem{Severity: Warning}, "outputs have set aside "+Count(held, "event")+" as dead letters",
			fmt.Sprintf("see why with `pipeline dlq list %s`, then replay or purge", p.Name))
	}
	slices.SortStableFunc(d.problems, func(a, b Problem) int { return a.Severity.rank() - b.Severity.rank() })
	return d.problems
}

func (d *diagnosis) add(p Problem, cause, remedy string) {
	p.Sentence = sentence(cause, remedy)
	d.problems = append(d.problems, p)
}

// inputsWait begins the sentence of a problem that holds the senders back.
func (d *diagnosis) inputsWait() string {
	d.explained = true
	state := "held back"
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

// laggard returns the output that a full WAL waits for, or nil.
func (d *diagnosis) laggard() *outputStatus {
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
			"fix the disk under data_dir, and the pipeline resumes automatically")
	case d.walFull() && d.laggard() == nil:
		d.add(Problem{Severity: Stuck, Reason: refusal.Reason}, d.inputsWait()+causeOf(refusal),
			"free space on the disk under data_dir, or raise wal.max_size")
	}
}

// causeOf leaves out the remedy that a refusal's detail may have after a semicolon.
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

// addText adds what a component says of itself, which is a cause and its remedy already.
func (d *diagnosis) addText(p Problem, name, text string) {
	p.Sentence = capitalize(name) + ": " + excerpt(text) + "."
	d.problems = append(d.problems, p)
}

const pluginRemedy = "the daemon's log says why, and it is restarted automatically"

func pluginIsDown(c engine.ComponentStatus) bool {
	up, isPlugin := measure(c, "plugin_up")
	return isPlugin && up == 0
}
