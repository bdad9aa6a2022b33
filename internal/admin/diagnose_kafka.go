package admin

import (
	"fmt"

	"github.com/pipeline/pipeline/plugins/sdk"
)

// kafkaBlocks has the cause and the advice for each reason for which Kafka's input cannot read a partition,
// a topic, or anything at all.
var kafkaBlocks = map[string]struct{ cause, advice string }{
	"batch_too_large": {"its next batch does not fit in the inputs budget", "Raise memory.limit or memory.inputs"},
	"batch_damaged":   {"its next batch is damaged", "To skip the batch, stop the consumer group and set its offset past it"},
	"refused":         {"Kafka refuses the fetch", "The daemon's log says why, such as missing ACLs"},

	"missing": {"it does not exist", "Create the topic, or correct its name"},
	"denied":  {"Kafka denies access to it", "Check the ACLs of the input's user"},

	"unreachable":           {"no broker can be reached", "Check that the brokers are running, and the addresses in brokers. Reading resumes automatically"},
	"login_refused":         {"the login is refused", "Check sasl.mechanism, sasl.user and sasl.password"},
	"certificate_untrusted": {"the broker's certificate is not trusted", "Check tls.ca and tls.server_name"},
	"handshake_failed":      {"new connections to the brokers fail", "Check that tls and sasl match the brokers' listener. The daemon's log has the error"},
	"group_refused":         {"it may not join its consumer group", "Check the group's ACLs, and that the brokers allow its session_timeout"},
}

func (d *diagnosis) checkKafka(input string, metric sdk.Metric) {
	topic := metric.Labels["topic"]
	blocked, known := kafkaBlocks[metric.Labels["reason"]]
	switch {
	case metric.Value == 0:
	case metric.Name == "kafka_consumer_blocked" && known:
		d.add(Problem{Severity: Stuck, Input: input}, fmt.Sprintf("input %q cannot read from Kafka because %s", input, blocked.cause), blocked.advice)
	case metric.Name == "kafka_topic_blocked" && known:
		d.add(Problem{Severity: Warning, Input: input}, fmt.Sprintf("input %q cannot read topic %q because %s", input, topic, blocked.cause), blocked.advice)
	case metric.Name == "kafka_partition_blocked" && known:
		d.add(Problem{Severity: Stuck, Input: input},
			fmt.Sprintf("input %q cannot read partition %s of topic %q because %s", input, excerpt(metric.Labels["partition"]), topic, blocked.cause),
			blocked.advice)
	case metric.Name == "kafka_lost_records_total":
		d.add(Problem{Severity: Warning, Input: input},
			fmt.Sprintf("Kafka deleted %s of topic %q that input %q had not yet read", Count(int64(metric.Value), "record"), topic, input),
			"Raise the topic's retention, or consume faster")
	}
}
