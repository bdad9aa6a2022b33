package main

import (
	"bytes"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"time"

	"github.com/pipeline/pipeline/e2e/harness"
	"github.com/pipeline/pipeline/e2e/kafkabroker"
)

// kafkaRounds is how often the corpus is sent to make a topic.
const kafkaRounds = 200

// kafkaBench is a real broker, which shares the machine with whoever is measured.
type kafkaBench struct {
	*kafkabroker.Broker
	job    job
	data   []byte
	topics int
}

// kafka measures both directions beside kcat: idempotent, acknowledged by all replicas, with snappy.
func (b *bench) kafka() {
	for _, program := range []string{"kcat", "mvn"} {
		if _, err := exec.LookPath(program); err != nil {
			fmt.Printf("\nKafka is not measured: %v\n", err)
			return
		}
	}
	must(func(t harness.T) {
		k := &kafkaBench{Broker: kafkabroker.Start(t), job: relayJob()}
		k.data = bytes.Join(k.job.lines, nil)
		k.kcatProduces() // to warm the broker's JVM
		produced := b.compare(k.weProduce, k.kcatProduces)
		consumed := b.compare(k.weConsume, k.kcatConsumes)
		table("Kafka, thousands of events a second (CPU seconds per million)", "Direction", "pipeline", "kcat")
		row("produce", produced[0].String(), produced[1].String())
		row("consume", consumed[0].String(), consumed[1].String())
	})
}

func (k *kafkaBench) newTopic() string {
	k.topics++
	topic := fmt.Sprint("bench", k.topics)
	k.CreateTopic(topic, 6)
	return topic
}

func (k *kafkaBench) lines() io.Reader {
	var rounds []io.Reader
	for range kafkaRounds {
		rounds = append(rounds, bytes.NewReader(k.data))
	}
	return io.MultiReader(rounds...)
}

func (k *kafkaBench) weProduce() (r result) {
	must(func(t harness.T) {
		listen := harness.Address(t)
		d := harness.Start(t, template(t, "configs/produce.toml", listen, k.Address, "@TOPIC@", k.newTopic()))
		began := time.Now()
		if _, err := io.Copy(harness.Dial(t, listen), k.lines()); err != nil {
			t.Fatalf("%v", err)
		}
		d.AwaitMetric(kafkaRounds*corpusLines, "pipeline_output_events_total")
		r = result{events: kafkaRounds * corpusLines, elapsed: time.Since(began), cpu: d.CPU()}
	})
	return r
}

func (k *kafkaBench) kcatProduces() result {
	return k.kcat(k.lines(), "-P", "-t", k.newTopic(), "-z", "snappy", "-X", "enable.idempotence=true", "-X", "linger.ms=5")
}

// weConsume counts from the start of the process, so joining the group is included.
func (k *kafkaBench) weConsume() (r result) {
	k.kcatProduces()
	must(func(t harness.T) {
		sink := newSink(t, k.job.check, 5*time.Millisecond)
		d := harness.New(t, template(t, "configs/consume.toml", k.Address, sink.address, "@TOPIC@", fmt.Sprint("bench", k.topics)))
		began := time.Now()
		d.Start()
		r = result{events: kafkaRounds * corpusLines, elapsed: sink.await(t, kafkaRounds*corpusLines).Sub(began), cpu: d.CPU()}
	})
	return r
}

// kcatConsumes reads the latest topic with no group, and throws the events away.
func (k *kafkaBench) kcatConsumes() result {
	return k.kcat(nil, "-C", "-q", "-t", fmt.Sprint("bench", k.topics), "-c", fmt.Sprint(kafkaRounds*corpusLines),
		// With its default queue, librdkafka pauses for a second whenever that fills.
		"-X", "queued.min.messages=10000000", "-X", "queued.max.messages.kbytes=2000000")
}

func (k *kafkaBench) kcat(stdin io.Reader, args ...string) (r result) {
	must(func(t harness.T) {
		var stderr bytes.Buffer
		command := exec.Command("kcat", slices.Concat([]string{"-b", k.Address}, args)...)
		command.Stdin, command.Stderr = stdin, &stderr
		began := time.Now()
		if err := command.Run(); err != nil {
			t.Fatalf("kcat: %v: %s", err, stderr.Bytes())
		}
		state := command.ProcessState
		r = result{events: kafkaRounds * corpusLines, elapsed: time.Since(began), cpu: state.UserTime() + state.SystemTime()}
	})
	return r
}
