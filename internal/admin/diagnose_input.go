package admin

import (
	"fmt"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// blockedPartitions has the cause and the remedy for each reason that Kafka's input reports.
var blockedPartitions = map[string]struct{ cause, remedy string }{
	"batch_too_large": {"its next batch does not fit in the inputs budget", "raise memory.limit or memory.inputs"},
	"batch_damaged":   {"its next batch is damaged", "to skip it, stop the group and set its offset past the batch"},
	"refused":         {"Kafka refuses the fetch", "the daemon's log says why, such as missing ACLs"},
}

func (d *diagnosis) checkInput(in *inputStatus) {
	name := fmt.Sprintf("input %q", in.Name)
	d.checkCertificates(name, in.ComponentStatus)
	if pluginIsDown(in.ComponentStatus) && !in.Ended {
		d.add(Problem{Severity: Stuck}, "the plugin of "+name+" is not running", pluginRemedy)
	}
	// The other reasons have their cause further down the pipeline, and are reported from there.
	for _, reason := range []accounting.Reason{accounting.ConnectionLimit, accounting.DescriptorLimit, accounting.ScratchFull, accounting.InputPressure} {
		wait, waited := in.Waits[reason]
		if waited && wait.Detail != "" && age(d.now, wait.At) < patience {
			d.explained = true
			d.addText(Problem{Severity: Warning, Reason: reason}, name, wait.Detail)
		}
	}
	for _, metric := range in.Metrics {
		d.checkKafka(name, metric)
		d.checkFiles(name, metric)
	}
}

func (d *diagnosis) checkKafka(input string, metric sdk.Metric) {
	topic := metric.Labels["topic"]
	blocked, known := blockedPartitions[metric.Labels["reason"]]
	switch {
	case metric.Value == 0:
	case metric.Name == "kafka_partition_blocked" && known:
		d.add(Problem{Severity: Stuck},
			fmt.Sprintf("%s cannot read partition %s of topic %q because %s", input, excerpt(metric.Labels["partition"]), topic, blocked.cause),
			blocked.remedy)
	case metric.Name == "kafka_lost_records_total":
		d.add(Problem{Severity: Warning},
			fmt.Sprintf("Kafka deleted %s of topic %q before %s had read them", Count(int64(metric.Value), "record"), topic, input),
			"raise the topic's retention, or consume faster")
	}
}

// checkMemory explains a pause that nothing else has, and warns of what makes the account small.
func (d *diagnosis) checkMemory() {
	m := d.Memory
	switch {
	case d.explained || !m.Paused:
	case m.Room < m.Floor:
		d.add(Problem{Severity: Warning, Reason: accounting.InputPressure},
			d.inputsWait()+fmt.Sprintf("older pipelines have borrowed all but %v of this one's floor", sdk.Size(m.Room)),
			"nothing is lost, and it gets its floor back once they drain")
	default:
		d.add(Problem{Severity: Warning, Reason: accounting.InputPressure},
			d.inputsWait()+"events arrive faster than they are filtered and queued"+d.slowestFilter(),
			"nothing is lost, but more CPU or fewer filters would speed it up")
	}
	// Accepting stops just short of half the room.
	if m.Room > 0 && m.Pinned >= m.Room/2-m.Room/64 {
		d.add(Problem{Severity: Warning, Reason: accounting.InputPressure},
			fmt.Sprintf("new connections may have to wait because open ones hold %v, half of what the inputs may use", sdk.Size(m.Pinned)),
			"raise memory.limit or memory.inputs, or set idle_timeout")
	}
}
