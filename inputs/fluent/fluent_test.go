package fluent

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/internal/inputtest"
	"github.com/pipeline/pipeline/internal/intake/intaketest"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig/tlstest"
)

type client struct {
	net.Conn
	t *testing.T
}

func start(t *testing.T, config string) (*intaketest.Sink, func() client) {
	in := settingstest.Build(t, Spec(), "listen = '127.0.0.1:0'\n"+config).(*input)
	return intaketest.Run(t, in, 8<<20), func() client {
		conn, err := net.Dial("tcp", in.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		_ = conn.SetDeadline(time.Now().Add(time.Minute))
		return client{conn, t}
	}
}

func (c client) send(wire string) {
	if _, err := io.WriteString(c, wire); err != nil {
		c.t.Fatal(err)
	}
}

// receive reads one value.
func (c client) receive() string {
	c.t.Helper()
	var value []byte
	for s, ended := (scanner{most: 1 << 10}), false; !ended; {
		next := make([]byte, 1)
		if _, err := io.ReadFull(c, next); err != nil {
			c.t.Fatalf("after %q: %v", value, err)
		}
		_, ended, _ = s.scan(next, 1)
		value = append(value, next...)
	}
	return string(value)
}

func (c client) expectEnd() {
	c.t.Helper()
	if rest, err := io.ReadAll(c); len(rest) > 0 || err != nil {
		c.t.Errorf("got %q, %v", rest, err)
	}
}

func TestAChunkIsAcknowledgedOnlyOnceItIsSafeAndABrokenNeighbourChangesNothing(t *testing.T) {
	sink, dial := start(t, "")
	sink.Stall()
	good, broken := dial(), dial()
	good.send(array(str("a"), array(entry("1")), chunk("x")) + array(str(`b"`), array(entry("2")), chunk("y")))
	broken.send("text\n")
	broken.expectEnd()
	_ = good.SetReadDeadline(time.Now().Add(50 * time.Millisecond))
	if n, _ := good.Read(make([]byte, 1)); n > 0 {
		t.Fatal("an answer came during the stall")
	}
	_ = good.SetReadDeadline(time.Now().Add(time.Minute))
	sink.Resume()
	if got := good.receive() + good.receive(); got != object(str("ack"), str("x"))+object(str("ack"), str("y")) {
		t.Errorf("got %q", got)
	}
	for i, want := range []string{"a", `b"`} {
		if got := sink.Await(0)[i].Get(event.PathOf("@metadata", "tag")).String(); got != want {
			t.Errorf("event %d has the tag %q", i, got)
		}
	}
}

func TestOnlyAClientWithTheKeyAndAPasswordIsServed(t *testing.T) {
	authority := tlstest.New(t)
	sink, dial := start(t, fmt.Sprintf("shared_key = 'k'\nusers = {u = 'p'}\ntls = {cert = %q, key = %q}", authority.Cert, authority.Key))
	connect := func() (c client, nonce, salt string) {
		c = client{tls.Client(dial(), authority.Config), t}
		helo := c.receive()
		after := func(key string) string { return helo[strings.Index(helo, key)+len(key)+1:][:26] }
		return c, after("nonce"), after("auth")
	}
	for _, login := range [][4]string{{"x", "u", "p", "shared_key"}, {"k", "u", "x", "password"}, {"k", "x", "", "password"}} {
		c, nonce, salt := connect()
		c.send(array(str("PING"), str("h"), str("s"), str(digest("sh", nonce, login[0])), str(login[1]), str(digest(salt, login[1], login[2]))) +
			array(str("t"), array(entry("stranger"))))
		if pong := c.receive(); !strings.HasPrefix(pong, "\x95\xa4PONG\xc2") || !strings.Contains(pong, login[3]) {
			t.Errorf("%q got %q", login, pong)
		}
		c.expectEnd()
	}
	c, _, _ := connect()
	c.send(array(str("t"), array(entry("stranger"))))
	c.receive()
	c.expectEnd()

	c, nonce, salt := connect()
	c.send(array(str("PING"), str("h"), bin("s"), str(digest("sh", nonce, "k")), str("u"), str(digest(salt, "up"))))
	if pong := c.receive(); pong != array(str("PONG"), "\xc3", str(""), str("pipeline.node"), str(digest("spipeline.node", nonce, "k"))) {
		t.Errorf("got %q", pong)
	}
	c.send(array(str("t"), array(entry("a")), chunk("x")))
	c.receive()
	inputtest.ExpectJSON(t, sink.Await(0), logged("a"))
}
