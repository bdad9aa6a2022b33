package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pipeline/pipeline/e2e/harness"
	"github.com/pipeline/pipeline/internal/shipper"
)

// shippingRig is a daemon at the least limit, whose destination is stalled until resume.
type shippingRig struct {
	t        *testing.T
	protocol shipper.Protocol
	address  string
	daemon   *harness.Daemon
	oracle   *harness.Oracle
	resume   func()

	streams, sent atomic.Int64
	stopping      atomic.Bool
	senders       sync.WaitGroup
}

func newShippingRig(t *testing.T, protocol shipper.Protocol, queue string) *shippingRig {
	resumed := make(chan struct{})
	r := &shippingRig{t: t, protocol: protocol, address: harness.Address(t), oracle: harness.NewOracle(), resume: sync.OnceFunc(func() { close(resumed) })}
	destination := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		<-resumed
		body, err := io.ReadAll(request.Body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		r.oracle.ObserveLines(body)
	}))
	t.Cleanup(destination.Close)
	t.Cleanup(r.resume)
	t.Cleanup(r.senders.Wait)
	t.Cleanup(func() { r.stopping.Store(true) })
	r.daemon = harness.Start(t, fmt.Sprintf("memory.limit = '64MiB'\n[[pipeline]]\nname = 'p'\n%s\ninput = [{ %s }]\noutput = [{ type = 'http', url = %q }]",
		queue, fmt.Sprintf(protocol.Keys, r.address), destination.URL))
	return r
}

// flood starts 200 senders, and returns once they have been pushed back.
func (r *shippingRig) flood() {
	for range 200 {
		r.senders.Go(func() {
			for !r.stopping.Load() {
				if err := r.ship(); errors.Is(err, shipper.ErrRejected) {
					r.t.Error(err)
					return
				}
				time.Sleep(250 * time.Millisecond) // as a sender backs off
			}
		})
	}
	harness.Eventually(r.t, "the queue to fill, and the senders to be pushed back", func() bool {
		return r.sent.Load() >= 2500 && strings.Contains(r.daemon.Log(), "senders are being slowed")
	})
	time.Sleep(harness.Scale(0, 10*time.Second)) // the stall goes on
	r.stopping.Store(true)
}

// ship sends on one connection until that fails. What a failed one sent may come late, so each is a stream.
func (r *shippingRig) ship() error {
	client, err := r.protocol.Dial(r.address, harness.Patience)
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	stream, datagrams := int(r.streams.Add(1)), strings.HasSuffix(r.protocol.Name, "udp")
	for first := 0; !r.stopping.Load(); {
		texts := make([][]byte, 1+(stream+first)%harness.Scale(8, 50))
		for i := range texts {
			texts[i], _ = r.oracle.Issue(nil, stream, 4000+stream%4)
		}
		if err := client.Send(texts); err != nil {
			return err
		}
		r.sent.Add(int64(len(texts)))
		if datagrams {
			time.Sleep(50 * time.Millisecond) // nothing else would slow them
		} else {
			r.oracle.Expect(stream, first, len(texts))
		}
		first += len(texts)
	}
	return nil
}

func TestOtherProductsSendersLoseNothingToAStalledDestination(t *testing.T) {
	for _, protocol := range shipper.Protocols() {
		t.Run(protocol.Name, func(t *testing.T) {
			if protocol.Acknowledged && harness.Scale(true, false) {
				t.Skip("at the small size, the test with a WAL stands for this one")
			}
			t.Parallel()
			r := newShippingRig(t, protocol, "")
			r.flood()
			r.resume()
			r.senders.Wait()
			if strings.HasSuffix(protocol.Name, "udp") {
				harness.Eventually(t, "every datagram to be delivered or counted", func() bool {
					lost, _ := r.daemon.LookupMetric("pipeline_dropped_events_total", `reason="RECEIVE_BUFFER_FULL"`)
					return int64(r.oracle.Report().Delivered)+int64(lost) == r.sent.Load()
				})
			} else {
				r.oracle.AtLeastOnce(t)
			}
			r.daemon.CheckMemory(64)
			r.daemon.Stop()
		})
	}
}

func TestWhatOtherProductsSendersWereToldIsSafeSurvivesAKill(t *testing.T) {
	for _, protocol := range shipper.Protocols() {
		if !protocol.Acknowledged {
			continue
		}
		t.Run(protocol.Name, func(t *testing.T) {
			t.Parallel()
			r := newShippingRig(t, protocol, "queue = 'wal'\nwal.max_size = '16MiB'")
			r.flood()
			r.daemon.CheckMemory(64)
			r.daemon.Kill()
			r.senders.Wait()
			r.resume()
			r.daemon.Start()
			r.oracle.AtLeastOnce(t)
			r.daemon.Stop()
		})
	}
}

func TestLogstashsGELFInputRenamesFieldsAsLogstashDoes(t *testing.T) {
	t.Parallel()
	udp, tcp := harness.Address(t), harness.Address(t)
	port := func(address string) string { return address[strings.LastIndexByte(address, ':')+1:] }
	d := harness.New(t, "[[pipeline]]\nname = 'p'\nlogstash = 'gelf.conf'")
	config := fmt.Sprintf(`input { gelf { host => "127.0.0.1" port => %s use_tcp => true port_tcp => %s type => "default" } }
output { stdout { codec => json_lines } }`, port(udp), port(tcp))
	if err := os.WriteFile(filepath.Join(d.Dir, "gelf.conf"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	d.Start()
	for i, c := range []struct{ network, address, sent, want string }{
		{"udp", udp, `{"host":"h","short_message":"s","full_message":"f","timestamp":1385053862.307,"_type":"own","_host":"other"}`,
			`{"@timestamp":"2013-11-21T17:11:02.307Z","@version":"1","host":"other","message":"f","short_message":"s","source_host":"127.0.0.1","type":"own"}`},
		{"tcp", tcp, `{"short_message":"s","full_message":"","_@timestamp":"1.5","source_host":"forged"}` + "\x00",
			`{"@timestamp":"1970-01-01T00:00:01.500Z","@version":"1","full_message":"","message":"s","source_host":"127.0.0.1","type":"default"}`},
	} {
		conn, err := net.Dial(c.network, c.address)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.WriteString(conn, c.sent)
		_ = conn.Close()
		harness.Eventually(t, "the event", func() bool { return strings.Count(d.Stdout(), "\n") > i })
		var fields map[string]any
		_ = json.Unmarshal([]byte(strings.Split(d.Stdout(), "\n")[i]), &fields)
		if got, _ := json.Marshal(fields); string(got) != c.want {
			t.Errorf("\n got %s\nwant %s", got, c.want)
		}
	}
	d.Stop()
}
