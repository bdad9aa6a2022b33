package admin

import (
	"cmp"
	"fmt"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/internal/engine"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// refusalAdvice says what to do about senders that are refused for a reason.
var refusalAdvice = map[accounting.Reason]string{
	intake.Unauthorized:        "Check that the senders' credentials match the input's",
	intake.HandshakeFailed:     "Check that the senders and the input agree on TLS, certificates and the PROXY protocol",
	intake.ProtocolError:       "Check that the senders use this input's protocol",
	accounting.ConnectionLimit: "The connections were accepted late, or gave up",
	accounting.DescriptorLimit: "Raise the limit on open files (ulimit -n, LimitNOFILE)",
	accounting.InputPressure:   "Senders that retry lose nothing. If it keeps happening, speed up the outputs or raise memory.limit",
	accounting.WALFull:         "Senders that retry lose nothing. If it keeps happening, speed up the outputs or raise wal.max_size",
}

// onlyDelays reports whether a reason makes new connections wait to be accepted, and turns none away.
func onlyDelays(reason accounting.Reason) bool {
	return reason == accounting.ConnectionLimit || reason == accounting.DescriptorLimit
}

func refusalVerb(reason accounting.Reason) string {
	if onlyDelays(reason) {
		return "had to wait"
	}
	return "refused"
}

func (d *diagnosis) checkInput(in *inputStatus) {
	name := fmt.Sprintf("input %q", in.Name)
	d.checkCertificates(name, in.ComponentStatus)
	if pluginIsDown(in.ComponentStatus) && !in.Ended {
		d.add(Problem{Severity: Stuck, Input: in.Name}, "the plugin of "+name+" is not running", pluginAdvice)
	}
	// The other reasons have their cause further down the pipeline, and are reported from there.
	for _, reason := range []accounting.Reason{accounting.ConnectionLimit, accounting.DescriptorLimit, accounting.ScratchFull, accounting.InputPressure} {
		if wait := in.Waits[reason]; wait.Detail != "" && d.within(stuckAfter, wait.At) {
			d.explained = true
			p := Problem{Severity: Warning, Reason: reason, Input: in.Name}
			if age(d.now, wait.BorrowedSince) >= stuckAfter {
				p.Severity = Stuck
			}
			d.addText(p, name, wait.Detail)
		}
	}
	if isNotable(in.Recent.CodecFailures, in.Recent.Events) {
		d.add(Problem{Severity: Warning, Input: in.Name}, name+" could not decode "+shareOfRecent(in.Recent.CodecFailures, in.Recent.Events),
			Agree(in.Recent.CodecFailures, "It", "They")+" continued with a failure tag. Check that the input's codec and charset match what is sent, which "+
				d.command("tap", d.Name, "--stage input")+" shows")
	}
	for _, metric := range in.Metrics {
		d.checkKafka(in.Name, metric)
		d.checkFiles(in.Name, metric)
	}
}

// checkRefusals reports the senders that an input has lately refused, unless another problem has the cause.
func (d *diagnosis) checkRefusals(in *inputStatus) {
	for _, reason := range sortedKeys(in.Refusals) {
		refused := in.Refusals[reason]
		_, isBackpressure := in.Waits[reason]
		if !d.within(engine.RecentWindow, refused.Last) || isBackpressure && d.explained {
			continue
		}
		what := "refused a sender"
		if onlyDelays(reason) {
			what = "kept a new connection waiting"
		}
		d.add(Problem{Severity: Warning, Reason: reason, Input: in.Name},
			fmt.Sprintf("input %q has %s %s, %s%s ago (%s)", in.Name, what, times(refused.Count),
				Agree(refused.Count, "", "most recently "), span(age(d.now, refused.Last)), foreign(refused.Detail)),
			cmp.Or(refusalAdvice[reason], "Check the senders' settings against the input's"))
	}
}

// checkMemory explains a pause that nothing else has, and warns of what leaves the inputs little memory.
func (d *diagnosis) checkMemory() {
	m := d.Memory
	switch {
	case d.explained || !m.Paused:
	case m.Room < m.Floor:
		d.add(Problem{Severity: Warning, Reason: accounting.InputPressure},
			d.inputsWait()+fmt.Sprintf("older pipelines are using this one's guaranteed memory, and have left it only %v", sdk.Size(m.Room)),
			"Nothing is lost. It gets the memory back once they catch up")
	default:
		d.add(Problem{Severity: Warning, Reason: accounting.InputPressure},
			d.inputsWait()+"events arrive faster than they are filtered and queued"+d.slowestFilter(), slowFiltersAdvice)
	}
	// Accepting stops just short of half the room.
	if m.Room > 0 && m.Pinned >= m.Room/2-m.Room/64 {
		d.add(Problem{Severity: Warning, Reason: accounting.InputPressure},
			fmt.Sprintf("new connections may have to wait because open ones hold %v, half of the inputs' memory", sdk.Size(m.Pinned)),
			"Raise memory.limit or memory.inputs, or set idle_timeout")
	}
}
