// Package kafkabroker installs Apache Kafka with Maven, and runs one broker in KRaft mode on loopback
// for tests and the benchmark. It needs mvn, and Java 17 or later.
package kafkabroker

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/pipeline/pipeline/e2e/harness"
)

// The login of the secure listener, for PLAIN and for both kinds of SCRAM.
const (
	User     = "tester"
	Password = "tester-secret"
)

//go:embed pom.xml
var pom []byte

// Broker is a cluster of one, which is killed when the test ends. It keeps its data across restarts,
// and creates no topic by itself.
type Broker struct {
	*harness.Process
	// Address is the listener without TLS or a login, and Secure the one with both, if there is one.
	Address, Secure string

	t         harness.T
	dir, jars string
}

// Start returns a broker that is ready.
func Start(t harness.T) *Broker {
	t.Helper()
	return StartSecure(t, "", "")
}

// StartSecure is [Start] with a second listener, given the files of a PEM certificate and its PKCS 8 key.
func StartSecure(t harness.T, cert, key string) *Broker {
	t.Helper()
	b := &Broker{t: t, Address: harness.Address(t), dir: t.TempDir(), jars: install(t)}
	b.write("server.properties", []byte(b.properties(cert, key)))
	format := b.java("kafka.tools.StorageTool", "format", "--config", "server.properties", "--cluster-id", "cGlwZWxpbmUtdGVzdHMtMQ")
	for _, hash := range []string{"256", "512"} {
		format.Args = append(format.Args, "--add-scram", fmt.Sprintf("SCRAM-SHA-%s=[name=%s,password=%s]", hash, User, Password))
	}
	if out, err := format.CombinedOutput(); err != nil {
		t.Fatalf("formatting Kafka's storage, which needs Java 17 or later: %v\n%s", err, out)
	}
	b.Run()
	return b
}

// install returns the folder of Kafka's jars.
func install(t harness.T) string {
	t.Helper()
	jars := filepath.Join(harness.Root(t), ".cache", fmt.Sprintf("kafka-%.4x", sha256.Sum256(pom)))
	if _, err := os.Stat(jars); err == nil {
		return jars
	}
	// The folder gets its name only once it is whole.
	partial := fmt.Sprint(jars, ".", os.Getpid())
	defer os.RemoveAll(partial)
	if err := errors.Join(os.MkdirAll(partial, 0o750), os.WriteFile(filepath.Join(partial, "pom.xml"), pom, 0o600)); err != nil {
		t.Fatalf("%v", err)
	}
	maven := exec.Command("mvn", "--batch-mode", "--quiet", "-DoutputDirectory=.",
		"org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies")
	maven.Dir = partial
	if out, err := maven.CombinedOutput(); err != nil {
		t.Fatalf("installing Kafka, which needs Maven: %v\n%s", err, out)
	}
	if err := os.Rename(partial, jars); err != nil && !errors.Is(err, os.ErrExist) {
		t.Fatalf("%v", err)
	}
	return jars
}

func (b *Broker) properties(cert, key string) string {
	controller, listeners, security := harness.Address(b.t), "PLAINTEXT://"+b.Address, ""
	if cert != "" {
		b.Secure = harness.Address(b.t)
		b.write("keystore.pem", append(b.read(key), b.read(cert)...))
		listeners += ",SASL_SSL://" + b.Secure
		security = `
ssl.keystore.type=PEM
ssl.keystore.location=keystore.pem
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_` + User + `="` + Password + `";
listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
`
	}
	return `
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@` + controller + `
controller.listener.names=CONTROLLER
listeners=CONTROLLER://` + controller + "," + listeners + `
advertised.listeners=` + listeners + `
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL
log.dirs=data
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
producer.id.expiration.check.interval.ms=500
group.initial.rebalance.delay.ms=0
log.cleaner.dedupe.buffer.size=8388608
` + security
}

func (b *Broker) read(path string) []byte {
	text, err := os.ReadFile(path)
	if err != nil {
		b.t.Fatalf("%v", err)
	}
	return text
}

func (b *Broker) write(name string, text []byte) {
	if err := os.WriteFile(filepath.Join(b.dir, name), text, 0o600); err != nil {
		b.t.Fatalf("%v", err)
	}
}

func (b *Broker) java(args ...string) *exec.Cmd {
	// The quick compiler alone starts sooner, and leaves more of a small machine to what is measured.
	options := []string{"-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", filepath.Join(b.jars, "*")}
	command := exec.Command("java", append(options, args...)...)
	command.Dir = b.dir
	return command
}

// Run starts the broker again after Terminate or Kill, and waits until it is ready.
func (b *Broker) Run() {
	b.t.Helper()
	b.Process = harness.Spawn(b.t, b.java("kafka.Kafka", "server.properties"))
	b.AwaitLog("Kafka Server started")
}

// Request sends one request with a client of its own.
func (b *Broker) Request(request kmsg.Request) kmsg.Response {
	b.t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Address), kgo.MetadataMinAge(50*time.Millisecond))
	if err != nil {
		b.t.Fatalf("%v", err)
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
	defer cancel()
	response, err := client.Request(ctx, request)
	if err != nil {
		b.t.Fatalf("asking Kafka for %s: %v", kmsg.NameForKey(request.Key()), err)
	}
	return response
}

// CreateTopic creates a topic, with settings given as a name followed by its value.
func (b *Broker) CreateTopic(name string, partitions int, settings ...string) {
	b.t.Helper()
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: int32(partitions), ReplicationFactor: 1}
	for i := 0; i+1 < len(settings); i += 2 {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: settings[i], Value: &settings[i+1]})
	}
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = append(request.Topics, topic)
	if err := kerr.ErrorForCode(b.Request(request).(*kmsg.CreateTopicsResponse).Topics[0].ErrorCode); err != nil {
		b.t.Fatalf("creating the topic %s: %v", name, err)
	}
	ask := kmsg.NewPtrMetadataRequest()
	ask.Topics = []kmsg.MetadataRequestTopic{{Topic: &name}}
	harness.Eventually(b.t, "the topic "+name, func() bool {
		return len(b.Request(ask).(*kmsg.MetadataResponse).Topics[0].Partitions) == partitions
	})
}
