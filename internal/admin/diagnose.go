package admin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/engine"
	"github.com/pipeline/pipeline/plugins/sdk"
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
	return strings.ToUpper(cause[:1]) + cause[1:] + "; " + remedy + "."
}

func diagnoseDaemon(d engine.Status) []Problem {
	if d.Reloads.Error == "" {
		return nil
	}
	return []Problem{{Severity: Warning, Sentence: sentence(
		fmt.Sprintf("the last reload failed (%s), so the old config is still in force", excerpt(d.Reloads.Error)),
		"mend the config and reload again")}}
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
	d.checkPlugins()
	d.checkInputs()
	if held := p.Log.DeadLettersHeld; held > 0 {
		d.add(Problem{Severity: Warning}, "outputs have rejected "+Count(held, "event")+" for good",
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
			"mend the disk under data_dir, and it goes on by itself")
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

func (d *diagnosis) checkOutput(o *outputStatus) {
	q, name := o.Queue, fmt.Sprintf("output %q", o.Name)
	p := Problem{Severity: Stuck, Output: o.Name}
	trouble, remedy := d.trouble(o)
	troubled := trouble != ""
	if !troubled {
		p.Severity, trouble = Warning, "is slower than the senders"
		remedy = "speed up its destination, or raise its batch size or max_in_flight"
	}
	switch {
	case o == d.laggard():
		p.Reason = accounting.WALFull
		d.add(p, d.inputsWait()+causeOf(d.Log.Refusal)+" and "+name+" "+trouble, remedy)
	case q.Full != nil && !troubled && q.Full.Reason == accounting.BudgetExhausted && q.Oldest.IsZero():
		p.Reason, p.Severity = q.Full.Reason, Stuck
		d.add(p, d.inputsWait()+"other queues hold the memory that "+name+" needs for its next event",
			"get those queues flowing, or raise memory.limit")
	case q.Full != nil && (troubled || d.Memory.Paused):
		p.Reason = q.Full.Reason
		d.add(p, d.inputsWait()+name+" has a full queue and "+trouble, remedy)
	case o.Settings.WhenFull == "drop" && !d.Settings.Durable() && !q.LatestAt.IsZero() && age(d.now, q.LatestAt) < patience:
		p.Reason = q.LatestReason
		d.add(p, name+" is dropping events because it has a full queue and "+trouble, remedy)
	case troubled:
		if q.Stopped != nil {
			p.Reason = q.Stopped.Reason
		}
		d.add(p, fmt.Sprintf("%s is %s behind because it %s", name, Count(q.Lag, "event"), trouble), remedy)
	}
}

// trouble says what keeps an output from making progress, if anything does.
func (d *diagnosis) trouble(o *outputStatus) (trouble, remedy string) {
	q := o.Queue
	waited := age(d.now, q.Oldest)
	switch {
	case q.Stopped != nil:
		// The detail has the sizes and the remedies, but the queue does not know its pipeline's name.
		return "has stopped at an event that is too large",
			strings.Replace(cmp.Or(q.Stopped.Detail, q.Stopped.Error()), "pipeline seek --to", "pipeline seek "+d.Name+" "+o.Name+" --to", 1)
	case q.Lag == 0:
	case q.LastFailure != "" && d.Settings.DeadLetters.MaxSize > 0 && d.Log.DeadLetterBytes >= int64(d.Settings.DeadLetters.MaxSize):
		return "has no room for more dead letters",
			fmt.Sprintf("run `pipeline dlq replay %[1]s` or `pipeline dlq purge %[1]s`, or raise dead_letters.max_size", d.Name)
	case q.LastFailure != "":
		return fmt.Sprintf("cannot deliver (%s)", excerpt(q.LastFailure)), "mend its destination or its settings, and delivery goes on by itself"
	case age(d.now, o.WritingSince) >= patience:
		return fmt.Sprintf("has waited %s for its destination to take a delivery", span(age(d.now, o.WritingSince))),
			"check that the destination is running and reading"
	case age(d.now, q.BlockedSince) >= patience:
		return fmt.Sprintf("has waited %s for writer %q to keep time order", span(age(d.now, q.BlockedSince)), excerpt(cmp.Or(q.BlockedOn, d.node))),
			"start that writer, or set max_wait to go on without it"
	case waited < patience || d.now.Sub(o.WrittenAt) < patience: // an output that is catching up has old events too
	case o.Awaiting && q.Unacked == 0:
		return "has no consumer polling it", "start one that polls " + cmp.Or(o.Listen, "it")
	case q.Unacked == 0 || !o.WritingSince.IsZero():
	case q.Unacked == o.Settings.MaxInFlight || q.Full != nil || d.walFull(): // acknowledging late is no fault until it holds something up
		return "waits for its consumer to acknowledge " + Count(int64(q.Unacked), "delivery"), "check that the consumer is running and acknowledges"
	}
	return "", ""
}

func (d *diagnosis) checkPlugins() {
	down := func(c engine.ComponentStatus) bool {
		up, isPlugin := measure(c, "plugin_up")
		return isPlugin && up == 0
	}
	const remedy = "the daemon's log says why, and it is started again by itself"
	for _, in := range d.Inputs {
		if down(in.ComponentStatus) && !in.Ended {
			d.add(Problem{Severity: Stuck}, fmt.Sprintf("the plugin of input %q is not running", in.Name), remedy)
		}
	}
	for _, f := range d.Filters {
		if down(f.ComponentStatus) {
			d.add(Problem{Severity: Stuck}, d.inputsWait()+fmt.Sprintf("the plugin of filter %q is not running", f.Name), remedy)
		}
	}
}

func (d *diagnosis) checkInputs() {
	m := d.Memory
	switch waited := age(d.now, d.Unlogged); {
	case d.explained || !m.Paused:
	case len(d.Filters) > 0 && waited >= patience:
		d.add(Problem{Severity: Stuck, Reason: accounting.InputPressure},
			d.inputsWait()+fmt.Sprintf("a batch has been in the filters for %s", span(waited)), "look for a slow pattern or a plugin that hangs")
	default:
		d.add(Problem{Severity: Warning, Reason: accounting.InputPressure},
			d.inputsWait()+"events arrive faster than they are filtered and queued", "nothing is lost, but more CPU or fewer filters would speed it up")
	}
	// Accepting stops just short of half the room.
	if m.Room > 0 && m.Pinned >= m.Room/2-m.Room/64 {
		d.add(Problem{Severity: Warning, Reason: accounting.InputPressure},
			fmt.Sprintf("new connections may have to wait because open ones hold %v, half of what the inputs may use", sdk.Size(m.Pinned)),
			"raise memory.limit or memory.inputs, or set idle_timeout")
	}
}
