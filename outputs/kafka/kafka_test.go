package kafka

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/pipeline/pipeline/internal/settings/settingstest"
	"github.com/pipeline/pipeline/internal/transport/kafkaclient/kafkatest"
	"github.com/pipeline/pipeline/outputs/internal/outputtest"
)

const lines = "topic = 'logs'\ncodec = 'line'\n"

var produce = []kmsg.Key{kmsg.Produce}

func open(t *testing.T, c *kafkatest.Cluster, text string) *outputtest.Output {
	return outputtest.Open(t, Spec(), "%s", c.Setting+text)
}

func values(records []*kgo.Record) (texts []string) {
	for _, r := range records {
		texts = append(texts, string(r.Value))
	}
	return texts
}

func wantValues(t *testing.T, c *kafkatest.Cluster, topic string, want ...string) {
	t.Helper()
	if got := values(c.Records(topic)); !slices.Equal(got, want) {
		t.Fatalf("%s holds %d records, %.300s; want %d, %.300s", topic, len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
}

func batches(request kmsg.Request) (all []kmsg.RecordBatch) {
	for _, topic := range request.(*kmsg.ProduceRequest).Topics {
		for _, partition := range topic.Partitions {
			var batch kmsg.RecordBatch
			if batch.ReadFrom(partition.Records) == nil {
				all = append(all, batch)
			}
		}
	}
	return all
}

func TestTopicKeyAndHeadersComeFromTemplates(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t, 1, kfake.SeedTopics(1, "logs-web"))
	o := open(t, c, `topic = "logs-%{app}"`+"\n"+`key = "%{host}"`+"\n"+`headers = { origin = "edge", trace = "%{trace}" }`)
	o.Send(`{"app":"web","host":"a","trace":"x\r\ny: z"}`, `{"app":"web"}`)

	records := c.Records("logs-web")
	if got := fmt.Sprintf("%s %q", records[0].Key, records[0].Headers); got != `a [{"origin" "edge"} {"trace" "x\r\ny: z"}]` {
		t.Errorf("the first record has %s", got)
	}
	if records[1].Key != nil || len(records[1].Headers) != 1 {
		t.Errorf("missing fields gave the key %q and the headers %q", records[1].Key, records[1].Headers)
	}
	if got, want := string(records[1].Value), `{`+outputtest.Stamp+`,"app":"web"}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestRequestsAreIdempotentCompressedAndWaitForAllReplicas(t *testing.T) {
	t.Parallel()
	for codec, name := range []string{"none", "gzip", "snappy", "lz4", "zstd"} {
		c := kafkatest.Start(t, 1)
		unfit := c.Fault(kfake.Fault{Keys: produce, Count: -1, Observe: true, When: func(r kmsg.Request) bool {
			batch := batches(r)[0]
			return r.(*kmsg.ProduceRequest).Acks != -1 || batch.ProducerID < 0 || int(batch.Attributes&7) != codec
		}})
		o, texts := open(t, c, lines+"compression = '"+name+"'"), outputtest.Numbered(500, "%0500d")
		o.Send(texts...)
		o.Send(texts...)
		wantValues(t, c, "logs", slices.Concat(texts, texts)...)
		if unfit.Hits() > 0 {
			t.Errorf("%s: %d requests were not as they should be", name, unfit.Hits())
		}
	}
}

func TestEachKeyKeepsItsOrderThroughRetries(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t, 6, kfake.NumBrokers(3))
	o := open(t, c, "topic = 'logs'\nkey = '%{k}'\nmax_record_size = '2KiB'")
	const rounds, events = 5, 400
	// The client retries the first three by itself, two of them after the records were stored.
	for round, failure := range [rounds]*kerr.Error{
		kerr.NotEnoughReplicas, kerr.NotEnoughReplicasAfterAppend, kerr.RequestTimedOut, kerr.TopicAuthorizationFailed, kerr.UnknownServerError,
	} {
		fault := c.Fault(kfake.Fault{Keys: produce, Partitions: []int32{1, 4}, Err: failure, Count: 2})
		c.ShufflePartitionLeaders()
		var texts []string
		for n := round * events; n < (round+1)*events; n++ {
			texts = append(texts, fmt.Sprintf(`{"k":%d,"n":%d}`, n%40, n))
		}
		for len(texts) > 0 {
			var again []string
			for i, verdict := range o.Try(texts...).Verdicts {
				if verdict == 'r' {
					again = append(again, texts[i])
				}
			}
			texts = again
		}
		if fault.Hits() == 0 {
			t.Fatalf("%v never happened", failure)
		}
	}

	records, seen := c.Records("logs"), map[int]int{}
	for _, r := range records {
		var e struct{ K, N int }
		if err := json.Unmarshal(r.Value, &e); err != nil || e.N != e.K+40*seen[e.K] {
			t.Fatalf("record %d of key %d is %s", seen[e.K], e.K, r.Value)
		}
		seen[e.K]++
	}
	if len(records) != rounds*events {
		t.Errorf("got %d records, want %d", len(records), rounds*events)
	}
}

func TestAKeyGoesWhereTheJavaClientPutsIt(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t, 12)
	open(t, c, lines+"key = '%{message}'").Send("foobar")
	const murmur2 = -790332482 // of "foobar", from Kafka's own tests
	if got, want := c.Records("logs")[0].Partition, int32(murmur2&0x7fffffff)%12; got != want {
		t.Errorf("got partition %d, want %d", got, want)
	}
}

func TestEventsWithoutAKeySpreadOverThePartitions(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t, 12)
	o := open(t, c, lines)
	for range 12 {
		o.Send("alone")
	}
	o.Send(outputtest.Numbered(120, "%d")...)
	for _, partition := range c.PartitionInfos("logs") {
		if partition.HighWatermark != 11 {
			t.Errorf("partition %d has %d records, want 11", partition.Partition, partition.HighWatermark)
		}
	}
}

func TestOnlyTheRecordsThatABrokerRefusesAreDeadLetters(t *testing.T) {
	t.Parallel()
	for _, refusal := range []*kerr.Error{kerr.MessageTooLarge, kerr.InvalidRecord} {
		c := kafkatest.Start(t, 1)
		c.Fault(kfake.Fault{Keys: produce, Err: refusal, Count: -1, When: func(r kmsg.Request) bool {
			return strings.Contains(string(batches(r)[0].Records), "bad")
		}})
		open(t, c, lines+"compression = 'none'").Expect("aadaaaad", refusal.Message, "0", "1", "bad", "3", "4", "5", "6", "bad")
		wantValues(t, c, "logs", "0", "1", "3", "4", "5", "6")
	}
}

func TestARefusedBatchIsNotOvertakenWhileItsRoundIsHandedOver(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t, 1)
	c.Fault(kfake.Fault{Keys: produce, Err: kerr.InvalidRecord, Count: -1, When: func(r kmsg.Request) bool {
		return strings.Contains(string(batches(r)[0].Records), "bad")
	}})
	o, good := open(t, c, lines+"compression = 'none'"), outputtest.Numbered(6000, "%d")
	for range 3 {
		o.Expect("aad"+strings.Repeat("a", len(good)-2), "", slices.Insert(slices.Clone(good), 2, "bad")...)
	}
	wantValues(t, c, "logs", slices.Repeat(good, 3)...)
}

func TestAnEventPastMaxRecordSizeIsADeadLetter(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t, 1)
	o := open(t, c, lines+"max_record_size = '4KiB'\nkey = '%{k}'")
	o.Expect("adda", "max_record_size", "first", strings.Repeat("x", 1<<20), `{"message":"m","k":"`+strings.Repeat("k", 5000)+`"}`, "last")
	o.Expect("ad", "MESSAGE_TOO_LARGE", "next", strings.Repeat("x", 4090)) // with its batch's header
	wantValues(t, c, "logs", "first", "last", "next")
}

func TestEventTextThatCannotNameATopicIsADeadLetter(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t, 1)
	open(t, c, "topic = '%{t}'").Expect("dddddda", "topic",
		`{"t":""}`, `{}`, `{"t":".."}`, `{"t":"a b"}`, `{"t":"logs\n"}`, `{"t":"`+strings.Repeat("x", 250)+`"}`, `{"t":"logs"}`)
}

func TestAnEmptyMessageIsNoTombstone(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t, 1)
	open(t, c, lines).Send(`{"message":""}`)
	if value := c.Records("logs")[0].Value; value == nil || len(value) > 0 {
		t.Errorf("got the value %#v", value)
	}
}

func TestAMissingTopicHoldsItsEventsUntilItExists(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t, 1, kfake.AllowAutoTopicCreation())
	o := open(t, c, "topic = '%{message}'\ncodec = 'line'")
	o.Expect("arr", "cannot produce to later: the Kafka topic does not exist", "logs", "later", "logs")
	if err := c.CreateTopic("later", 1, nil); err != nil {
		t.Fatal(err)
	}
	o.Send("later")
	wantValues(t, c, "later", "later")
	open(t, c, "topic = 'made'\ncreate_topics = true").Send("x")
}

func TestATopicThatIsMadeAgainIsProducedTo(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t, 1)
	o := open(t, c, lines)
	o.Send("old")
	if c.DeleteTopic("logs") != nil || c.CreateTopic("logs", 1, nil) != nil {
		t.Fatal("cannot make the topic again")
	}
	if o.Try("new").Verdicts != "a" {
		o.Send("new")
	}
	wantValues(t, c, "logs", "new")
}

func TestADeliveryLargerThanTheBudgetGoesInRoundsThatAreCharged(t *testing.T) {
	t.Parallel()
	const budget = 256 << 10
	c := kafkatest.Start(t, 1)
	o := outputtest.OpenWithin(t, settingstest.Build(t, Spec(), c.Setting+lines+"compression = 'none'"), budget)
	var requests atomic.Int32
	c.Fault(kfake.Fault{Keys: produce, Err: kerr.TopicAuthorizationFailed, When: func(r kmsg.Request) bool {
		if used, size := o.Account.Usage().Used, int64(batches(r)[0].Length); used < size || used > budget {
			t.Errorf("%d bytes are charged for a batch of %d", used, size)
		}
		return requests.Add(1) == 5
	}})
	texts := outputtest.Numbered(2000, "%01000d")
	first := o.Try(texts...).Verdicts
	stored := strings.Index(first, "r")
	if stored <= 0 || strings.Contains(first[stored:], "a") {
		t.Fatalf("got %s, want the first rounds accepted and the others retried", first)
	}
	o.Send(texts[stored:]...)
	wantValues(t, c, "logs", texts...)
}

func TestWriteEndsWithItsContextWhileABrokerIsSilent(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t, 1)
	ctx, cancel := context.WithCancel(t.Context())
	c.ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		cancel()
		return nil, nil, true
	})
	o := open(t, c, lines)
	if got := o.TryUntil(ctx, "unanswered"); got.Verdicts != "r" {
		t.Fatalf("got %+v", got)
	}
	o.Send("answered")
	wantValues(t, c, "logs", "answered")
}

func TestRecordsThatWereSentOutlastTheTimeoutSoThatNoneIsStoredTwice(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t, 1)
	fault := c.Fault(kfake.Fault{Keys: produce, Err: kerr.NotLeaderForPartition, Count: -1})
	o, outcome := open(t, c, lines+"timeout = '1s'"), make(chan outputtest.Outcome, 1)
	go func() { outcome <- o.Try("x") }()
	o.Log.Await("min.insync.replicas")
	fault.Remove()
	if got := <-outcome; got.Verdicts != "a" {
		t.Errorf("got %+v", got)
	}
	wantValues(t, c, "logs", "x")
}

func TestAnUnreachableBrokerIsAWarningAndARetry(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t, 1)
	c.Close()
	o := open(t, c, lines+"timeout = '1s'")
	o.Expect("r", "no Kafka broker took the records within 1s", "x")
	o.Log.Await("cannot reach a Kafka broker")
}

func TestBadSettingsAreNamed(t *testing.T) {
	outputtest.Refuses(t, Spec(), "brokers = ['localhost:9092']", map[string]string{
		"topic = 'a b'":                         "topic: \"a b\" would be refused",
		"topic = 'a'\nmax_record_size = '1GiB'": "max_record_size",
		"topic = 'a'\ntimeout = '0s'":           "timeout",
	})
}

func TestEncodingRecordsAllocatesNothingPerEvent(t *testing.T) {
	o := outputtest.Open(t, Spec(), "%s", "brokers = ['localhost:9092']\ntopic = 'logs'\nkey = '%{k}'\nheaders = { a = '%{k}' }")
	d := outputtest.Delivery(outputtest.Numbered(1000, `{"k":"%d"}`)...)
	r, err := o.Output.(*output).newRound(t.Context(), d)
	if err != nil {
		t.Fatal(err)
	}
	defer r.free()
	allocations := testing.AllocsPerRun(5, func() {
		r.reset()
		for e := range d.Events() {
			_ = r.add(e)
		}
	})
	if allocations > 50 || r.count != 1000 {
		t.Errorf("%v allocations for %d records", allocations, r.count)
	}
}

// A broker that has forgotten an idle producer takes any sequence number, so only this keeps the order.
func TestNoBatchIsSentBeforeTheOneAheadOfItIsAnswered(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t, 1)
	o := open(t, c, lines+"max_record_size = '2KiB'\ncompression = 'none'")
	o.Send("first")
	var pipelined atomic.Int64
	c.Fault(kfake.Fault{Keys: produce, Count: -1, Observe: true, When: func(r kmsg.Request) bool {
		if o.Output.(*output).client.BufferedProduceRecords() > int64(batches(r)[0].NumRecords) {
			pipelined.Add(1)
		}
		return false
	}})
	texts := outputtest.Numbered(300, "%0100d")
	o.Send(texts...)
	wantValues(t, c, "logs", append([]string{"first"}, texts...)...)
	if pipelined.Load() > 0 {
		t.Errorf("%d batches had another behind them in the client", pipelined.Load())
	}
}

func TestManyBrokersAreServedWithNoDescriptorsToSpare(t *testing.T) {
	t.Parallel()
	const brokers = 8
	c := kafkatest.Start(t, brokers, kfake.NumBrokers(brokers))
	for i := range int32(brokers) {
		if err := c.MoveTopicPartition("logs", i, i); err != nil {
			t.Fatal(err)
		}
	}
	o := open(t, c, lines)
	o.ExhaustDescriptors()
	for range 3 {
		o.Send(outputtest.Numbered(80, "%d")...)
	}
	if got := len(c.Records("logs")); got != 240 {
		t.Errorf("got %d records", got)
	}
	o.Close()

	o = open(t, c, lines)
	o.Send(outputtest.Numbered(80, "%d")...)
	if held := o.Descriptors.Usage().Used; held < brokers-4 {
		t.Errorf("connections to %d brokers hold %d descriptors", brokers, held)
	}
}
