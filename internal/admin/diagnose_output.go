package admin

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/plugins/sdk"
)

func (d *diagnosis) checkOutput(o *outputStatus) {
	q, name := o.Queue, fmt.Sprintf("output %q", o.Name)
	d.checkCertificates(name, o.ComponentStatus)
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
		} else if q.Starved != nil {
			p.Reason = q.Starved.Reason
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
	case q.Starved != nil && (q.Oldest.IsZero() || waited >= patience):
		return fmt.Sprintf("needs %v for its next event, and other queues have borrowed all but %v",
				sdk.Size(q.Starved.Requested), sdk.Size(q.Starved.Allowed)),
			"get those queues flowing, or raise memory.queues or memory.limit"
	case q.Lag == 0:
	case q.LastFailure != "" && d.Settings.DeadLetters.MaxSize > 0 && d.Log.DeadLetterBytes >= int64(d.Settings.DeadLetters.MaxSize):
		return "has no room for more dead letters",
			fmt.Sprintf("run `pipeline dlq replay %[1]s` or `pipeline dlq purge %[1]s`, or raise dead_letters.max_size", d.Name)
	case q.StorageError != nil:
		return fmt.Sprintf("cannot use the disk (%s)", excerpt(q.StorageError.Error())), "fix the disk under data_dir, or raise the limit on open files"
	case q.LastFailure != "":
		return d.failure(o)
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

// failure describes an output's latest failed delivery. An output that knows the remedy gives it
// after the destination's quoted answer and a semicolon.
func (d *diagnosis) failure(o *outputStatus) (trouble, remedy string) {
	cause := o.Queue.LastFailure
	remedy = "fix the destination or the output's settings, and delivery resumes automatically"
	if at := strings.LastIndex(cause, `"; `); at >= 0 {
		remedy = excerpt(cause[at+len(`"; `):])
		cause = cause[:at+len(`"`)]
	}
	trouble = fmt.Sprintf("cannot deliver (%s)", excerpt(cause))
	if wait := o.Queue.RetryAt.Sub(d.now); wait >= patience {
		trouble += " and has been asked to wait another " + span(wait)
	}
	return trouble, remedy
}
