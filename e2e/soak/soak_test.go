//go:build soak

package soak

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pipeline/pipeline/e2e/harness"
	"github.com/pipeline/pipeline/internal/transport/kafkaclient/kafkatest"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig/tlstest"
)

var (
	duration = flag.Duration("time", 10*time.Minute, "how long faults are inflicted")
	limit    = flag.Int64("limit", 64, "the memory limit, in MiB")
	seed     = flag.Uint64("seed", 1, "decides the configs, the faults, and what is sent")

	//go:embed soak.toml
	template string
)

const (
	partitions  = 3
	connections = 3 // of each kind of sender that has them
	// recovery is how long a stall may go on after its cause: the longest backoff, a Kafka session
	// and a Beats timeout, with room for a slow machine.
	recovery = 45 * time.Second
)

type soak struct {
	t           *testing.T
	random      *rand.Rand
	oracle      *harness.Oracle
	daemon      *harness.Daemon
	destination *destination
	authority   tlstest.Authority
	producer    *kgo.Client
	disk        string // for the data directory
	files       string // for dictionaries
	addresses   map[string]string
	settings    []string // placeholders of the config, each followed by its value
	senders     []*sender

	life          atomic.Pointer[life]
	streams       atomic.Int64
	kinds         sync.Map // the kind of sender, by stream
	refused       sync.Map // the number of the first event that got 429, by stream
	stops         atomic.Int64
	halfLines     map[string]bool // guarded by the destination
	flooding      atomic.Bool
	crowds        sync.WaitGroup
	crowdServed   atomic.Int64 // connections that were read to their end
	round         int
	config        string
	descriptors   int
	peak          int64
	slowest       time.Duration
	slowestCause  string
	neighbourWait time.Duration // the longest; only watchNeighbour writes it
	counts        map[string]int
}

func TestSoak(t *testing.T) {
	s := newSoak(t)
	s.start()
	ctx, stopSending := context.WithCancel(t.Context())
	var senders sync.WaitGroup
	defer senders.Wait()
	defer func() { s.daemon.Kill() }()
	defer stopSending()
	for _, sender := range s.senders {
		senders.Go(func() { sender.run(ctx) })
	}

	senders.Go(func() { s.watchNeighbour(ctx) })

	s.awaitRecovery("the start")
	for began := time.Now(); time.Since(began) < *duration && !t.Failed(); {
		s.awaitRecovery(s.inflict())
	}

	stopSending()
	senders.Wait()
	s.stop()
	s.start()
	s.awaitAllEvents()
	s.stop()
	s.checkUnexpectedEvents()
	s.checkCompressedFiles()
	t.Logf("seed %d, %v: peak resident memory %.1f MiB of %d, slowest recovery %.1f s (%s), "+
		"the neighbour's longest wait %.1f s, drawn: %v",
		*seed, *duration, s.peakMiB(), *limit, s.slowest.Seconds(), s.slowestCause, s.neighbourWait.Seconds(), s.counts)
}

func newSoak(t *testing.T) *soak {
	s := &soak{t: t, random: rand.New(rand.NewPCG(*seed, 0)), oracle: harness.NewOracle(), authority: tlstest.New(t),
		files: t.TempDir(), disk: harness.SmallDisk(t, 288+int(*limit)), addresses: map[string]string{}, counts: map[string]int{}, halfLines: map[string]bool{}}
	s.checkEveryFilterIsDrawn()
	s.destination = newDestination(s.observe)
	server := httptest.NewUnstartedServer(s.destination)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true) // for gRPC
	server.Start()
	t.Cleanup(server.Close)
	cluster := kafkatest.Start(t, partitions)
	s.producer = cluster.Client()
	s.settings = []string{
		"@DATA@", s.disk + "/data", "@LIMIT@", fmt.Sprint(*limit), "@CERT@", s.authority.Cert, "@KEY@", s.authority.Key,
		"@PLUGIN@", harness.Build(t, "./e2e/soak/plugin"), "@DESTINATION@", server.URL,
		"@BROKERS@", strings.TrimSpace(cluster.Setting), "@forward@", harness.Address(t),
	}
	listen := func(name string) {
		s.addresses[name] = harness.Address(t)
		s.settings = append(s.settings, "@"+name+"@", s.addresses[name])
	}
	listen("neighbour")
	listen("heartbeats") // where nothing listens
	for _, name := range drawnPipelines {
		listen(name + " crowd")
	}
	for _, kind := range append([]string{"http", "https", "beats", "beats+tls", "tcp", "tls", "udp", "kafka"}, drawnPipelines...) {
		listen(kind)
		senders := connections
		if kind == "udp" || kind == "kafka" {
			senders = 1
		}
		for range senders {
			s.senders = append(s.senders, &sender{soak: s, kind: kind, random: rand.New(rand.NewPCG(*seed, uint64(1+len(s.senders))))})
		}
	}
	s.addShippers()
	s.addFileWriters()
	s.daemon = harness.New(t, s.drawConfig())
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the last config:\n%s", s.config)
		}
	})
	return s
}

// observe sets aside the half line that a TCP sender may be caught in by a stop, which is delivered
// with a tag. There can be one for each such sender and stop.
func (s *soak) observe(route string, lines []byte) {
	if route == "spare" || route == "lookup" {
		return
	}
	for line := range bytes.Lines(lines) {
		if !bytes.Contains(line, []byte("~")) && bytes.Contains(line, []byte(`"noise"`)) { // for the drop filter
			continue
		}
		if route != "streams" || !bytes.Contains(line, []byte(`"_truncated"`)) && !bytes.Contains(line, []byte(`"_jsonparsefailure"`)) {
			s.oracle.Observe(line)
			continue
		}
		s.halfLines[string(line)] = true
		if len(s.halfLines) > (2*connections+1)*int(s.stops.Load()) {
			s.t.Errorf("a line was truncated with no stop to explain it: %.200s", line)
		}
	}
}

// drawConfig returns a config whose dictionaries and patterns fit in the limit. Of any other, `check` says
// that the limit is not promised.
func (s *soak) drawConfig() string {
	placeholders := strings.NewReplacer(append(s.settings, "@ROUND@", fmt.Sprint(s.round))...)
	for {
		counts := maps.Clone(s.counts)
		s.config = placeholders.Replace(template + s.drawPipelines())
		if err := os.WriteFile(filepath.Join(s.files, "pipelines.toml"), []byte(s.config), 0o600); err != nil {
			s.t.Fatal(err)
		}
		verdict := harness.Run(s.t, s.files, "", "check")
		if verdict.Status != 0 {
			s.t.Fatalf("check refused the config: %s", verdict.Stderr)
		}
		if !strings.Contains(verdict.Stdout+verdict.Stderr, "is too small for the filters") {
			return s.config
		}
		s.counts = counts
		s.counts["too large for the limit"]++
	}
}

// awaitRecovery waits until every sender is served again and every route delivers.
func (s *soak) awaitRecovery(cause string) {
	began, waiting := time.Now(), map[string]func() bool{}
	for i, sender := range s.senders {
		before := sender.progress.Load()
		waiting[fmt.Sprintf("%s sender %d", sender.kind, i)] = func() bool { return sender.progress.Load() > before+1 }
	}
	for _, route := range routes {
		before := s.destination.served(route)
		waiting["route "+route] = func() bool { return s.destination.served(route) > before+1 }
	}
	// These senders make progress whether or not the daemon reads.
	for _, input := range []string{"generator", "renamed", "copied", "pipeline", "kafka", "tcp", "tls", "udp", "gelf", "gelf-udp"} {
		taken := func() float64 { return s.daemon.Metric("pipeline_input_events_total", `input="`+input+`"`) }
		before := taken()
		waiting["the "+input+" input"] = func() bool { return taken() > before }
	}
	waiting["the crowd"] = crowdGone(&s.crowds)
	var last string
	explained := false
	// A crowd is up to 100 MB, which slow filters may need minutes for. It is stalled only if it stops shrinking.
	advanced, served := began, s.crowdServed.Load()
	for name, recovered := range waiting {
		for !recovered() {
			last = name
			time.Sleep(100 * time.Millisecond)
			if s.crowdServed.Load() > served {
				advanced, served = time.Now(), s.crowdServed.Load()
			}
			if time.Since(advanced) > recovery/3 && !explained {
				explained = true
				s.t.Logf("%s is slow to recover from %s\n%s", name, cause, s.status())
			}
			if time.Since(advanced) > recovery {
				s.t.Fatalf("%s is still stalled %v after %s\n%s", name, recovery, cause, s.status())
			}
		}
	}
	if report := s.oracle.Report(); report.Altered > 0 || report.Reordered > 0 {
		s.t.Fatalf("after %s: %v", cause, report)
	}
	s.checkMemory()
	took := time.Since(began)
	if took > s.slowest {
		s.slowest = took
		s.slowestCause = last + " after " + cause
	}
	s.t.Logf("%s: flowing after %.1f s, %s last; peak %.1f MiB", cause, took.Seconds(), cmp.Or(last, "none"), s.peakMiB())
}

// awaitAllEvents waits for every acknowledged event, and says whose are missing if some never come.
func (s *soak) awaitAllEvents() {
	defer func() {
		missing := map[string]int{}
		for stream, report := range s.oracle.Streams() {
			if report.Missing > 0 {
				missing[s.kindOf(stream)] += report.Missing
			}
		}
		if len(missing) > 0 {
			s.t.Logf("missing events, by sender: %v\n%s", missing, s.status())
		}
	}()
	s.oracle.AtLeastOnce(s.t)
}

// newStream numbers a connection of a kind of sender.
func (s *soak) newStream(kind string) int {
	stream := int(s.streams.Add(1))
	s.kinds.Store(stream, kind)
	return stream
}

func (s *soak) kindOf(stream int) string {
	kind, _ := s.kinds.Load(stream)
	return kind.(string)
}

func (s *soak) status() string { return s.daemon.Command("status").Stdout }

func (s *soak) checkMemory() { s.checkPeak(s.daemon.PeakMemory()) }

func (s *soak) checkPeak(peak int64) {
	s.peak = max(s.peak, peak)
	if s.peak > *limit<<20 {
		s.t.Fatalf("the peak resident memory is %.1f MiB, above the limit of %d", s.peakMiB(), *limit)
	}
}

func (s *soak) peakMiB() float64 { return float64(s.peak) / (1 << 20) }
