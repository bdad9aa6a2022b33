package input

import (
	"regexp"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
)

func kafka(o *plugin.Options) Input {
	in := Input{Native: plugin.NewNative("kafka")}
	o.KafkaCluster(&in.Native)
	group := o.String("group_id", "logstash")
	in.Set("group", "group_id", group)
	if topics := o.Strings("topics", "logstash"); o.String("topics_pattern", "") == "" {
		in.Set("topics", "topics", topics)
	}
	pattern := o.String("topics_pattern", "")
	if _, err := regexp.Compile(pattern); err != nil {
		o.Fail("topics_pattern", "must be in RE2's syntax, which has no lookahead, lookbehind or backreferences: "+
			"match the topics that you want, or list them in topics (%v)", err)
	}
	in.Set("topics_pattern", "topics_pattern", pattern)
	in.Set("start", "auto_offset_reset", o.Enum("auto_offset_reset", "latest", "earliest", "latest"))
	in.Set("session_timeout", "session_timeout_ms", o.Duration("session_timeout_ms", time.Millisecond, 45*time.Second).String())
	in.useCodec(o, "plain", messages)

	o.Ignore("one consumer reads all its partitions, as fast as the pipeline's memory allows",
		"consumer_threads", "fetch_max_bytes", "fetch_max_wait_ms", "fetch_min_bytes", "max_partition_fetch_bytes",
		"max_poll_records", "max_poll_interval_ms", "poll_timeout_ms", "heartbeat_interval_ms", "check_crcs", "client_rack")
	o.Ignore("an offset is committed once its event is safe", "enable_auto_commit", "auto_commit_interval_ms")
	o.Ignore("the group uses the classic protocol with cooperative-sticky assignment, which its other members must offer too",
		"partition_assignment_strategy", "group_protocol", "group_instance_id")
	o.Ignore("a missing topic is waited for, and not created", "auto_create_topics")
	o.Ignore("internal topics are read only if they are named", "exclude_internal_topics")
	if o.Enum("isolation_level", "read_committed", "read_committed", "read_uncommitted") != "read_committed" {
		o.Note("isolation_level", "is ignored: the records of open and aborted transactions are never read")
	}
	o.Refuse("Avro is not decoded: have the producers write JSON", "schema_registry_url")
	o.KafkaSerializers("Deserializer", "key_deserializer_class", "value_deserializer_class")

	level := o.Enum("decorate_events", "none", "none", "basic", "extended", "false", "true")
	if level == "none" || level == "false" {
		return in
	}
	in.origin = func(recorded event.Value, to *origin) {
		record := member(recorded, "kafka")
		to.writeMetadata(`{"kafka":{"topic":?,"consumer_group":?,"partition":?,"offset":?,"key":?,"timestamp":?`,
			member(record, "topic"), event.Text(group), member(record, "partition"), member(record, "offset"),
			member(record, "key"), member(record, "timestamp"))
		if headers := member(record, "headers"); level == "extended" && headers.Exists() {
			to.writeMetadata(`,"headers":?`, headers)
		}
		to.writeMetadata(`}}`)
	}
	return in
}
