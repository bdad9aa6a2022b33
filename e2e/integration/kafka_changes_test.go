//go:build integration

package integration

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/pipeline/pipeline/e2e/harness"
)

// fill produces lines that the oracle then expects.
func (k kafka) fill(oracle *harness.Oracle, topic string, partition, count int) {
	lines, expect := oracle.Lines(partition, count, 100)
	k.kcat(bytes.NewReader(lines), "-P", "-t", topic, "-p", fmt.Sprint(partition))
	expect()
}

// awaitPartitions waits until the broker says that a topic has so many.
func (k kafka) awaitPartitions(topic string, partitions int) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	harness.Eventually(k.T, "the new partitions", func() bool {
		return len(k.Request(request).(*kmsg.MetadataResponse).Topics[0].Partitions) == partitions
	})
}

// awaitCommitted waits for the offset of a topic's first partition, in the group of the same name.
func (k kafka) awaitCommitted(topic string, offset int64) {
	harness.Eventually(k.T, "the offset to be committed", func() bool {
		request := kmsg.NewPtrOffsetFetchRequest()
		request.Group = topic
		request.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: topic, Partitions: []int32{0}}}
		topics := k.Request(request).(*kmsg.OffsetFetchResponse).Topics
		return len(topics) == 1 && topics[0].Partitions[0].Offset == offset
	})
}

func addedPartitionIsReadWhole(k kafka) {
	k.CreateTopic("grown", 1)
	k.fill(harness.NewOracle(), "grown", 0, 10)
	oracle := harness.NewOracle()
	d := k.consumer(k.Address, "grown", harness.NewSink(k.T, oracle.Observe), "start = 'latest'", "%{message}")
	k.awaitCommitted("grown", 10)

	grow := kmsg.NewPtrCreatePartitionsRequest()
	grow.Topics = []kmsg.CreatePartitionsRequestTopic{{Topic: "grown", Count: 2}}
	k.must(kerr.ErrorForCode(k.Request(grow).(*kmsg.CreatePartitionsResponse).Topics[0].ErrorCode))
	k.awaitPartitions("grown", 2)
	k.fill(oracle, "grown", 1, 100)
	oracle.ExactlyOnce(k.T)
	d.Stop()
}

func deletedRecordsAreReported(k kafka) {
	k.CreateTopic("expired", 1)
	oracle := harness.NewOracle()
	k.fill(oracle, "expired", 0, 10)
	d := k.consumer(k.Address, "expired", harness.NewSink(k.T, oracle.Observe), "", "%{message}")
	k.awaitCommitted("expired", 10)
	d.Stop()

	k.fill(harness.NewOracle(), "expired", 0, 70)
	k.fill(oracle, "expired", 0, 20)
	// This moves the start of the log as retention does, without the wait.
	expire := kmsg.NewPtrDeleteRecordsRequest()
	expire.Topics = []kmsg.DeleteRecordsRequestTopic{{Topic: "expired", Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 80}}}}
	k.must(kerr.ErrorForCode(k.Request(expire).(*kmsg.DeleteRecordsResponse).Topics[0].Partitions[0].ErrorCode))
	d.Start()
	oracle.ExactlyOnce(k.T)
	d.AwaitLog("Kafka deleted records before they were consumed")
	if lost := d.Metric("pipeline_kafka_lost_records_total"); lost != 70 {
		k.Errorf("%v records count as lost, want 70", lost)
	}
	awaitStatus(k.T, d, "deleted 70 records")
	d.Stop()
}

func (k kafka) client(topic string, options ...kgo.Opt) *kgo.Client {
	defaults := []kgo.Opt{kgo.SeedBrokers(k.Address), kgo.DefaultProduceTopic(topic), kgo.RecordPartitioner(kgo.ManualPartitioner())}
	client, err := kgo.NewClient(append(defaults, options...)...)
	k.must(err)
	k.Cleanup(client.Close)
	return client
}

func largeBatchIsReported(k kafka) {
	k.CreateTopic("large", 2)
	client := k.client("large", kgo.ProducerBatchMaxBytes(32<<20), kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	k.must(client.ProduceSync(k.Context(), &kgo.Record{Value: make([]byte, 20<<20)}).FirstErr())
	oracle := harness.NewOracle()
	d := k.consumer(k.Address, "large", harness.NewSink(k.T, oracle.Observe), "", "%{message}")
	d.AwaitMetric(1, "pipeline_kafka_partition_blocked")
	awaitStatus(k.T, d, "does not fit in the inputs budget")
	k.fill(oracle, "large", 1, 100)
	oracle.ExactlyOnce(k.T)
	d.CheckMemory(64)
	d.Stop()
}

func transactionsAndRepeatedHeaders(k kafka) {
	k.CreateTopic("transacted", 1)
	oracle, client := harness.NewOracle(), k.client("transacted", kgo.TransactionalID("transacted"))
	for _, end := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit, kgo.TryAbort, kgo.TryCommit} {
		text := []byte("~ev~aborted")
		if end == kgo.TryCommit {
			var expect func()
			text, expect = oracle.Lines(0, 1, 50)
			expect()
		}
		record := &kgo.Record{Value: text, Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("first")}, {Key: "h", Value: []byte("last")}}}
		k.must(cmp.Or(client.BeginTransaction(), client.ProduceSync(k.Context(), record).FirstErr(), client.EndTransaction(k.Context(), end)))
	}
	sink := harness.NewSink(k.T, func(line []byte) {
		text, found := bytes.CutPrefix(line, []byte(`{"h":"last"}`))
		if !found || bytes.Contains(text, []byte("aborted")) {
			k.Errorf("got %s", line)
		}
		oracle.Observe(text)
	})
	d := k.consumer(k.Address, "transacted", sink, "", "%{@metadata.kafka.headers}%{message}")
	k.awaitCommitted("transacted", 8)
	oracle.ExactlyOnce(k.T)
	d.Stop()
}

// setProducerExpiry sets producer.id.expiration.ms, or with nil its default.
func (k kafka) setProducerExpiry(millis *string) {
	change := kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: "producer.id.expiration.ms", Value: millis}
	if millis == nil {
		change.Op = kmsg.IncrementalAlterConfigOpDelete
	}
	request := kmsg.NewPtrIncrementalAlterConfigsRequest()
	request.Resources = []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeBroker, Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{change},
	}}
	k.must(kerr.ErrorForCode(k.Request(request).(*kmsg.IncrementalAlterConfigsResponse).Resources[0].ErrorCode))
}

func forgottenProducerKeepsOrder(k kafka) {
	k.CreateTopic("idle", 1, "cleanup.policy", "compact")
	oracle := harness.NewOracle()
	d, conn := k.producer(k.Address, "topic = 'idle'\nkey = '%{stream}'\nmax_record_size = '8KiB'\nbatch.linger = '200ms'")
	k.must(oracle.Send(conn, 0, 10, 100))
	d.AwaitMetric(10, "pipeline_output_events_total")

	k.setProducerExpiry(new("500"))
	harness.Eventually(k.T, "the broker to forget the producer", func() bool {
		request := kmsg.NewPtrDescribeProducersRequest()
		request.Topics = []kmsg.DescribeProducersRequestTopic{{Topic: "idle", Partitions: []int32{0}}}
		return len(k.Request(request).(*kmsg.DescribeProducersResponse).Topics[0].Partitions[0].ActiveProducers) == 0
	})
	k.setProducerExpiry(nil)

	lines, expect := oracle.Lines(0, 300, 100)
	_, err := conn.Write(append([]byte("no key for a compacted topic\n"), lines...))
	k.must(err)
	expect()
	d.AwaitMetric(310, "pipeline_output_events_total")
	if letters := d.Command("dlq", "list", "in").Stdout; strings.Count(letters, "\n") != 1 {
		k.Errorf("the dead letters are %.2000s", letters)
	}
	d.Stop()
	oracle.ObserveLines([]byte(k.kcat(nil, "-C", "-t", "idle", "-e")))
	oracle.ExactlyOnce(k.T)
}
