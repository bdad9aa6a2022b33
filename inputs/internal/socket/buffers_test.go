package socket

import (
	"net"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pipeline/pipeline/internal/intake/intaketest"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type discard struct{}

func (discard) Feed(data []byte) (int, bool) { return len(data), true }
func (discard) Flush() bool                  { return true }
func (discard) Finish(Ending) bool           { return true }
func (discard) Close()                       {}

// countLargeBuffers holds so many connections open together, and stops the server.
func countLargeBuffers(t *testing.T, receiveBuffer *sdk.Size, connections int) (large int) {
	sizes := make(chan int, connections)
	server, err := NewServer(Settings{Listen: "127.0.0.1:0", ReceiveBuffer: receiveBuffer}, func(c *Conn) Session {
		size, _ := unix.GetsockoptInt(c.raw.fd, unix.SOL_SOCKET, unix.SO_RCVBUF)
		sizes <- size
		return discard{}
	})
	if err != nil {
		t.Fatal(err)
	}
	defer intaketest.Run(t, server, 1<<20).Stop()
	for range connections {
		conn, err := net.Dial("tcp", server.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		select {
		case size := <-sizes:
			if size > 2*smallBuffer { // Linux doubles it
				large++
			}
		case <-time.After(time.Minute):
			t.Fatal("the connection was not accepted")
		}
	}
	return large
}

func TestOnlyAFewConnectionsGetLargeBuffersUnlessTheSizeIsSet(t *testing.T) {
	for range 2 { // the second time, with those that the first gave back
		if got := countLargeBuffers(t, nil, 40); got != largeBuffers {
			t.Errorf("%d are large, want %d", got, largeBuffers)
		}
	}
	if got := countLargeBuffers(t, new(sdk.Size(192<<10)), 40); got != 40 {
		t.Errorf("%d have the size that was set, want 40", got)
	}
}
