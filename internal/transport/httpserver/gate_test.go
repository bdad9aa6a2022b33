package httpserver

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// held is a request whose body has been read, and whose handler waits until done is closed.
type held struct {
	conn *Conn
	done chan struct{}
}

type fixture struct {
	t        *testing.T
	server   *Server
	requests chan held
	refusals chan *accounting.Refusal
	stop     func()
}

func start(t *testing.T, settings Settings, descriptors *accounting.Share) *fixture {
	t.Helper()
	settings.Listen = "127.0.0.1:0"
	s, err := New(settings)
	if err != nil {
		t.Fatal(err)
	}
	memory := accounting.NewPool(nil).NewBudget(2*memoryPerLargeBuffer, accounting.Watermarks{High: 0.8, Low: 0.6}).Open("test")
	if err := s.Listen(t.Context(), sdk.Env{Log: slog.New(slog.DiscardHandler), Memory: memory, Descriptors: descriptors}); err != nil {
		t.Fatal(err)
	}
	f := &fixture{t: t, server: s, requests: make(chan held, 16), refusals: make(chan *accounting.Refusal, 1000)}
	s.Refused = func(refusal *accounting.Refusal) { f.refusals <- refusal }
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		s.Serve(ctx, ctx, func(_ http.ResponseWriter, _ *http.Request, conn *Conn) {
			_, _ = io.Copy(io.Discard, conn.Body())
			request := held{conn: conn, done: make(chan struct{})}
			f.requests <- request
			select {
			case <-request.done:
			case <-ctx.Done():
			}
		})
	}()
	f.stop = func() {
		cancel()
		<-ended
	}
	t.Cleanup(f.stop)
	return f
}

// post sends a body of the given size on a new connection.
func (f *fixture) post(size int) {
	f.t.Helper()
	conn, err := new(net.Dialer).DialContext(f.t.Context(), "tcp", f.server.Addr().String())
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(func() { _ = conn.Close() })
	request, _ := http.NewRequestWithContext(f.t.Context(), http.MethodPost, "http://test/", strings.NewReader(strings.Repeat("x", size)))
	request.Close = true
	if err := request.Write(conn); err != nil {
		f.t.Fatal(err)
	}
}

func descriptorShare(size int64) *accounting.Share {
	return accounting.NewQuota(accounting.DescriptorLimit, "file descriptors", func(int64) int64 { return size }).Open("test")
}

func TestAConnectionWaitsForADescriptorAndSaysSo(t *testing.T) {
	share := descriptorShare(3)
	f := start(t, Settings{}, share)
	var first held
	for range 3 {
		f.post(1)
		first = <-f.requests
	}
	f.post(1)
	if refusal := <-f.refusals; refusal.Reason != accounting.DescriptorLimit || f.server.Connections() != 3 {
		t.Fatalf("got %v with %d connections", refusal, f.server.Connections())
	}
	close(first.done)
	<-f.requests
	f.stop()
	if used := share.Usage().Used; used != 0 {
		t.Errorf("%d descriptors were not given back", used)
	}
}

func TestAFewConnectionsGetInAlthoughOthersHoldThePipelinesDescriptors(t *testing.T) {
	share := descriptorShare(8)
	if refusal := share.Take(8, accounting.Plain); refusal != nil {
		t.Fatal(refusal)
	}
	f := start(t, Settings{}, share)
	for range assuredConnections {
		f.post(1)
		<-f.requests
	}
	f.post(1)
	if refusal := <-f.refusals; refusal.Reason != accounting.DescriptorLimit {
		t.Errorf("got %v", refusal)
	}
}

// bufferAfter returns the size that was set for the kernel's buffer of a connection that sent a body.
func (f *fixture) bufferAfter(bodySize int) (size int) {
	f.t.Helper()
	f.post(bodySize)
	socket, err := (<-f.requests).conn.raw.(*net.TCPConn).SyscallConn()
	if err != nil {
		f.t.Fatal(err)
	}
	_ = socket.Control(func(fd uintptr) { size, _ = syscall.GetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF) })
	return size / 2 // Linux doubles it
}

func TestOnlyAFewConnectionsWithLargeBodiesGetALargeKernelBuffer(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("other kernels round the size in their own ways")
	}
	f := start(t, Settings{}, nil)
	for i, c := range []struct {
		bodySize int
		large    bool
	}{{100, false}, {4 << 20, true}, {4 << 20, true}, {4 << 20, false}} {
		if got := f.bufferAfter(c.bodySize); got > smallBuffer != c.large || got > largeBuffer {
			t.Errorf("connection %d has a buffer of %d bytes", i, got)
		}
	}
	f.stop()
	if left := largeBuffers.Load(); left != 0 {
		t.Errorf("%d large buffers were not given back", left)
	}
	set := sdk.Size(100 << 10)
	if got := start(t, Settings{ReceiveBuffer: &set}, nil).bufferAfter(4 << 20); got != int(set) {
		t.Errorf("receive_buffer gave %d bytes", got)
	}
}
