package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pipeline/pipeline/e2e/harness"
	"github.com/pipeline/pipeline/internal/transport/kafkaclient/kafkatest"
)

func awaitStatusText(t *testing.T, d *harness.Daemon, text string) {
	t.Helper()
	harness.Eventually(t, "the status to say "+text, func() bool { return strings.Contains(d.Command("status").Stdout, text) })
}

func TestALineThatOutgrowsItsQueueStopsTheOutputUntilItMayBecomeADeadLetter(t *testing.T) {
	var delivered atomic.Int64
	input := harness.Address(t)
	sink := harness.NewSink(t, func([]byte) { delivered.Add(1) })
	config := func(whenOversized string) string {
		return fmt.Sprintf(`
memory.limit = "64MiB"
[[pipeline]]
name = "p"
queue = "wal"
dead_letters.max_size = "1MiB"
input = [{ type = "http", listen = %q }]
filter = [{ type = "mutate", copy = { message = "event.original" } }]
output = [{ type = "tcp", address = %q, when_oversized = %q }]
`, input, sink.Address, whenOversized)
	}
	sendAroundAnOversizedLine := func() {
		for _, body := range []string{"before", strings.Repeat("\x00", 1_000_000), "after"} { // JSON takes six bytes for each zero
			expectPost(t, 200, "ok", "http://"+input, body)
		}
	}
	awaitDelivered := func(want int64) {
		t.Helper()
		harness.Eventually(t, fmt.Sprint(want, " events"), func() bool { return delivered.Load() == want })
	}
	d := harness.Start(t, config("stop"))
	sendAroundAnOversizedLine()
	awaitStatusText(t, d, `when_oversized = "dead_letter"`)
	awaitDelivered(1)
	if !d.Reload(config("dead_letter")) {
		t.Fatal("the reload failed")
	}
	awaitDelivered(2)

	sendAroundAnOversizedLine()
	awaitStatusText(t, d, "the dead letters have reached their limit")
	awaitDelivered(3)
	if err := os.RemoveAll(filepath.Join(d.Dir, "data", "dead-letters")); err != nil {
		t.Fatal(err)
	}
	awaitDelivered(4)
	d.CheckMemory(64)
	d.Stop()
}

func TestADeadBestEffortOutputDoesNotHoldUpAKafkaInput(t *testing.T) {
	oracle := harness.NewOracle()
	cluster := kafkatest.Start(t, 1)
	records := make([]*kgo.Record, 30_000)
	for i := range records {
		text, _ := oracle.Issue(nil, 0, 50)
		records[i] = &kgo.Record{Value: text}
	}
	cluster.Produce(records)
	oracle.Expect(0, 0, len(records))
	healthy := harness.NewSink(t, oracle.Observe)
	d := harness.Start(t, fmt.Sprintf(`
shutdown_timeout = "500ms"
[[pipeline]]
name = "p"
output = [
  { type = "tcp", name = "healthy", address = %q, codec = "line" },
  { type = "tcp", name = "dead", address = %q, when_full = "drop" },
]
[[pipeline.input]]
type = "kafka"
topics = ["logs"]
%s`, healthy.Address, harness.Address(t), cluster.Setting))
	oracle.ExactlyOnce(t)
	harness.Eventually(t, "every offset to be committed", func() bool {
		lag, found := d.LookupMetric("pipeline_kafka_lag_records")
		return found && lag == 0
	})
	d.Stop()
}
