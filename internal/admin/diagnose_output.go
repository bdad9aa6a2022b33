package admin

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const slowOutputAdvice = "Speed up the destination, or raise the output's batch size or max_in_flight"

func (d *diagnosis) checkOutput(o *outputStatus) {
	q, name := o.Queue, fmt.Sprintf("output %q", o.Name)
	d.checkCertificates(name, o.ComponentStatus)
	p := Problem{Severity: Stuck, Output: o.Name}
	trouble, advice := d.trouble(o)
	troubled := trouble != ""
	if !troubled {
		p.Severity = Warning
		trouble = "is slower than the senders"
		advice = slowOutputAdvice
	}
	switch {
	case o == d.furthestBehind():
		p.Reason = accounting.WALFull
		d.add(p, d.inputsWait()+causeOf(d.Log.Refusal)+" and "+name+" "+trouble, advice)
	case q.Full != nil && !troubled && q.Full.Reason == accounting.BudgetExhausted && q.Oldest.IsZero():
		p.Reason = q.Full.Reason
		p.Severity = Stuck
		d.add(p, d.inputsWait()+"other queues hold the memory that "+name+" needs for its next event",
			"Fix the outputs that are behind, or raise memory.limit")
	case q.Full != nil && (troubled || d.Memory.Paused):
		p.Reason = q.Full.Reason
		d.add(p, d.inputsWait()+name+" has a full queue and "+trouble, advice)
	case d.within(lossShownFor, q.DroppedAt):
		d.addDrops(p, o, trouble, advice)
	case troubled:
		if q.Stopped != nil {
			p.Reason = q.Stopped.Reason
		} else if q.Starved != nil {
			p.Reason = q.Starved.Reason
		}
		d.add(p, fmt.Sprintf("%s has %s waiting because it %s", name, Count(q.Waiting, "event"), trouble), advice)
	case o.Recent.GrowingFor > 0 && age(d.now, q.Oldest) >= o.Settings.Batch.Linger+stuckAfter && !d.blames(o):
		d.add(p, fmt.Sprintf("the backlog of %s keeps growing: %s waiting, up by %s in the last %s",
			name, Count(q.Waiting, "event"), grouped(o.Recent.Growth), span(o.Recent.GrowingFor)), advice)
	}
}

// blames reports whether a problem names the output already.
func (d *diagnosis) blames(o *outputStatus) bool {
	return problemOf(d.problems, "output", o.Name) != nil
}

// addDrops reports an output that has lately lost events to when_full = "drop".
func (d *diagnosis) addDrops(p Problem, o *outputStatus, trouble, advice string) {
	q := o.Queue
	p.Reason = q.LatestReason
	full := "its queue"
	if d.Settings.Durable() {
		p.Reason = accounting.WALFull
		full = "the WAL"
	}
	cause := fmt.Sprintf(`output %q has lost %s, %s, because %s was full and it has when_full = "drop"`,
		o.Name, Count(q.Dropped, "event"), latest(q.Dropped, age(d.now, q.DroppedAt)), full)
	if p.Severity == Stuck {
		cause += fmt.Sprintf(". It has %s waiting and %s", Count(q.Waiting, "event"), trouble)
	}
	d.add(p, cause, advice)
}

// trouble says what keeps an output from making progress, if anything does.
func (d *diagnosis) trouble(o *outputStatus) (trouble, advice string) {
	q := o.Queue
	waited := age(d.now, q.Oldest)
	switch {
	case q.Stopped != nil:
		// The detail has the sizes and the advice, but the queue does not know the rest of the command.
		return "has stopped at an event that is too large", strings.Replace(cmp.Or(q.Stopped.Detail, q.Stopped.Error()),
			"pipeline seek --to", "pipeline seek "+d.Name+" "+o.Name+d.adminFlag()+" --to", 1)
	case q.Starved != nil && (q.Oldest.IsZero() || waited >= stuckAfter):
		return fmt.Sprintf("needs %v of memory for its next event, and other queues have left only %v",
				sdk.Size(q.Starved.Requested), sdk.Size(q.Starved.Allowed)),
			"Fix the outputs that are behind, or raise memory.queues or memory.limit"
	case q.Lag == 0:
	case q.LastFailure != "" && d.Settings.DeadLetters.MaxSize > 0 && d.Log.DeadLetterBytes >= int64(d.Settings.DeadLetters.MaxSize):
		return "has no room for more dead letters", fmt.Sprintf(
			"Fix the cause, raise dead_letters.max_size and run %s, since replayed events wait behind the rejected ones that need room. "+
				"Then run %s, adding `--refilter` if the fix was to the filters. Or delete the dead letters with %s",
			d.command("reload"), d.command("dlq replay", d.Name), d.command("dlq purge", d.Name))
	case q.StorageError != nil:
		return fmt.Sprintf("cannot use the disk (%s)", excerpt(q.StorageError.Error())),
			"Fix the disk that holds data_dir, or raise the limit on open files"
	case q.LastFailure != "":
		return d.failure(o)
	case pluginIsDown(o.ComponentStatus):
		return "has a plugin that is not running", pluginAdvice
	case age(d.now, o.WritingSince) >= stuckAfter:
		return fmt.Sprintf("has waited %s for its destination to take a batch", span(age(d.now, o.WritingSince))),
			"Check that the destination is running and reading"
	case age(d.now, q.BlockedSince) >= stuckAfter:
		return fmt.Sprintf("has waited %s for writer %q, to keep events in time order", span(age(d.now, q.BlockedSince)), excerpt(cmp.Or(q.BlockedOn, d.node))),
			"Start that writer, or set max_wait to continue without it"
	case waited < stuckAfter || d.now.Sub(o.WrittenAt) < stuckAfter: // an output that is catching up has old events too
	case o.Awaiting && q.Unacked == 0:
		return "has no consumer polling it", "Start a consumer that polls " + cmp.Or(o.Listen, "it")
	case q.Unacked == 0 || !o.WritingSince.IsZero():
	case q.Unacked == o.Settings.MaxInFlight || q.Full != nil || d.walFull(): // acknowledging late is no fault until it holds something up
		return "is waiting for its consumer to acknowledge " + Count(int64(q.Unacked), "delivery"),
			"Check that the consumer is running and sends acknowledgements"
	}
	return "", ""
}

// failure describes an output's latest failed delivery. An output that knows what to do says so
// after the destination's quoted answer and a semicolon.
func (d *diagnosis) failure(o *outputStatus) (trouble, advice string) {
	cause := o.Queue.LastFailure
	advice = "Fix the destination or the output's settings. Delivery resumes automatically"
	if at := strings.LastIndex(cause, `"; `); at >= 0 {
		advice = excerpt(cause[at+len(`"; `):])
		cause = cause[:at+len(`"`)]
	}
	trouble = fmt.Sprintf("cannot deliver (%s)", excerpt(unescapeAnswer(cause)))
	if wait := o.Queue.RetryAt.Sub(d.now); wait >= stuckAfter {
		trouble += " and has been asked to wait another " + span(wait)
	}
	return trouble, advice
}

// checkConditions reports the slowest of the outputs' conditions, if events wait while those take
// most of the time. They are tested on one event after another, so more workers do not help.
func (d *diagnosis) checkConditions() {
	var slowest *outputStatus
	var share float64
	for i := range d.Outputs {
		o := &d.Outputs[i]
		share += o.Recent.ConditionShare
		if slowest == nil || o.Recent.ConditionShare > slowest.Recent.ConditionShare {
			slowest = o
		}
	}
	if share < 0.5 {
		return
	}
	waited := max(age(d.now, d.Unlogged), age(d.now, slowest.Queue.Oldest)-slowest.Settings.Batch.Linger)
	if waited < slowAfter && age(d.now, d.Filtering.BusySince) < slowAfter && !d.Memory.Paused {
		return
	}
	d.explained = true
	d.add(Problem{Severity: Warning, Output: slowest.Name},
		fmt.Sprintf("events are delayed by the `when` condition of output %q, which takes %s per event", slowest.Name, brief(slowest.ConditionCost)),
		"Simplify the condition, or move the test to a filter that sets a tag, since filters run in parallel")
}
