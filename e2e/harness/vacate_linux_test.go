package harness

import (
	"net"
	"testing"
)

func TestAVacatedPortIsFreeAlthoughItsDescriptorHasACopy(t *testing.T) {
	address := Address(t)
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	inherited, err := listener.(*net.TCPListener).File()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = inherited.Close() }()
	vacate(listener.(*net.TCPListener))
	if listener, err = net.Listen("tcp", address); err != nil {
		t.Fatal(err)
	}
	_ = listener.Close()
}
