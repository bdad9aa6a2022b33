package tcp

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/pipeline/pipeline/internal/transport/tlsconfig/tlstest"
	"github.com/pipeline/pipeline/outputs/internal/outputtest"
)

const lines = "address = %q\ncodec = 'line'\n"

// server hands over each connection once any TLS handshake has succeeded.
type server struct {
	net.Listener
	conns chan net.Conn
}

func listen(t *testing.T, config *tls.Config) *server {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	s := &server{listener, make(chan net.Conn, 16)}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_ = conn.SetDeadline(time.Now().Add(time.Minute))
			if config == nil {
				s.conns <- conn
			} else if secured := tls.Server(conn, config); secured.Handshake() == nil {
				s.conns <- secured
			}
		}
	}()
	return s
}

// readAll returns what the next connection brings, once it has ended.
func (s *server) readAll() <-chan string {
	all := make(chan string, 1)
	go func() {
		conn := <-s.conns
		defer conn.Close()
		text, _ := io.ReadAll(conn)
		all <- string(text)
	}()
	return all
}

func TestDeliveriesShareOneConnectionInOrder(t *testing.T) {
	s := listen(t, nil)
	o, got := outputtest.Open(t, Spec(), "address = %q", s.Addr()), s.readAll()
	o.Send("a", `{"n":1}`)
	o.Send("b\nc")
	o.Close()
	const start = "{" + outputtest.Stamp
	if got, want := <-got, start+`,"message":"a"}`+"\n"+start+`,"n":1}`+"\n"+start+`,"message":"b\nc"}`+"\n"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestADestinationThatIsDownIsARetry(t *testing.T) {
	s := listen(t, nil)
	_ = s.Close()
	outputtest.Open(t, Spec(), lines, s.Addr()).Expect("rr", "cannot connect to "+s.Addr().String(), "a", "b")
}

func TestNothingIsWrittenToAConnectionThatThePeerHasClosed(t *testing.T) {
	s := listen(t, nil)
	o := outputtest.Open(t, Spec(), lines, s.Addr())
	for _, text := range outputtest.Numbered(5, "%d") {
		o.Send(text)
		conn := <-s.conns
		if got, err := bufio.NewReader(conn).ReadString('\n'); got != text+"\n" {
			t.Fatalf("got %q, want %q: %v", got, text, err)
		}
		_ = conn.Close()
		<-o.Output.(*output).conn.ended
	}
}

func TestABrokenDeliveryIsSentAgainFromALineBoundary(t *testing.T) {
	s := listen(t, nil)
	o, texts := outputtest.Open(t, Spec(), lines, s.Addr()), outputtest.Numbered(300, "%0100000d")
	go func() {
		conn := <-s.conns
		_, _ = io.CopyN(io.Discard, conn, 150_000) // a line and a half
		_ = conn.Close()
	}()
	o.Expect(strings.Repeat("r", len(texts)), "cannot write to", texts...)
	got := s.readAll()
	o.Send(texts...)
	o.Close()
	if <-got != strings.Join(texts, "\n")+"\n" {
		t.Error("the second connection did not bring exactly the delivery")
	}
}

func TestAStalledWriteEndsWithItsContext(t *testing.T) {
	s := listen(t, nil)
	o := outputtest.Open(t, Spec(), lines, s.Addr())
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		conn := <-s.conns
		defer conn.Close()
		_, _ = conn.Read(make([]byte, 1))
		cancel()
		<-t.Context().Done()
	}()
	if got := o.TryUntil(ctx, strings.Repeat("x", 30<<20)); got.Verdicts != "r" {
		t.Fatalf("got %+v", got)
	}
	got := s.readAll()
	o.Send("next")
	o.Close()
	if <-got != "next\n" {
		t.Error("the next delivery did not start a new connection")
	}
}

func TestAPeerThatTalksLosesNothingAtClose(t *testing.T) {
	s := listen(t, nil)
	o, texts := outputtest.Open(t, Spec(), lines, s.Addr()), outputtest.Numbered(5000, "%0100d")
	count := make(chan int)
	go func() {
		conn, n := <-s.conns, 0
		for scanner := bufio.NewScanner(conn); scanner.Scan(); n++ {
			if n%100 == 0 {
				_, _ = conn.Write([]byte("ok\n"))
			}
		}
		_ = conn.Close()
		count <- n
	}()
	o.Send(texts...)
	for !o.Output.(*output).conn.talkative.Load() {
		time.Sleep(time.Millisecond)
	}
	o.Close()
	if got := <-count; got != len(texts) {
		t.Errorf("got %d lines, want %d", got, len(texts))
	}
}

func TestTLSChecksTheServerAndPresentsACertificate(t *testing.T) {
	authority := tlstest.New(t)
	config := authority.Config.Clone()
	config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, config.RootCAs
	s := listen(t, config)
	outputtest.Open(t, Spec(), lines+"tls = { ca = %q }", s.Addr(), tlstest.New(t).CA).Expect("r", "certificate", "untrusted")

	o := outputtest.Open(t, Spec(), lines+"tls = { ca = %q, cert = %q, key = %q }", s.Addr(), authority.CA, authority.Cert, authority.Key)
	got := s.readAll()
	o.Send("trusted")
	o.Close()
	if <-got != "trusted\n" {
		t.Error("the line did not arrive")
	}
}

func TestAServerThatRefusesOurCertificateGetsNoEvents(t *testing.T) {
	authority := tlstest.New(t)
	config := authority.Config.Clone()
	// In TLS 1.3 a refusal races with the first write, so only 1.2 gives a certain result.
	config.ClientAuth, config.MaxVersion = tls.RequireAnyClientCert, tls.VersionTLS12
	outputtest.Open(t, Spec(), lines+"tls = { ca = %q }", listen(t, config).Addr(), authority.CA).Expect("r", "TLS handshake", "x")
}

func TestBadSettingsAreNamed(t *testing.T) {
	outputtest.Refuses(t, Spec(), "", map[string]string{
		"address = 'localhost'":         "not a host and a port",
		"address = 'localhost:70000'":   "not a host and a port",
		"address = 'a:1'\nformat = 'x'": "format",
	})
}
