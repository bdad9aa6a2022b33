package kafka

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/intake/intaketest"
	"github.com/pipeline/pipeline/internal/logging/logtest"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
	"github.com/pipeline/pipeline/internal/transport/kafkaclient/kafkatest"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig/tlstest"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	logs   = "topics = ['logs']\nsession_timeout = '6s'\n"
	budget = 8 << 20
)

// member is a running input whose log is kept.
type member struct {
	*input
	*intaketest.Sink
	log *logtest.Log
}

func (m *member) Open(ctx context.Context, env sdk.Env) error {
	env.Log = m.log.Logger
	return m.input.Open(ctx, env)
}

// Run starts the input again after an error, as the engine does.
func (m *member) Run(ctx context.Context, sink sdk.Sink) error {
	for {
		if err := m.input.Run(ctx, sink); !errors.Is(err, kerr.UnknownTopicID) {
			return err
		}
	}
}

func join(t *testing.T, c *kafkatest.Cluster, text string, budget int64) *member {
	m := &member{input: settingstest.Build(t, Spec(), c.Setting+text).(*input), log: logtest.New(t)}
	m.Sink = intaketest.Run(t, m, budget)
	return m
}

// lag returns the sum over the partitions that report one, and how many do.
func (m *member) lag() (records, partitions int) {
	for _, metric := range m.Measure() {
		if metric.Name == "kafka_lag_records" {
			records += int(metric.Value)
			partitions++
		}
	}
	return records, partitions
}

// metric returns the labels and the value of each sample of a metric.
func (m *member) metric(name string) (samples string) {
	for _, metric := range m.Measure() {
		if metric.Name == name {
			samples += fmt.Sprint(metric.Labels, metric.Value)
		}
	}
	return samples
}

// awaitMetric waits until a metric has the given samples, spelled as [member.metric] does.
func (m *member) awaitMetric(t *testing.T, name, samples string) {
	t.Helper()
	await(t, name+" is "+strconv.Quote(samples), func() bool { return m.metric(name) == samples })
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// numbered returns records whose values are from, from+1 and so on, padded with zeros to a width.
func numbered(from, to, partitions, width int) (records []*kgo.Record) {
	for n := from; n < to; n++ {
		records = append(records, &kgo.Record{Partition: int32(n % partitions), Value: fmt.Appendf(nil, "%0*d", width, n)})
	}
	return records
}

// wantNumbered checks that events are those of numbered, once each and in each partition's order.
func wantNumbered(t *testing.T, events []*event.Event, from, to, partitions int) {
	t.Helper()
	seen := map[int]int{}
	for _, e := range events {
		n, err := strconv.Atoi(e.Message().String())
		if err != nil || (n-from)/partitions != seen[n%partitions] {
			t.Fatalf("event %d of its partition is %d: %v", seen[n%partitions], n, err)
		}
		seen[n%partitions]++
	}
	if len(events) != to-from {
		t.Fatalf("got %d events, want %d", len(events), to-from)
	}
}

func committed(c *kafkatest.Cluster) (total int) {
	if group := c.GroupInfo("pipeline"); group != nil {
		for _, commit := range group.Commits["logs"] {
			total += int(commit.Offset)
		}
	}
	return total
}

func TestARecordBecomesAnEventWithItsPlaceInMetadata(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t, 2)
	at := time.UnixMilli(1_700_000_000_123)
	c.Produce([]*kgo.Record{
		{Partition: 1, Timestamp: at, Value: []byte("{\n  \"n\": 12345678901234567890\n}\n")},
		{Partition: 1, Timestamp: at, Value: []byte("not JSON"), Key: []byte(`"},"x":"`), Headers: []kgo.RecordHeader{
			{Key: "a\n", Value: []byte("first")}, {Key: "c"}, {Key: "a\n", Value: []byte("b")},
		}},
		{Partition: 1, Timestamp: at, Value: []byte(`{"n":3}`), Key: make([]byte, maxLabelBytes+1)},
	})
	m := join(t, c, logs+"codec = 'json'", budget)
	events := m.Await(3)
	for i, want := range []string{
		`12345678901234567890 {"topic":"logs","partition":1,"offset":0,"timestamp":1700000000123}`,
		`not JSON {"topic":"logs","partition":1,"offset":1,"timestamp":1700000000123,"key":"\"},\"x\":\"","headers":{"c":"","a\n":"b"}}`,
		`3 {"topic":"logs","partition":1,"offset":2,"timestamp":1700000000123}`,
	} {
		e := events[i]
		if got := e.Message().String() + e.Get(event.PathOf("n")).String() + " " + e.Get(event.PathOf("@metadata", "kafka")).String(); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	m.log.Await("too large for @metadata")
}

func TestOffsetsAreCommittedOnlyOnceEventsAreSafe(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t, 3)
	c.Produce(numbered(0, 30, 3, 1))
	m := join(t, c, logs, budget)
	await(t, "the safe events are committed", func() bool { return committed(c) == 30 })

	m.Stall()
	c.Produce(numbered(30, 60, 3, 1))
	c.Produce([]*kgo.Record{{Key: []byte("a tombstone, which gives no event")}})
	await(t, "the lag shows", func() bool { records, _ := m.lag(); return records == 31 })
	heartbeats := c.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Heartbeat}, Observe: true, Count: -1})
	await(t, "a commit has been due", func() bool { return heartbeats.Hits() >= 3 })
	if got := committed(c); got != 30 {
		t.Fatalf("%d records are committed, and 30 are safe", got)
	}

	m.Resume()
	await(t, "all is committed", func() bool { return committed(c) == 61 })
	if records, partitions := m.lag(); records != 0 || partitions != 3 {
		t.Errorf("the lag is %d in %d partitions", records, partitions)
	}
}

func TestNothingIsCommittedPastABatchThatNeverBecameSafe(t *testing.T) {
	p, id := newProgress(t.Context()), partitionID{"logs", 0}
	p.start(map[partitionID]kgo.EpochOffset{id: {}})
	upTo := func(offset int64) []mark { return []mark{{p.owned[id], kgo.EpochOffset{Offset: offset}}} }
	first, second, third := p.emitted(upTo(1)), p.emitted(upTo(2)), p.emitted(upTo(3))
	first(nil)
	second(context.Canceled)
	third(nil)
	p.skipped(upTo(4))
	if got := p.owned[id].safe.Offset; got != 1 {
		t.Errorf("got offset %d, want 1", got)
	}
}

func TestAMemberThatStopsCommitsAndItsSuccessorRepeatsNothing(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t, 3, kfake.NumBrokers(3))
	for from := 0; from < 600; from += 300 {
		c.Produce(numbered(from, from+300, 3, 1))
		m := join(t, c, logs, budget)
		wantNumbered(t, m.Await(300), from, from+300, 3)
		m.Stop()
		if got, members := committed(c), len(c.GroupInfo("pipeline").Members); got != from+300 || members != 0 {
			t.Fatalf("%d records are committed, and %d members remain", got, members)
		}
	}
}

func TestANewMemberTakesHalfThePartitionsAndTheRestStay(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t, 4)
	c.Produce(numbered(0, 40, 4, 1))
	first := join(t, c, logs, budget)
	first.Await(40)
	second := join(t, c, logs, budget)
	await(t, "both have two partitions", func() bool { _, a := first.lag(); _, b := second.lag(); return a == 2 && b == 2 })
	c.Produce(numbered(40, 80, 4, 1))
	await(t, "all is committed", func() bool { return committed(c) == 80 })
	if a, b := len(first.Await(0)), len(second.Await(0)); a != 60 || b != 20 {
		t.Errorf("the members got %d and %d events, want 60 and 20", a, b)
	}
	if log := first.log.String(); strings.Count(log, "were assigned") != 1 || strings.Count(log, "were revoked") != 1 {
		t.Error("the first member did not keep its other partitions throughout")
	}
}

func TestAbortedTransactionsGiveNoEventsAndNoLag(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t, 1)
	client := c.Client(kgo.TransactionalID("test"))
	for _, step := range []struct {
		value int
		end   kgo.TransactionEndTry
	}{{9, kgo.TryAbort}, {0, kgo.TryCommit}, {9, kgo.TryAbort}, {9, kgo.TryAbort}, {1, kgo.TryCommit}} {
		if client.BeginTransaction() != nil || client.ProduceSync(t.Context(), numbered(step.value, step.value+1, 1, 1)...).FirstErr() != nil ||
			client.EndTransaction(t.Context(), step.end) != nil {
			t.Fatal("the transaction failed")
		}
	}
	m := join(t, c, logs, budget)
	await(t, "the markers are committed", func() bool { return committed(c) == 10 })
	wantNumbered(t, m.Await(2), 0, 2, 1)
}

func TestAMissingTopicIsAWarningUntilItExists(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t, 1)
	m := join(t, c, "topics = ['logs', 'later']", budget)
	m.log.Await(`the Kafka topic does not exist; create it, or correct its name" topic=later`)
	m.awaitMetric(t, "kafka_topic_blocked", "map[reason:missing topic:later] 1")
	if err := c.CreateTopic("later", 1, nil); err != nil {
		t.Fatal(err)
	}
	c.Produce(numbered(0, 3, 1, 1), kgo.DefaultProduceTopic("later"))
	wantNumbered(t, m.Await(3), 0, 3, 1)
	m.awaitMetric(t, "kafka_topic_blocked", "")
}

func TestATopicThatIsMadeAgainIsConsumedFromItsStart(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t, 1)
	c.Produce(numbered(0, 3, 1, 1))
	m := join(t, c, logs, budget)
	await(t, "the old topic is committed", func() bool { return committed(c) == 3 })
	if c.DeleteTopic("logs") != nil || c.CreateTopic("logs", 1, nil) != nil {
		t.Fatal("cannot make the topic again")
	}
	c.Produce(numbered(3, 8, 1, 1))
	wantNumbered(t, m.Await(8), 0, 8, 1)
}

func TestDeniedAccessIsAWarningUntilItIsGranted(t *testing.T) {
	t.Parallel()
	for key, denial := range map[kmsg.Key]*kerr.Error{kmsg.JoinGroup: kerr.GroupAuthorizationFailed, kmsg.Fetch: kerr.TopicAuthorizationFailed} {
		c := kafkatest.Start(t, 1)
		c.Produce(numbered(0, 3, 1, 1))
		fault := c.Fault(kfake.Fault{Keys: []kmsg.Key{key}, Err: denial, Count: -1})
		m := join(t, c, logs, budget)
		m.log.Await("Kafka denies access")
		if key == kmsg.JoinGroup {
			m.awaitMetric(t, "kafka_consumer_blocked", "map[reason:group_refused] 1")
		}
		fault.Remove()
		wantNumbered(t, m.Await(3), 0, 3, 1)
		m.awaitMetric(t, "kafka_consumer_blocked", "")
	}
}

func TestAWrongPasswordOrADeadBrokerIsAWarning(t *testing.T) {
	t.Parallel()
	authority := tlstest.New(t)
	c := kafkatest.Start(t, 1, kfake.TLS(authority.Config), kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-512", "ann", "right-secret"))
	c.Login = []kgo.Opt{kgo.DialTLSConfig(authority.Config), kgo.SASL(scram.Auth{User: "ann", Pass: "right-secret"}.AsSha512Mechanism())}
	c.Produce(numbered(0, 3, 1, 1))
	const login = logs + "tls = { ca = %q }\nsasl = { mechanism = 'SCRAM-SHA-512', user = 'ann', password = %q }"
	wrong, right := join(t, c, fmt.Sprintf(login, authority.CA, "wrong-secret"), budget), join(t, c, fmt.Sprintf(login, authority.CA, "right-secret"), budget)
	wrong.log.Await("Kafka refused the login")
	await(t, "the login is found at fault", func() bool { return wrong.access.brokers.Failure(0) == "login_refused" })
	wrong.Stop()
	if strings.Contains(wrong.log.String(), "wrong-secret") {
		t.Error("the password was logged")
	}
	wantNumbered(t, right.Await(3), 0, 3, 1)
	c.Close()
	right.log.Await("cannot reach a Kafka broker")
	right.awaitMetric(t, "kafka_consumer_blocked", "map[reason:unreachable] 1")
}

func TestAFailureToConnectNamesItsCauseAndEndsWithTheNextResponse(t *testing.T) {
	t.Parallel()
	authority := tlstest.New(t)
	c := kafkatest.Start(t, 1, kfake.TLS(authority.Config))
	for settings, reason := range map[string]string{"tls = {}": "certificate_untrusted", "": "handshake_failed"} {
		m := join(t, c, logs+settings, budget)
		await(t, "the reason is "+reason, func() bool { return m.access.brokers.Failure(0) == reason })
		m.Stop()
	}
	m := join(t, c, logs+fmt.Sprintf("tls = { ca = %q }", authority.CA), budget)
	m.access.brokers.OnBrokerConnect(kgo.BrokerMetadata{}, 0, nil, errors.New("another broker is down"))
	await(t, "the failure has ended", func() bool { return m.access.brokers.Failure(0) == "" })
}

func TestBadSettingsAreNamed(t *testing.T) {
	for text, words := range map[string]string{
		"topics = ['a']\ncodec = 'multiline'":    "codec",
		"topics = []":                            "topics",
		"topics = ['a', 'b*']":                   "topics.1",
		"topics = ['a']\ngroup = ''":             "group",
		"topics = ['a']\nsession_timeout = '0s'": "session_timeout",
	} {
		if _, err := settingstest.TryBuild(t, Spec(), "brokers = ['localhost:9092']\n"+text); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%s: got error %v, want %q in it", text, err, words)
		}
	}
}

func TestStartLatestPassesOverWhatIsThereAndNothingThatComesLater(t *testing.T) {
	t.Parallel()
	const latest = logs + "start = 'latest'"
	c := kafkatest.Start(t, 2)
	c.Produce(numbered(0, 10, 2, 1))
	first := join(t, c, latest, budget)
	fetches := c.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Observe: true, Count: -1})
	await(t, "it fetches", func() bool { return fetches.Hits() > 0 })
	c.Produce([]*kgo.Record{{Value: []byte("10")}})
	wantNumbered(t, first.Await(1), 10, 11, 2)
	first.Stop()
	if committed(c) != 11 {
		t.Fatalf("the committed offsets add up to %d", committed(c))
	}
	if strings.Contains(first.log.String(), "level=WARN") {
		t.Error("a healthy start gave a warning")
	}
	c.Produce(numbered(11, 21, 2, 1))
	second := join(t, c, latest, budget)
	wantNumbered(t, second.Await(10), 11, 21, 2)
	await(t, "all is committed", func() bool { return committed(c) == 21 })
}

func TestStartLatestReadsAllOfAPartitionOrATopicThatIsMadeLater(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t, 1)
	c.Produce(numbered(100, 110, 1, 1))
	m := join(t, c, "topics = ['logs', 'later']\nstart = 'latest'\nsession_timeout = '6s'", budget)
	await(t, "the end is committed", func() bool { return committed(c) == 10 })
	m.log.Await("the Kafka topic does not exist")

	grow := kmsg.NewPtrCreatePartitionsRequest()
	grow.Topics = []kmsg.CreatePartitionsRequestTopic{{Topic: "logs", Count: 2}}
	if _, err := grow.RequestWith(t.Context(), c.Client()); err != nil || c.CreateTopic("later", 1, nil) != nil {
		t.Fatalf("cannot add the partition and the topic: %v", err)
	}
	c.Produce([]*kgo.Record{{Partition: 1, Value: []byte("1")}, {Topic: "later", Value: []byte("0")}})
	wantNumbered(t, m.Await(2), 0, 2, 2)
}

func TestRecordsThatKafkaDeletedUnreadAreCountedOnce(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t, 1)
	consume := func(deleteTo int64, end int, wantLost string) *member {
		if err := c.DeleteRecords("logs", 0, deleteTo); err != nil {
			t.Fatal(err)
		}
		m := join(t, c, logs, budget)
		await(t, "all is committed", func() bool { _, partitions := m.lag(); return partitions == 1 && committed(c) == end })
		m.Stop()
		if got := m.metric("kafka_lost_records_total"); got != "map[topic:logs] "+wantLost {
			t.Errorf("the lost records are %s, want %s", got, wantLost)
		}
		return m
	}
	c.Produce(numbered(0, 10, 1, 1))
	wantNumbered(t, consume(3, 10, "0").Await(7), 3, 10, 1) // the group was not there to lose any
	c.Produce(numbered(10, 30, 1, 1))
	consume(30, 30, "20").log.Await("Kafka deleted records before they were consumed")
	c.Produce(numbered(30, 31, 1, 1))
	consume(30, 31, "0")
}

func TestReadingFollowsTheLeaders(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t, 6, kfake.NumBrokers(3))
	m := join(t, c, logs, 64<<20)
	for from := 0; from < 300; from += 60 {
		c.Produce(numbered(from, from+60, 6, 1))
		m.Await(from + 1)
		c.ShufflePartitionLeaders()
	}
	wantNumbered(t, m.Await(300), 0, 300, 6)
}

func TestANewLeaderThatLostRecordsIsReadFromWhereItsLogDiverges(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t, 1, kfake.NumBrokers(2))
	c.Produce(numbered(0, 10, 1, 1))
	m := join(t, c, logs, budget)
	m.Await(10)
	c.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		response := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		response.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{
			Topic: "logs", Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: 7}},
		}}
		return response, nil, true
	})
	if err := c.MoveTopicPartition("logs", 0, 1-c.LeaderFor("logs", 0)); err != nil {
		t.Fatal(err)
	}
	wantNumbered(t, m.Await(13)[10:], 7, 10, 1)
	m.log.Await("Kafka has lost records that were consumed")
}
