package e2e

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pipeline/pipeline/e2e/harness"
	"github.com/pipeline/pipeline/internal/transport/kafkaclient/kafkatest"
)

func startKafkaExample(t *testing.T, name string, env ...string) *harness.Daemon {
	config, err := os.ReadFile(filepath.Join(harness.Root(t), "examples", name))
	if err != nil {
		t.Fatal(err)
	}
	d := harness.New(t, string(config))
	d.Prepare = func(command *exec.Cmd) { command.Env = append(append(command.Env, env...), "ADMIN_LISTEN="+d.Admin) }
	d.Start()
	return d
}

func TestTheTwoKafkaExamplesCarryEventsFromASenderToTheIndex(t *testing.T) {
	oracle := harness.NewOracle()
	index := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		for lines := strings.Split(string(body), "\n"); len(lines) > 1; lines = lines[2:] {
			var document struct{ Message string }
			if json.Unmarshal([]byte(lines[1]), &document) != nil || !strings.HasPrefix(document.Message, "~") || !strings.Contains(lines[0], `"_id":"logs-`) {
				t.Errorf("got %s", lines[:2])
			}
			oracle.Observe([]byte(document.Message))
		}
		_, _ = io.WriteString(w, `{"errors":false}`)
	}))
	defer index.Close()
	broker, listen := "KAFKA_BROKER="+kafkatest.Start(t, 4).ListenAddrs()[0], harness.Address(t)
	ingest := startKafkaExample(t, "kafka-ingest.toml", broker, "HTTP_LISTEN="+listen, "BEATS_LISTEN="+harness.Address(t))
	process := startKafkaExample(t, "kafka-process.toml", broker, "OPENSEARCH_URL="+index.URL)

	for host := range 10 {
		var body strings.Builder
		lines, expect := oracle.Lines(host, 500, 100)
		for line := range strings.FieldsSeq(string(lines)) {
			fmt.Fprintf(&body, `{"host":{"name":"web-%d"},"message":%q}`+"\n", host, line)
		}
		response, err := http.Post("http://"+listen, "application/x-ndjson", strings.NewReader(body.String()))
		if err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusOK {
			t.Fatalf("got %v, %v", response, err)
		}
		expect()
	}
	oracle.ExactlyOnce(t)
	ingest.Stop()
	process.Stop()
}

func TestAKafkaConsumerCommitsNothingUndeliveredThroughAStopAndAKill(t *testing.T) {
	t.Parallel()
	const partitions = 4
	count, oracle, cluster := harness.Scale(100_000, 1<<20), harness.NewOracle(), kafkatest.Start(t, partitions)
	for partition := range partitions {
		records := make([]*kgo.Record, count/partitions)
		for i := range records {
			text, _ := oracle.Issue(nil, partition, 1024)
			records[i] = &kgo.Record{Partition: int32(partition), Value: text}
		}
		cluster.Produce(records, kgo.ProducerBatchCompression(kgo.ZstdCompression()))
		oracle.Expect(partition, 0, len(records))
	}
	sink := harness.NewSink(t, oracle.Observe)
	sink.Close()
	d := harness.New(t, fmt.Sprintf(`
memory.limit = "64MiB"
shutdown_timeout = "1s"
[[pipeline]]
name = "process"
output = [{ type = "tcp", address = %q, codec = "line" }]
[[pipeline.input]]
type = "kafka"
topics = ["logs"]
session_timeout = "2s"
%s`, sink.Address, cluster.Setting))

	for _, end := range []func(){func() { d.Stop() }, func() { d.Kill() }} {
		d.Start()
		d.AwaitMetric(1, "pipeline_input_paused")
		d.AwaitMetric(float64(count), "pipeline_kafka_lag_records")
		d.CheckMemory(64)
		end()
		// Nothing but Kafka is left to bring the events back.
		if err := os.RemoveAll(filepath.Join(d.Dir, "data")); err != nil {
			t.Fatal(err)
		}
	}
	sink.Listen()
	d.Start()
	oracle.AtLeastOnce(t)
	harness.Eventually(t, "the lag to end", func() bool { return d.Metric("pipeline_kafka_lag_records") == 0 })
	t.Logf("%v of CPU", d.CPU())
	d.CheckMemory(64)
	d.Stop()
}

func startSmallestKafkaConsumer(t *testing.T, cluster *kafkatest.Cluster) *harness.Daemon {
	return harness.Start(t, fmt.Sprintf(`
memory.limit = "64MiB"
[[pipeline]]
name = "process"
output = [{ type = "tcp", address = %q, codec = "line" }]
[[pipeline.input]]
type = "kafka"
topics = ["logs"]
%s`, harness.NewSink(t, func([]byte) {}).Address, cluster.Setting))
}

// A decoded view of a tiny record, or of a header, would take twenty times its bytes.
func TestAKafkaConsumerStaysUnderItsLimitHoweverDenseTheRecords(t *testing.T) {
	t.Parallel()
	const large, tiny, crowded = 8000, 200_000, 40
	cluster := kafkatest.Start(t, 1)
	produce := func(count int, record kgo.Record, codec kgo.CompressionCodec, batchSize int32) {
		records := make([]*kgo.Record, count)
		for i := range records {
			records[i] = new(record)
		}
		cluster.Produce(records, kgo.ProducerBatchCompression(codec), kgo.ProducerBatchMaxBytes(batchSize))
	}
	produce(large, kgo.Record{Value: bytes.Repeat([]byte("x"), 2000)}, kgo.NoCompression(), 64<<10)
	produce(tiny, kgo.Record{Value: []byte("x")}, kgo.NoCompression(), 1_000_000)
	produce(crowded, kgo.Record{Value: []byte("x"), Headers: make([]kgo.RecordHeader, 100_000)}, kgo.ZstdCompression(), 3_000_000)
	d := startSmallestKafkaConsumer(t, cluster)
	d.AwaitMetric(large+tiny+crowded, "pipeline_output_events_total")
	d.CheckMemory(64)
	d.Stop()
}

func TestTheSmallestKafkaConsumerTakesTheOutputsLargestBatches(t *testing.T) {
	const count = 40_000
	cluster, listen := kafkatest.Start(t, 1), harness.Address(t)
	producer := harness.Start(t, fmt.Sprintf(`
[[pipeline]]
name = "ingest"
input = [{ type = "tcp", listen = %q }]
[[pipeline.output]]
type = "kafka"
topic = "logs"
codec = "line"
batch.linger = "500ms"
%s`, listen, cluster.Setting))
	var lines bytes.Buffer
	for _, words := range []int{2, 4} { // as many records as a batch may have, and then as many bytes too
		for range count {
			for range words {
				lines.WriteString(rand.Text())
			}
			lines.WriteByte('\n')
		}
	}
	if _, err := lines.WriteTo(harness.Dial(t, listen)); err != nil {
		t.Fatal(err)
	}
	producer.AwaitMetric(2*count, "pipeline_output_events_total")
	producer.Stop()
	consumer := startSmallestKafkaConsumer(t, cluster)
	consumer.AwaitMetric(2*count, "pipeline_output_events_total")
	consumer.CheckMemory(64)
	consumer.Stop()
}
