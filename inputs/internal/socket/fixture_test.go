package socket

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/internal/spool"
	"github.com/pipeline/pipeline/internal/intake/intaketest"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig/tlstest"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// lineSession makes an event of each line.
type lineSession struct {
	conn *Conn
	held spool.Frame
}

func (s *lineSession) Feed(data []byte) (taken int, done bool) {
	for line := range bytes.Lines(data) {
		text, whole := bytes.CutSuffix(line, []byte("\n"))
		if !whole {
			s.held.Append(text)
		} else if !s.deliver(text, 0) {
			return taken, false
		}
		taken += len(line)
	}
	return taken, true
}

func (s *lineSession) deliver(end []byte, faults event.Fault) bool {
	batch := s.conn.Room(s.held.Len() + len(end))
	if batch == nil {
		return false
	}
	s.held.Append(end)
	batch.AppendLine(s.held.Bytes(), faults)
	s.held.Reset()
	return true
}

func (s *lineSession) Flush() bool { return true }
func (s *lineSession) Finish(Ending) bool {
	return s.held.Len() == 0 || s.deliver(nil, event.Truncated)
}
func (s *lineSession) Close() { s.held.Reset() }

// fixture is a server of lines, with shares of its test's choice and a log that the test can read.
type fixture struct {
	*Server
	collected            *intaketest.Sink
	t                    *testing.T
	descriptors, scratch *accounting.Share
	client               *tls.Config // nil without TLS

	mu  sync.Mutex
	log strings.Builder
}

func newFixture(t *testing.T, settings Settings, withTLS bool) *fixture {
	f := &fixture{t: t}
	settings.Listen = "127.0.0.1:0"
	if withTLS {
		a := tlstest.New(t)
		settings.TLS = &tlsconfig.Server{Cert: sdk.FilePath(a.Cert), Key: sdk.FilePath(a.Key), CA: sdk.FilePath(a.CA)}
		f.client = a.Config
	}
	f.Server = must(NewServer(settings, func(c *Conn) Session { return &lineSession{conn: c, held: c.Store().NewFrame()} }))
	return f
}

func (f *fixture) start(budget int64) *fixture {
	f.t.Cleanup(func() {
		if descriptors, scratch := f.descriptors.Usage().Used, f.scratch.Usage().Used; descriptors+scratch > 0 {
			f.t.Errorf("%d descriptors and %d bytes of scratch were not given back", descriptors, scratch)
		}
	})
	f.collected = intaketest.Run(f.t, f, budget)
	return f
}

func (f *fixture) Open(ctx context.Context, env sdk.Env) error {
	env.Descriptors = f.descriptors
	env.ScratchDisk = f.scratch
	env.Log = slog.New(slog.NewTextHandler(f, &slog.HandlerOptions{Level: slog.LevelWarn}))
	return f.Server.Open(ctx, env)
}

func (f *fixture) Write(line []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.log.Write(line)
}

func (f *fixture) warnings() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.log.String()
}

func (f *fixture) dialTCP() *net.TCPConn {
	conn := must(net.Dial("tcp", f.Addr().String()))
	f.t.Cleanup(func() { _ = conn.Close() })
	return conn.(*net.TCPConn)
}

func (f *fixture) dial() net.Conn {
	if f.client != nil {
		return tls.Client(f.dialTCP(), f.client)
	}
	return f.dialTCP()
}

func (f *fixture) until(what string, condition func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			f.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (f *fixture) untilRefused(reason accounting.Reason) {
	f.t.Helper()
	f.until(string(reason)+" is reported", func() bool { return f.collected.Count(string(reason)) > 0 })
}

func send(conn net.Conn, text string) { must(io.WriteString(conn, text)) }

func quotaOf(size int64) *accounting.Quota {
	return accounting.NewQuota(accounting.DescriptorLimit, "units", func(int64) int64 { return size })
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
