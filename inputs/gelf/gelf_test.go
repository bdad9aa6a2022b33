package gelf

import (
	"bytes"
	"compress/zlib"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/inputs/internal/inputtest"
	"github.com/pipeline/pipeline/inputs/internal/spool"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/internal/intake/intaketest"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	sent = `{"version":"1.1", "host":"h", "short_message":"a}", "full_message":"b", "timestamp":1385053862.3072, "level":1, ` +
		`"_user":{"id":9}, "_host":"other", "_file":"f", "_@metadata":1}`
	remapped = `{"version":"1.1","host":"h","message":"a}","full_message":"b","@timestamp":"2013-11-21T17:11:02.307200Z","level":1,` +
		`"user":{"id":9},"_host":"other","file":"f","_@metadata":1}`
)

func chunksOf(id, message string, size int) (chunks []string) {
	count := (len(message) + size - 1) / size
	for part := range slices.Chunk([]byte(message), size) {
		chunks = append(chunks, "\x1e\x0f"+(id + "        ")[:8]+string([]byte{byte(len(chunks)), byte(count)})+string(part))
	}
	return chunks
}

func deflate(text string) string {
	var packed bytes.Buffer
	w := zlib.NewWriter(&packed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return packed.String()
}

func send(t *testing.T, address net.Addr, writes ...string) {
	conn, err := net.Dial(address.Network(), address.String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	for _, text := range writes {
		if _, err := io.WriteString(conn, text); err != nil {
			t.Fatal(err)
		}
	}
}

func start(t *testing.T, config string) (*input, *intaketest.Sink) {
	in := settingstest.Build(t, Spec(), "listen = '127.0.0.1:0'\n"+config).(*input)
	return in, intaketest.Run(t, in, 8<<20)
}

func TestEveryFormOfAMessageGivesTheSameEvent(t *testing.T) {
	in, sink := start(t, "protocol = 'both'")
	first, second := chunksOf("a", inputtest.Gzip(sent), 50), chunksOf("b", sent, 100)
	slices.Reverse(first)
	send(t, in.udp.Addr(), slices.Concat([]string{sent, sent + "\x00", deflate(sent), inputtest.Gzip(sent)},
		first[:1], second[:1], first, second[1:], chunksOf("a", deflate(sent), 1000))...)
	send(t, in.tcp.Addr(), sent+"\x00"+sent+"\r\n\x00"+sent+"\n"+sent)
	inputtest.ExpectJSON(t, sink.Await(11), slices.Repeat([]string{remapped}, 11)...)
}

func TestWithoutRemapAMessageStaysAsSent(t *testing.T) {
	in, sink := start(t, "protocol = 'tcp'\nremap = false")
	send(t, in.tcp.Addr(), `{"short_message":"a","_b":1}`)
	inputtest.ExpectJSON(t, sink.Await(1), `{"short_message":"a","_b":1}`)
}

func TestDatagramsThatCannotBeReadAreCounted(t *testing.T) {
	in, sink := start(t, "max_event_size = '10KiB'")
	deep := strings.Repeat(`{"a":`, 1000) + "1" + strings.Repeat("}", 1000)
	send(t, in.udp.Addr(), inputtest.Gzip(strings.Repeat(" ", 10<<20)), inputtest.Gzip(sent)[:40], "\x1e\x0f",
		"\x1e\x0f12345678\x00\xffx", "\x1e\x0f12345678\x02\x02x", chunksOf("a", sent, 100)[0], "text", deep, sent)
	sink.Stop()
	inputtest.ExpectJSON(t, sink.Await(0), `{"message":"text","tags":["_jsonparsefailure"]}`,
		`{"message":"`+strings.ReplaceAll(deep, `"`, `\"`)+`","tags":["_jsonparsefailure"]}`, remapped)
	if got := []int{sink.Count(oversized), sink.Count(malformed), sink.Count(incomplete)}; !slices.Equal(got, []int{1, 4, 1}) {
		t.Errorf("counted %d", got)
	}
}

func TestUnfinishedMessagesAreGivenUpWhenOldOrTooMany(t *testing.T) {
	memory, lost := inputtest.NewTarget(t).Memory, 0
	r := newReassembler(memory, func() { lost++ })
	const count = 400
	for i := range count {
		_, _ = r.add([]byte(chunksOf(string(rune(i)), strings.Repeat("x", 61_000), 60_000)[0]), netip.Addr{})
	}
	if usage := memory.Usage(); lost == 0 || usage.Used == 0 || usage.Used > usage.Max/4 {
		t.Errorf("%d were given up, and %d bytes are charged", lost, usage.Used)
	}
	for second := range maxAge + 1 {
		if lost == count {
			t.Errorf("all were given up after %d s", second)
		}
		r.tick()
	}
	if lost != count {
		t.Errorf("%d were given up", lost)
	}
}

type counter struct{ intake.Sink }

func (counter) Dropped(string, int) {}

func (counter) CodecFailed(int) {}

func testInput(to *inputtest.Target) *input {
	return &input{settings: settings{Remap: true}, maxEventSize: 5000, env: sdk.Env{Memory: to.Memory}}
}

func readStream(t *testing.T, wire string, size int) []string {
	to := inputtest.NewTarget(t)
	to.Stingy = true
	in := testInput(to)
	s := session{to: to, sink: counter{}, message: in.newMessage(spool.New(in.env).NewFrame())}
	defer s.Close()
	for piece := range slices.Chunk([]byte(wire), size) {
		for done := false; !done; {
			var taken int
			taken, done = s.Feed(piece)
			clear(piece[:taken])
			piece = piece[taken:]
		}
	}
	for !s.Finish(0) {
	}
	return inputtest.JSON(to.Events())
}

func TestABrokenOrLongMessageSpoilsNothingAfterItsNullByte(t *testing.T) {
	long := `{"short_message":"` + strings.Repeat("x", 9000)
	for _, size := range []int{1, 7, 1 << 20} {
		got := readStream(t, `{"a":"`+"\x00"+sent+"\x00"+long+"\"}\x00"+strings.Repeat(sent, 40)+"end", size)
		want := slices.Concat([]string{`{"message":"{\"a\":\"","tags":["_jsonparsefailure"]}`, remapped,
			`{"message":"` + strings.ReplaceAll(long[:5000], `"`, `\"`) + `","tags":["_truncated"]}`},
			slices.Repeat([]string{remapped}, 40), []string{`{"message":"end","tags":["_jsonparsefailure"]}`})
		if !slices.Equal(got, want) {
			t.Errorf("in pieces of %d: %.150q", size, got)
		}
	}
}

func FuzzStream(f *testing.F) {
	f.Add(sent+"\x00a\x00{}\n", uint8(5))
	f.Fuzz(func(t *testing.T, wire string, size uint8) {
		if whole, cut := readStream(t, wire, len(wire)+1), readStream(t, wire, int(size)+1); !slices.Equal(whole, cut) {
			t.Errorf("%q in one piece, and %q in several", whole, cut)
		}
	})
}

func FuzzDatagrams(f *testing.F) {
	chunks := chunksOf("a", deflate(sent), 100)
	f.Add(chunks[1], chunks[0], inputtest.Gzip(sent))
	f.Fuzz(func(t *testing.T, a, b, c string) {
		to := inputtest.NewTarget(t)
		d := testInput(to).newDatagrams(to, counter{})
		defer d.close()
		for _, payload := range []string{a, b, c} {
			d.decode([]byte(payload), netip.AddrPort{})
		}
		if n := len(to.Events()); n > 3 {
			t.Errorf("%d events", n)
		}
	})
}
