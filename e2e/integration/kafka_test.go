//go:build integration

package integration

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/pipeline/pipeline/e2e/harness"
	"github.com/pipeline/pipeline/e2e/kafkabroker"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig/tlstest"
)

// kafka is a real broker as one test sees it.
type kafka struct {
	*kafkabroker.Broker
	*testing.T
	ca string
}

// TestKafka shares one broker among its parts, since starting one takes longer than most of them.
func TestKafka(t *testing.T) {
	if _, err := exec.LookPath("kcat"); err != nil {
		t.Fatal("these tests need kcat: install the package of that name")
	}
	authority := tlstest.New(t)
	broker := kafkabroker.StartSecure(t, authority.Cert, authority.Key)
	run := func(name string, test func(kafka)) {
		t.Run(name, func(t *testing.T) { test(kafka{broker, t, authority.CA}) })
	}
	run("kcat reads what the output writes in every codec", kcatReadsTheOutput)
	run("the input reads what kcat writes in every codec", theInputReadsKcat)
	run("only the records that the broker refuses are dead letters", refusedRecordsAreDeadLetters)
	run("every mechanism logs in over TLS, and a wrong password holds the events", wrongPasswordsHoldEvents)
	run("a missing topic and an unreachable broker hold the events", missingTopicAndBrokerHoldEvents)
	run("with start = latest, a partition that is added is read from its beginning", addedPartitionIsReadWhole)
	run("records that were deleted unread are counted and named in the status", deletedRecordsAreReported)
	run("a partition with too large a batch is named in the status, and the others go on", largeBatchIsReported)
	run("aborted transactions are left out, and the last of repeated headers wins", transactionsAndRepeatedHeaders)
	run("a refused batch is not overtaken after the broker has forgotten the producer", forgottenProducerKeepsOrder)
	run("a stalled consumer of a 1 GiB backlog stays under 64 MiB and in its group", stalledConsumerStaysSmall)
	run("a group loses nothing through a kill, a join and a broker restart", groupSurvivesChanges)
}

func (k kafka) kcat(stdin io.Reader, args ...string) string {
	k.Helper()
	if stdin != nil {
		// Or kcat's own retries, such as at a topic that is just being made, could reorder records.
		args = append(args, "-X", "enable.idempotence=true")
	}
	command := exec.Command("kcat", append([]string{"-q", "-b", k.Address}, args...)...)
	command.Stdin = stdin
	p := harness.Spawn(k.T, command)
	if status := p.Wait(); status != 0 {
		k.Fatalf("kcat %v exited with status %d", args, status)
	}
	return p.Stdout()
}

// producer starts a daemon that sends the lines of a connection to Kafka.
func (k kafka) producer(broker, keys string) (*harness.Daemon, io.Writer) {
	listen := harness.Address(k.T)
	d := harness.Start(k.T, fmt.Sprintf(`
memory.limit = "64MiB"
[[pipeline]]
name = "in"
input = [{ type = "tcp", listen = %q }]
filter = [{ type = "grok", match = ['^~ev~%%{INT:stream}'] }]
[[pipeline.output]]
type = "kafka"
brokers = [%q]
codec = "line"
%s`, listen, broker, keys))
	return d, harness.Dial(k.T, listen)
}

// consumer starts a daemon that sends a topic's records to a sink, in a group named after the topic.
func (k kafka) consumer(broker, topic string, sink *harness.Sink, inputKeys, format string) *harness.Daemon {
	return harness.Start(k.T, fmt.Sprintf(`
memory.limit = "64MiB"
[[pipeline]]
name = "out"
output = [{ type = "tcp", address = %q, codec = "line", format = %q }]
[[pipeline.input]]
type = "kafka"
brokers = [%q]
topics = [%q]
group = %[4]q
session_timeout = "6s"
%s`, sink.Address, format, broker, topic, inputKeys))
}

func (k kafka) must(err error) {
	k.Helper()
	if err != nil {
		k.Fatal(err)
	}
}

// members returns the IDs of a group's members, or none while it rebalances.
func (k kafka) members(group string) (ids []string) {
	request := kmsg.NewPtrDescribeGroupsRequest()
	request.Groups = []string{group}
	if described := k.Request(request).(*kmsg.DescribeGroupsResponse).Groups[0]; described.State == "Stable" {
		for _, member := range described.Members {
			ids = append(ids, member.MemberID)
		}
	}
	return ids
}

var kafkaCodecs = []string{"none", "gzip", "snappy", "lz4", "zstd"}

func kcatReadsTheOutput(k kafka) {
	k.CreateTopic("written", 12)
	oracle := harness.NewOracle()
	for i, codec := range kafkaCodecs {
		d, conn := k.producer(k.Address, "topic = 'written'\nkey = '%{stream}'\nheaders = { stream = 's%{stream}' }\ncompression = '"+codec+"'")
		for stream := range 10 {
			k.must(oracle.Send(conn, 10*i+stream, 1000, 200))
		}
		d.AwaitMetric(10_000, "pipeline_output_events_total")
		d.CheckMemory(64)
		d.Stop()
	}
	// Given the same keys, kcat's copy of the Java partitioner must choose the same partitions.
	var keys strings.Builder
	for stream := range 50 {
		fmt.Fprintf(&keys, "%d:kcat\n", stream)
	}
	k.kcat(strings.NewReader(keys.String()), "-P", "-t", "written", "-K:", "-X", "partitioner=murmur2")

	partitionOf := map[string]string{}
	for line := range strings.Lines(k.kcat(nil, "-C", "-t", "written", "-e", "-X", "check.crcs=true", "-f", `%p|%k|%h|%s\n`)) {
		fields := strings.Split(line, "|")
		partition, key, headers, value := fields[0], fields[1], fields[2], fields[3]
		if earlier, seen := partitionOf[key]; seen && earlier != partition {
			k.Fatalf("key %s is in partitions %s and %s", key, earlier, partition)
		}
		partitionOf[key] = partition
		if value == "kcat\n" {
			continue
		}
		oracle.Observe([]byte(value))
		if headers != "stream=s"+key || !strings.HasPrefix(value, "~ev~"+key+".") {
			k.Fatalf("got %s", line)
		}
	}
	oracle.ExactlyOnce(k.T)
}

func theInputReadsKcat(k kafka) {
	k.CreateTopic("read", 3)
	oracle, labels := harness.NewOracle(), map[string]bool{}
	for stream, codec := range kafkaCodecs {
		lines, expect := oracle.Lines(stream, 20_000, 200)
		k.kcat(bytes.NewReader(lines), "-P", "-t", "read", "-z", codec, "-k", codec, "-H", "from=kcat")
		expect()
	}
	sink := harness.NewSink(k.T, func(line []byte) {
		label, text, _ := bytes.Cut(line, []byte("|"))
		labels[string(label)] = true
		oracle.Observe(text)
	})
	const format = "%{@metadata.kafka.topic} %{@metadata.kafka.key} %{@metadata.kafka.headers.from}|%{message}"
	d := k.consumer(k.Address, "read", sink, "", format)
	oracle.ExactlyOnce(k.T)
	d.CheckMemory(64)
	d.Stop()
	sink.Close()
	for _, codec := range kafkaCodecs {
		if !labels["read "+codec+" kcat"] {
			k.Errorf("the metadata was %v", labels)
		}
	}

	// kcat, in the same group, starts from what the daemon committed.
	k.kcat(strings.NewReader("later\n"), "-P", "-t", "read")
	if got := k.kcat(nil, "-G", "read", "-e", "-X", "auto.offset.reset=earliest", "read"); got != "later\n" {
		k.Errorf("kcat got %d bytes: %.200q", len(got), got)
	}
}

func refusedRecordsAreDeadLetters(k kafka) {
	k.CreateTopic("strict", 1, "max.message.bytes", "4096", "cleanup.policy", "compact")
	oracle := harness.NewOracle()
	d, conn := k.producer(k.Address, "topic = 'strict'\nkey = '%{stream}'\ncompression = 'none'")
	for _, bad := range []string{"~ev~1 too large " + strings.Repeat("x", 5000), "no key for a compacted topic"} {
		k.must(oracle.Send(conn, 0, 100, 100))
		_, _ = fmt.Fprintln(conn, bad)
	}
	k.must(oracle.Send(conn, 0, 100, 100))
	d.AwaitMetric(2, "pipeline_dead_letters_total")
	d.AwaitMetric(300, "pipeline_output_events_total")
	if letters := d.Command("dlq", "list", "in").Stdout; strings.Count(letters, "\n") != 2 ||
		!strings.Contains(letters, "MESSAGE_TOO_LARGE") || !strings.Contains(letters, "INVALID_RECORD") {
		k.Errorf("the dead letters are %.2000s", letters)
	}
	d.Stop()
	oracle.ObserveLines([]byte(k.kcat(nil, "-C", "-t", "strict", "-e")))
	oracle.ExactlyOnce(k.T)
}

func wrongPasswordsHoldEvents(k kafka) {
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		k.CreateTopic(mechanism, 1)
		oracle := harness.NewOracle()
		login := fmt.Sprintf("tls.ca = %q\nsasl = { mechanism = %q, user = %q, password = 'wrong-secret' }\n", k.ca, mechanism, kafkabroker.User)
		producer, conn := k.producer(k.Secure, login+"topic = '"+mechanism+"'")
		consumer := k.consumer(k.Secure, mechanism, harness.NewSink(k.T, oracle.Observe), login, "%{message}")
		k.must(oracle.Send(conn, 0, 1000, 100))
		for _, d := range []*harness.Daemon{producer, consumer} {
			d.AwaitLog("Kafka refused the login")
			amend(k.T, d, "wrong-secret", kafkabroker.Password)
		}
		oracle.ExactlyOnce(k.T)
		for _, d := range []*harness.Daemon{producer, consumer} {
			d.Stop()
			if strings.Contains(d.Log(), "-secret") {
				k.Error("a password was logged")
			}
		}
	}
}

func missingTopicAndBrokerHoldEvents(k kafka) {
	oracle, nowhere := harness.NewOracle(), harness.Address(k.T)
	producer, conn := k.producer(nowhere, "topic = 'late'")
	consumer := k.consumer(nowhere, "late", harness.NewSink(k.T, oracle.Observe), "", "%{message}")
	var sending sync.WaitGroup
	sending.Go(func() {
		if err := oracle.Send(conn, 0, 60_000, 1000); err != nil {
			k.Error(err)
		}
	})
	producer.AwaitMetric(1, "pipeline_input_paused")
	for _, d := range []*harness.Daemon{producer, consumer} {
		d.AwaitLog("cannot reach a Kafka broker")
		amend(k.T, d, nowhere, k.Address)
		d.AwaitLog("the Kafka topic does not exist")
	}
	k.CreateTopic("late", 1)
	sending.Wait()
	oracle.ExactlyOnce(k.T)
	for _, d := range []*harness.Daemon{producer, consumer} {
		d.CheckMemory(64)
		d.Stop()
	}
}

func stalledConsumerStaysSmall(k kafka) {
	const streams, size, each = 8, 1024, 1 << 17 // 1 GiB
	k.CreateTopic("backlog", 12)
	oracle := harness.NewOracle()
	for stream := range streams {
		lines, expect := oracle.Lines(stream, each, size)
		k.kcat(bytes.NewReader(lines), "-P", "-t", "backlog", "-p", fmt.Sprint(stream), "-z", kafkaCodecs[1+stream%4], "-X", "linger.ms=50")
		expect()
	}
	sink := harness.NewSink(k.T, oracle.Observe)
	sink.Stall()
	d := k.consumer(k.Address, "backlog", sink, "", "%{message}")
	d.AwaitMetric(1, "pipeline_input_paused")
	d.AwaitMetric(streams*each*0.95, "pipeline_kafka_lag_records")
	before, cpu, stall := k.members("backlog"), d.CPU(), 15*time.Second
	time.Sleep(stall) // the stall itself: more than two session timeouts
	k.Logf("%v of CPU in a stall of %v", d.CPU()-cpu, stall)
	d.CheckMemory(64)

	cpu = d.CPU()
	sink.Resume()
	oracle.ExactlyOnce(k.T)
	k.Logf("%v of CPU for the backlog", d.CPU()-cpu)
	harness.Eventually(k.T, "the lag to end", func() bool { return d.Metric("pipeline_kafka_lag_records") == 0 })
	if after := k.members("backlog"); len(before) != 1 || !slices.Equal(before, after) || strings.Count(d.Log(), "partitions were") != 1 {
		k.Errorf("the group rebalanced: its members were %v, and are %v", before, after)
	}
	d.CheckMemory(64)
	d.Stop()
}

func groupSurvivesChanges(k kafka) {
	k.CreateTopic("shared", 12)
	oracle := harness.NewOracle()
	sink := harness.NewSink(k.T, oracle.Observe)
	var consumers []*harness.Daemon
	join := func() { consumers = append(consumers, k.consumer(k.Address, "shared", sink, "", "%{message}")) }
	settle := func() {
		harness.Eventually(k.T, "a stable group", func() bool { return len(k.members("shared")) == len(consumers) })
		for _, d := range consumers {
			d.AwaitMetric(d.Metric("pipeline_output_events_total")+5000, "pipeline_output_events_total")
		}
	}
	producer, conn := k.producer(k.Address, "topic = 'shared'\nkey = '%{stream}'")
	done := make(chan struct{})
	var load sync.WaitGroup
	load.Go(func() {
		keys := rand.New(rand.NewPCG(1, 2))
		for range 200_000 {
			select {
			case <-done:
				return
			case <-time.After(time.Millisecond):
			}
			if oracle.Send(conn, keys.IntN(100), 50, 200) != nil {
				return
			}
		}
	})
	stop := sync.OnceFunc(func() { close(done) })
	defer stop()

	for range 3 {
		join()
	}
	settle()
	consumers[0].Kill()
	consumers = consumers[1:]
	settle()
	join()
	settle()
	k.Terminate()
	producer.AwaitLog("cannot reach a Kafka broker")
	k.Broker.Run()
	settle()
	stop()
	load.Wait()
	oracle.AtLeastOnce(k.T)
	for _, d := range append(consumers, producer) {
		d.CheckMemory(64)
		d.Stop()
	}
	// The idempotent producer stored each event once, so only consumers repeated any.
	if stored := strings.Count(k.kcat(nil, "-C", "-t", "shared", "-e", "-f", `\n`), "\n"); stored != oracle.Report().Expected {
		k.Errorf("Kafka holds %d records", stored)
	}
}
