package admin

import (
	"cmp"
	"fmt"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/intake"
)

// inputLosses has the cause and the advice for the reasons that inputs drop events for.
var inputLosses = map[string]struct{ cause, advice string }{
	intake.Truncated:      {"has truncated %s that exceeded max_event_size", "Raise the input's max_event_size to keep such events whole"},
	"OVERSIZED":           {"has dropped %s that exceeded max_event_size", "Raise the input's max_event_size"},
	"RECEIVE_BUFFER_FULL": {"has lost %s because the UDP receive buffer was full", "Raise receive_buffer and the sysctl net.core.rmem_max, or send over TCP"},
	"MALFORMED":           {"has dropped %s that it could not read", "Check that the senders use this input's protocol"},
	"INCOMPLETE":          {"has dropped %s with missing chunks", "Check the network for packet loss, or send over TCP"},
	"NOT_LOGS":            {"has skipped %s with metrics or traces", "Send only logs to this input"},
	"REJECTED":            {"has rejected %s in bulk requests", "The response to each request says why"},
}

const (
	// fileLost has a warning of its own, which counts bytes.
	fileLost = "FILE_LOST"
	corrupt  = "CORRUPT"
)

// checkLosses reports the events that inputs have lately dropped or truncated, and any that the disk has damaged.
func (d *diagnosis) checkLosses() {
	for _, in := range d.Inputs {
		for _, reason := range sortedKeys(in.Dropped) {
			lost, text := in.Dropped[reason], inputLosses[reason]
			if reason == fileLost || !d.within(lossShownFor, lost.Last) {
				continue
			}
			cause := fmt.Sprintf(cmp.Or(text.cause, "has dropped %s"), Count(lost.Count, "event"))
			d.add(Problem{Severity: Warning, Reason: accounting.Reason(reason), Input: in.Name},
				fmt.Sprintf("input %q %s, %s", in.Name, cause, latest(lost.Count, age(d.now, lost.Last))),
				cmp.Or(text.advice, "The daemon's log has the details"))
		}
	}
	if lost := d.Log.Dropped[corrupt]; lost > 0 {
		d.add(Problem{Severity: Warning, Reason: corrupt}, "damaged files on disk have cost "+Count(lost, "event")+" since the daemon started",
			"The daemon's log names the files. Check the disk that holds data_dir")
	}
}

func (d *diagnosis) checkDeadLetters() {
	orphans := d.Log.DeadLettersHeld
	for i := range d.Outputs {
		o := &d.Outputs[i]
		q := o.Queue
		if q.DeadLettersHeld == 0 {
			continue
		}
		orphans -= q.DeadLettersHeld
		cause := fmt.Sprintf("output %q has %s that could not be delivered, kept as %s",
			o.Name, Count(q.DeadLettersHeld, "event"), Agree(q.DeadLettersHeld, "a dead letter", "dead letters"))
		if q.DeadLetterReason != "" {
			cause += fmt.Sprintf(" (%s: %s)", latest(q.DeadLettersHeld, age(d.now, q.DeadLetterAt)), foreign(unescapeAnswer(q.DeadLetterReason)))
		}
		if o.Type == "http" && q.DeadLettersHeld > 1 {
			cause += ". A status such as 400 rejects the whole batch in a request, so good events may be among them"
		}
		d.add(Problem{Severity: Warning, Output: o.Name}, cause, fmt.Sprintf(
			"List %s with %s. Fix the cause, then run %s, adding `--refilter` if the fix was to the filters", Agree(q.DeadLettersHeld, "it", "them"),
			d.command("dlq list", d.Name, "--output", o.Name), d.command("dlq replay", d.Name, "--output", o.Name)))
	}
	if orphans > 0 {
		them := Agree(orphans, "it", "them")
		d.add(Problem{Severity: Warning}, "outputs that are no longer in the config have left "+Count(orphans, "dead letter"), fmt.Sprintf(
			"List %s with %s. Send %s to today's outputs with %s, or delete %s with %s",
			them, d.command("dlq list", d.Name), them, d.command("dlq replay", d.Name, "--refilter"), them, d.command("dlq purge", d.Name)))
	}
}
