package main

import (
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/plugins/sdk/sdktest"
)

func TestEachMessageBecomesALine(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	received := make(chan []byte, 1)
	go func() {
		defer close(received)
		if conn, err := listener.Accept(); err == nil {
			defer func() { _ = conn.Close() }()
			text, _ := io.ReadAll(conn)
			received <- text
		}
	}()
	output := sdktest.OpenOutput(t, spec(), fmt.Sprintf("address = %q", listener.Addr()))
	large := strings.Repeat("x", writeSize)
	output.Deliver("a", large, `{"message":"b"}`).MustBeAccepted()
	output.Close()
	if got := string(<-received); got != "a\n"+large+"\nb\n" {
		t.Errorf("got %.20q, %d bytes", got, len(got))
	}
}
