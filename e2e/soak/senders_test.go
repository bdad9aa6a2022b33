//go:build soak

package soak

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	lumber "github.com/elastic/go-lumber/client/v2"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pipeline/pipeline/internal/shipper"
)

// sender works through one connection after another. Each is a stream of its own, since what a
// broken one had sent may come after what the next one sends.
type sender struct {
	*soak
	kind     string
	random   *rand.Rand
	stream   int
	first    int // the number of the first of the events that were issued last
	progress atomic.Int64
}

func (s *sender) run(ctx context.Context) {
	connect := map[string]func(context.Context) error{
		"http": s.post, "https": s.post, "beats": s.beats, "beats+tls": s.beats,
		"tcp": s.lines, "tls": s.lines, "gelf": s.lines, "udp": s.datagrams, "kafka": s.produce,
		"renamed": s.writeLog, "copied": s.writeLog,
	}[s.kind]
	if s.rich() {
		connect = s.post
	}
	if _, ships := s.protocol(); ships && connect == nil {
		connect = s.ship
	}
	for ctx.Err() == nil {
		s.stream = s.newStream(s.kind)
		if connect(ctx) != nil {
			time.Sleep(50 * time.Millisecond)
		}
	}
}

// rich reports whether the sender posts to a drawn pipeline, whose filters need [richEvent].
func (s *sender) rich() bool { return slices.Contains(drawnPipelines, s.kind) }

// more paces the sender, but for when a fault wants memory filled, and ends its connection at random.
func (s *sender) more(ctx context.Context) bool {
	if !s.flooding.Load() || s.datagram() || s.kind == "kafka" {
		time.Sleep(time.Duration(s.random.IntN(200)) * time.Millisecond)
	}
	return ctx.Err() == nil && s.random.IntN(20) > 0
}

// events issues some events, mostly small and now and then huge, and returns how to expect them.
func (s *sender) events(asJSON bool) (texts [][]byte, expect func()) {
	count, size := 1+s.random.IntN(400), 40+s.random.IntN(600)
	if s.random.IntN(60) == 0 && s.kind != "udp" {
		count, size = 1+s.random.IntN(3), s.random.IntN(900<<10)
		if strings.HasPrefix(s.kind, "otlp") {
			count = 1 // more would be past the size of a request that a small limit can take whole
		}
	}
	if s.rich() {
		count, size = 1+s.random.IntN(100), 40
	}
	stream, last := s.stream, 0
	for range count {
		var text []byte
		text, last = s.oracle.Issue(nil, stream, size)
		if asJSON {
			text = fmt.Appendf(nil, `{"message":"%s","more":{"é":["\n"]}}`, text)
		}
		if s.rich() {
			text = richEvent(s.random, text)
		}
		texts = append(texts, text)
	}
	if s.rich() {
		texts = append(texts, []byte(`{"noise":true}`))
	}
	first := last + 1 - count
	s.first = first
	return texts, func() { s.oracle.Expect(stream, first, count) }
}

func joined(texts [][]byte) []byte { return append(bytes.Join(texts, []byte("\n")), '\n') }

func (s *sender) secure() bool { return s.kind == "https" || s.kind == "tls" || s.kind == "beats+tls" }

func (s *sender) dial(network string) (net.Conn, error) {
	if s.secure() {
		return tls.DialWithDialer(&net.Dialer{Timeout: time.Minute}, network, s.addresses[s.kind], s.authority.Config)
	}
	return net.Dial(network, s.addresses[s.kind])
}

func (s *sender) post(ctx context.Context) error {
	transport := &http.Transport{TLSClientConfig: s.authority.Config.Clone()}
	defer transport.CloseIdleConnections()
	client := &http.Client{Transport: transport, Timeout: time.Duration(1+s.random.IntN(20)) * time.Second}
	scheme := "http"
	if s.secure() {
		scheme = "https"
	}
	for s.more(ctx) {
		texts, expect := s.events(false)
		body, header := joined(texts), http.Header{}
		if s.random.IntN(4) == 0 {
			var packed bytes.Buffer
			w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
			_, _ = w.Write(body)
			_ = w.Close()
			body = packed.Bytes()
			header.Set("Content-Encoding", "gzip")
		}
		request, _ := http.NewRequest(http.MethodPost, scheme+"://"+s.addresses[s.kind], bytes.NewReader(body))
		request.Header = header
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		answer, _ := io.ReadAll(response.Body)
		_ = response.Body.Close()
		switch response.StatusCode {
		case http.StatusOK:
			expect()
			s.progress.Add(1)
		case http.StatusTooManyRequests:
			s.refused.Store(s.stream, s.first)
			return errors.New(response.Status)
		case http.StatusServiceUnavailable:
			return errors.New(response.Status)
		default:
			s.t.Errorf("a good request got %s: %s", response.Status, answer)
		}
	}
	return nil
}

func (s *sender) beats(ctx context.Context) error {
	conn, err := s.dial("tcp")
	if err != nil {
		return err
	}
	defer conn.Close()
	client, err := lumber.SyncDialWith(func(string, string) (net.Conn, error) { return conn, nil }, "",
		lumber.Timeout(10*time.Second), lumber.CompressionLevel(s.random.IntN(2)),
		lumber.JSONEncoder(func(text any) ([]byte, error) { return text.([]byte), nil }))
	for err == nil && s.more(ctx) {
		texts, expect := s.events(true)
		window := make([]any, len(texts))
		for i := range texts {
			window[i] = texts[i]
		}
		var acknowledged int
		acknowledged, err = client.Send(window)
		if err == nil && acknowledged == len(window) {
			expect()
			s.progress.Add(1)
		}
	}
	return err
}

// lines sends over TCP, which has no acknowledgement. Its events are expected if the daemon read
// the connection to its end while in full health, and then was not killed.
func (s *sender) lines(ctx context.Context) error {
	life := s.life.Load()
	conn, err := s.dial("tcp")
	if err != nil {
		return err
	}
	defer conn.Close()
	var sent []func()
	for s.more(ctx) {
		texts, expect := s.events(s.kind == "tls")
		frame := joined
		if s.kind == "gelf" {
			frame = shipper.GELFStream
		}
		if _, err := conn.Write(frame(texts)); err != nil {
			return err
		}
		sent = append(sent, expect)
		s.progress.Add(1)
	}
	if err := conn.(interface{ CloseWrite() error }).CloseWrite(); err != nil {
		return err
	}
	if _, err := conn.Read(make([]byte, 1)); err == io.EOF {
		life.vouch(sent)
	}
	return nil
}

// datagrams may be lost, so the oracle only sees that those that arrive are whole and in order.
func (s *sender) datagrams(ctx context.Context) error {
	conn, err := s.dial("udp")
	if err != nil {
		return err
	}
	defer conn.Close()
	for s.more(ctx) {
		texts, _ := s.events(false)
		for _, text := range texts[:min(len(texts), 50)] {
			if _, err := conn.Write(text); err != nil {
				return err
			}
		}
		s.progress.Add(1)
	}
	return nil
}

func (s *sender) produce(ctx context.Context) error {
	for s.more(ctx) {
		texts, expect := s.events(false)
		var records []*kgo.Record
		for _, text := range texts {
			records = append(records, &kgo.Record{Value: text, Partition: int32(s.stream % partitions)})
		}
		if err := s.producer.ProduceSync(context.Background(), records...).FirstErr(); err != nil {
			return err
		}
		expect()
		s.progress.Add(1)
	}
	return nil
}
