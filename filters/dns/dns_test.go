package dns

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/pipeline/pipeline/plugins/sdk/sdktest"
)

// server is a name server on the loopback interface. It never answers about a name that begins with "mute".
type server struct {
	conn net.PacketConn

	mu    sync.Mutex
	asked map[string]int
	// held has the replies about names that begin with "wait", until there are so many.
	held    []func()
	release int
}

func newServer(t *testing.T) *server {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &server{conn: conn, asked: map[string]int{}}
	var running sync.WaitGroup
	running.Go(s.serve)
	t.Cleanup(func() {
		conn.Close()
		running.Wait()
	})
	return s
}

func (s *server) serve() {
	packet := make([]byte, 1500)
	for {
		n, peer, err := s.conn.ReadFrom(packet)
		var m dnsmessage.Message
		if err != nil || m.Unpack(packet[:n]) != nil {
			return
		}
		name := m.Questions[0].Name.String()
		reply := func() { _, _ = s.conn.WriteTo(answer(m), peer) }
		s.mu.Lock()
		s.asked[name]++
		switch {
		case strings.HasPrefix(name, "wait"):
			s.held = append(s.held, reply)
		case !strings.HasPrefix(name, "mute"):
			reply()
		}
		if len(s.held) == s.release {
			for _, reply := range slices.Backward(s.held) {
				reply()
			}
			s.held = nil
		}
		s.mu.Unlock()
	}
}

func answer(m dnsmessage.Message) []byte {
	q := m.Questions[0]
	m.Response = true
	m.RecursionAvailable = true
	m.Additionals = nil
	var n byte
	var body dnsmessage.ResourceBody
	switch name := q.Name.String(); {
	case name == "web.example." || name == "xn--bcher-kva.example.":
		body = &dnsmessage.AResource{A: [4]byte{127, 0, 9, 1}}
	case strings.HasPrefix(name, "wait"):
		_, _ = fmt.Sscanf(name, "wait%d", &n)
		body = &dnsmessage.AResource{A: [4]byte{127, 0, 8, n}}
	case name == "six.example." && q.Type == dnsmessage.TypeAAAA:
		body = &dnsmessage.AAAAResource{AAAA: [16]byte{15: 1}}
	case name == "1.9.0.127.in-addr.arpa.":
		body = &dnsmessage.PTRResource{PTR: dnsmessage.MustNewName("web-1.example.")}
	case name == "broken.example.":
		m.RCode = dnsmessage.RCodeServerFailure
	case name != "six.example.":
		m.RCode = dnsmessage.RCodeNameError
	}
	if body != nil {
		m.Answers = []dnsmessage.Resource{{Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}, Body: body}}
	}
	packet, _ := m.Pack()
	return packet
}

func (s *server) count(name string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.asked[name]
}

func (s *server) open(t *testing.T, settings string) *sdktest.Filter {
	return sdktest.OpenFilter(t, Spec(), fmt.Sprintf("nameservers = [%q]\n%s", s.conn.LocalAddr(), settings))
}

func expect(t *testing.T, f *sdktest.Filter, in []string, want ...string) {
	t.Helper()
	events, err := f.Apply(in...)
	if got := sdktest.JSON(events); err != nil || !slices.Equal(got, want) {
		t.Errorf("\n got %v, %v\nwant %v", got, err, want)
	}
}

const patient = "timeout = '30s'\n"

func TestLookUp(t *testing.T) {
	s := newServer(t)
	const replace = "action = 'replace'\nadd_tags = ['ok']\n"
	for _, c := range [][3]string{
		{`resolve = ["a"]`, `{"a":"web.example"}`, `{"a":["web.example","127.0.9.1"]}`},
		{replace + `resolve = ["a", "absent", "b"]`, `{"a":["Bücher.example"],"b":"six.example"}`, `{"a":["127.0.9.1"],"b":"::1","tags":["ok"]}`},
		{replace + `reverse = ["a"]`, `{"a":"127.0.9.1"}`, `{"a":"web-1.example","tags":["ok"]}`},
		{replace + "resolve = ['a']\nreverse = ['a']", `{"a":"web.example"}`, `{"a":"web-1.example","tags":["ok"]}`},
		{replace + "resolve = ['a']\nsearch = ['other', 'example']", `{"a":"web"}`, `{"a":"127.0.9.1","tags":["ok"]}`},
		{replace + `resolve = ["a", "b"]`, `{"a":"unknown.example","b":"web.example"}`, `{"a":"unknown.example","b":"web.example"}`},
		{replace + `resolve = ["a"]`, `{"a":"broken.example"}`, `{"a":"broken.example"}`},
		{replace + `resolve = ["a"]`, `{"a":["web.example","web.example"]}`, `{"a":["web.example","web.example"]}`},
		{replace + `resolve = ["a"]`, `{"a":"not a name!"}`, `{"a":"not a name!"}`},
		{replace + `reverse = ["a"]`, `{"a":"web.example"}`, `{"a":"web.example"}`},
	} {
		expect(t, s.open(t, patient+c[0]), []string{c[1]}, c[2])
	}
}

func TestABatchIsLookedUpAtOnceAndKeepsItsOrder(t *testing.T) {
	s := newServer(t)
	s.mu.Lock()
	s.release = 16
	s.mu.Unlock()
	var in, want []string
	for i := range 96 {
		in = append(in, fmt.Sprintf("wait%d.example", i/2))
		want = append(want, fmt.Sprintf(`{"message":"127.0.8.%d"}`, i/2))
	}
	f := s.open(t, patient+"resolve = ['message']\naction = 'replace'\nconcurrency = 16")
	expect(t, f, in, want...)
	expect(t, f, in, want...)
	if n := s.count("wait7.example."); n != 1 {
		t.Errorf("a name was asked for %d times", n)
	}
}

func TestAnswersExpire(t *testing.T) {
	s := newServer(t)
	f := s.open(t, patient+"resolve = ['message']\naction = 'replace'\ncache_ttl = '1ns'")
	for range 2 {
		expect(t, f, []string{"web.example"}, `{"message":"127.0.9.1"}`)
	}
	if n := s.count("web.example."); n != 2 {
		t.Errorf("the name was asked for %d times", n)
	}
}

func TestSilenceTagsTheEvent(t *testing.T) {
	s := newServer(t)
	f := s.open(t, "resolve = ['message']\ntimeout = '20ms'\nretries = 1")
	expect(t, f, []string{"mute.example"}, `{"message":"mute.example","tags":["_dnstimeout"]}`)

	gone := newServer(t)
	gone.conn.Close()
	settings := fmt.Sprintf("%sresolve = ['message']\nretries = 0\nnameservers = [%q", patient, gone.conn.LocalAddr())
	expect(t, sdktest.OpenFilter(t, Spec(), settings+"]"), []string{"web.example"}, `{"message":"web.example","tags":["_dnstimeout"]}`)
	second := fmt.Sprintf("%s, %q]", settings, s.conn.LocalAddr())
	expect(t, sdktest.OpenFilter(t, Spec(), second), []string{"web.example"}, `{"message":["web.example","127.0.9.1"]}`)
}

func TestHostsFilesAloneAskNoServer(t *testing.T) {
	path := filepath.Join(t.TempDir(), "hosts")
	if err := os.WriteFile(path, []byte("\uFEFF# ours\r\n127.0.7.1\tdb DB-alias # the first\r\n127.0.7.2 db"), 0o600); err != nil {
		t.Fatal(err)
	}
	f := sdktest.OpenFilter(t, Spec(), fmt.Sprintf("hosts_files = [%q]\nresolve = ['a']\nreverse = ['b']\naction = 'replace'", path))
	expect(t, f, []string{`{"a":"db-alias","b":"127.0.7.2"}`, `{"a":"other"}`}, `{"a":"127.0.7.1","b":"db"}`, `{"a":"other"}`)
}
