package output

import "github.com/pipeline/pipeline/internal/config/logstash/plugin"

func kafka(o *plugin.Options) plugin.Output {
	n := plugin.NewNative("kafka")
	o.KafkaCluster(&n)
	o.Require("topic_id")
	n.Set("topic", "topic_id", o.NativeTemplate("topic_id", ""))
	n.Set("key", "message_key", o.NativeTemplate("message_key", ""))
	for _, entry := range o.Hash("message_headers") {
		n.Set("headers."+entry.Key, "message_headers", readTemplate(o, "message_headers", entry.Value.String()).String())
	}
	n.Set("compression", "compression_type", o.Enum("compression_type", "none", "none", "gzip", "snappy", "lz4", "zstd"))
	const largestRecord = 64 << 20
	n.Set("max_record_size", "max_request_size", min(o.Bytes("max_request_size", 1<<20), largestRecord))
	n.Set("create_topics", "", true) // as Java's producer does
	useCodec(o, &n, "plain", messages)

	o.KafkaSerializers("Serializer", "key_serializer", "value_serializer")
	o.Ignore("a record is retried until every in-sync replica has it, and is stored once",
		"acks", "retries", "enable_idempotence", "max_in_flight_requests_per_connection")
	o.Ignore("records are sent in batches, within the memory limit", "batch_size", "linger_ms", "buffer_memory", "block_on_buffer_full", "timeout_ms")
	o.Ignore("a key picks its partition as in Java, and records without one are spread", "partitioner")
	return plugin.Output{Native: n}
}
