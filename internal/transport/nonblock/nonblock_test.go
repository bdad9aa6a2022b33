package nonblock

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"
)

func pair(t *testing.T) (a, b Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	dialled, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	accepted, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = dialled.Close(), accepted.Close() })
	return Conn{dialled.(*net.TCPConn)}, Conn{accepted.(*net.TCPConn)}
}

func TestMoreThanTheKernelHoldsArrivesWholeAndThenEnds(t *testing.T) {
	a, b := pair(t)
	sent := bytes.Repeat([]byte("0123456789abcdef!"), 1<<20)
	go func() {
		if n, err := a.Write(sent); n != len(sent) || err != nil {
			t.Errorf("wrote %d: %v", n, err)
		}
		_ = a.Close()
	}()
	if got, err := io.ReadAll(b); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("read %d of %d bytes: %v", len(got), len(sent), err)
	}
}

func TestDeadlinesAndResetsAreErrors(t *testing.T) {
	a, b := pair(t)
	_ = a.SetDeadline(time.Now().Add(20 * time.Millisecond))
	block := make([]byte, 64<<20)
	if _, err := a.Write(block); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %v, want a timeout", err)
	}
	_ = a.SetDeadline(time.Time{})
	_ = b.SetLinger(0)
	_ = b.Close()
	if _, err := a.Write(block); !errors.As(err, new(*os.SyscallError)) {
		t.Errorf("after a reset: got %v", err)
	}
}
