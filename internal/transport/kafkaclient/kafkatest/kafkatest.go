// Package kafkatest runs kfake, an in-process Kafka cluster on loopback, for tests.
package kafkatest

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Topic is the one that a cluster starts with.
const Topic = "logs"

// Cluster is a fake cluster that ends with its test.
type Cluster struct {
	*kfake.Cluster
	// Setting is the line of TOML that leads to it.
	Setting string
	// Login is what the test's own clients need to be let in.
	Login []kgo.Opt

	t testing.TB
}

// Start starts one broker, unless the options ask for more, with [Topic] in so many partitions.
func Start(t testing.TB, partitions int32, options ...kfake.Opt) *Cluster {
	t.Helper()
	defaults := []kfake.Opt{kfake.NumBrokers(1), kfake.SeedTopics(partitions, Topic), kfake.GroupMinSessionTimeout(time.Second)}
	fake, err := kfake.NewCluster(append(defaults, options...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(fake.Close)
	return &Cluster{Cluster: fake, Setting: fmt.Sprintf("brokers = [%q]\n", fake.ListenAddrs()[0]), t: t}
}

// Client returns a client of the test's own, which produces to the partition that a record names.
func (c *Cluster) Client(options ...kgo.Opt) *kgo.Client {
	c.t.Helper()
	defaults := []kgo.Opt{kgo.SeedBrokers(c.ListenAddrs()...), kgo.DefaultProduceTopic(Topic), kgo.RecordPartitioner(kgo.ManualPartitioner())}
	client, err := kgo.NewClient(append(append(defaults, c.Login...), options...)...)
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(client.Close)
	return client
}

// Produce stores records, in as few batches as the options allow.
func (c *Cluster) Produce(records []*kgo.Record, options ...kgo.Opt) {
	c.t.Helper()
	client := c.Client(append(options, kgo.ManualFlushing(), kgo.MaxBufferedRecords(len(records)))...)
	defer client.Close()
	failure := kgo.AbortingFirstErrPromise(client)
	for _, record := range records {
		client.Produce(c.t.Context(), record, failure.Promise())
	}
	if err := client.Flush(c.t.Context()); err != nil || failure.Err() != nil {
		c.t.Fatalf("producing: %v, %v", err, failure.Err())
	}
}

// Records returns all that a topic holds, each partition's in order.
func (c *Cluster) Records(topic string) (records []*kgo.Record) {
	c.t.Helper()
	stored := 0
	for _, partition := range c.PartitionInfos(topic) {
		stored += int(partition.HighWatermark)
	}
	client := c.Client(kgo.ConsumeTopics(topic), kgo.FetchMaxWait(10*time.Millisecond))
	defer client.Close()
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
	defer cancel()
	for len(records) < stored {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			c.t.Fatalf("after %d of %d records: %v", len(records), stored, err)
		}
		records = append(records, fetches.Records()...)
	}
	return records
}
