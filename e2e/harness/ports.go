package harness

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"syscall"
)

// Ports lie below the range that the kernel gives to outgoing connections, so none is taken between
// being chosen and being used. A process claims a block by listening on its first port for as long
// as it lives, so tests that run side by side never share one.
const (
	firstPort  = 10000
	blockSize  = 50
	portBlocks = 400
)

var ports struct {
	sync.Mutex
	claims    []net.Listener
	next, end int
}

// Address returns a free host:port on loopback.
func Address(t T) string {
	t.Helper()
	ports.Lock()
	defer ports.Unlock()
	for range 10 * portBlocks {
		claiming := ports.next == ports.end
		port := ports.next
		if claiming {
			port = firstPort + blockSize*rand.IntN(portBlocks)
		} else {
			ports.next++
		}
		address := fmt.Sprintf("127.0.0.1:%d", port)
		listener, err := net.Listen("tcp", address)
		switch {
		case err != nil:
		case claiming:
			ports.claims, ports.next, ports.end = append(ports.claims, listener), port+1, port+blockSize
		default:
			vacate(listener.(*net.TCPListener))
			return address
		}
	}
	t.Fatalf("no free port on loopback")
	return ""
}

// vacate frees a listener's port at once. Close alone does not while a child process, which another
// test has forked and not yet executed, holds a copy of the descriptor.
func vacate(listener *net.TCPListener) {
	if raw, err := listener.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_RD) })
	}
	_ = listener.Close()
}
