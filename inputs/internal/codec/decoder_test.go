package codec

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/compat"
)

// collector is a target that, if stingy, refuses every other request and never has room to spare.
type collector struct {
	batches         []*event.Batch
	stingy, refused bool
}

func (c *collector) Room(int) *event.Batch {
	c.refused = c.stingy && !c.refused
	if c.refused {
		return nil
	}
	if c.stingy || len(c.batches) == 0 {
		c.batches = append(c.batches, event.NewBatch(nil))
	}
	return c.batches[len(c.batches)-1]
}

func mustPath(text string) (path event.Path) {
	if err := path.UnmarshalText([]byte(text)); err != nil {
		panic(err)
	}
	return path
}

// messages returns each event's message, followed by its tags if it has any.
func (c *collector) messages() (messages []string) {
	for _, batch := range c.batches {
		for e := range event.Events(batch.Span()) {
			messages = append(messages, e.Message().String()+e.Get(mustPath("tags")).String())
		}
	}
	return messages
}

func mustFormat(t testing.TB, settings StreamSettings) *Format {
	t.Helper()
	if settings.MaxEventSize == 0 {
		settings.MaxEventSize = 1 << 20
	}
	format, err := settings.Format()
	if err != nil {
		t.Fatal(err)
	}
	return format
}

func decodeInPieces(format *Format, stream string, size int, stingy bool) *collector {
	c := &collector{stingy: stingy}
	d := format.NewDecoder(c, nil)
	defer d.Close()
	for piece := range slices.Chunk([]byte(stream), size) {
		for len(piece) > 0 {
			piece = piece[d.Decode(piece):]
		}
	}
	for done := false; !done; {
		done = d.Finish()
	}
	return c
}

// expectMessages decodes a stream whole and in pieces, with and without refusals.
func expectMessages(t *testing.T, settings StreamSettings, stream string, want ...string) {
	t.Helper()
	for _, size := range []int{1 << 20, 1, 2, 3, 7} {
		for _, stingy := range []bool{false, true} {
			if got := decodeInPieces(mustFormat(t, settings), stream, size, stingy).messages(); !slices.Equal(got, want) {
				t.Fatalf("%q in pieces of %d, stingy %t:\n got %q\nwant %q", stream, size, stingy, got, want)
			}
		}
	}
}

func utf16Bytes(text string, bigEndian bool) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		if bigEndian {
			unit = unit<<8 | unit>>8
		}
		out = append(out, byte(unit), byte(unit>>8))
	}
	return string(out)
}

func TestLinesLoseTheirEndingsMarksAndBlanks(t *testing.T) {
	expectMessages(t, StreamSettings{}, "\uFEFFone\r\n\n\r\n two \n\uFEFFthree\nlast", "one", " two ", "three", "last")
	expectMessages(t, StreamSettings{}, "\xFF", "\xFF"+`["_charsetfailure"]`)
}

func TestAStreamWithCarriageReturnsAndNoLineFeedIsReportedOnce(t *testing.T) {
	small := StreamSettings{Settings: Settings{MaxEventSize: 8}}
	for _, test := range []struct {
		settings StreamSettings
		stream   string
		reports  int
	}{
		{StreamSettings{}, "one\rtwo\r", 1},
		{StreamSettings{}, utf16Bytes("\uFEFFone\rtwo", false), 1},
		{StreamSettings{Codec: "syslog"}, "<13>one\r<13>two\r", 1},
		{small, strings.Repeat("line\r", 20), 1},
		{small, strings.Repeat("x", 100), 0},
		{StreamSettings{}, "one\rtwo\r\n", 1},
		{StreamSettings{}, "one\rtwo\rthree\n", 1},
		{StreamSettings{}, utf16Bytes("\uFEFFone\rtwo\r\n", false), 1},
		{StreamSettings{Codec: "syslog"}, "<13>one\r<13>two\r\n", 1},
		{StreamSettings{Settings: Settings{verbatim: &compat.Framing{Delimiter: "\n"}}}, "one\rtwo\r\n", 1},
		{small, strings.Repeat("line\r", 20) + "\n", 1},
		{StreamSettings{}, "one\r\r\n", 0},
		{StreamSettings{}, "10%\r20%\r30%\ndone\n", 0},
		{StreamSettings{}, "begin\n10%\r20%\r30%\n", 0},
		{StreamSettings{}, "one\r", 0},
		{StreamSettings{}, "10%\r20%\n", 0},
		{StreamSettings{}, "one\n10%\r20%", 0},
		{StreamSettings{Codec: "json"}, "{}\r{}\r", 0},
		{StreamSettings{Framing: Null}, "one\rtwo", 0},
		{StreamSettings{Framing: OctetCounted}, "9 one\rtwo", 0},
		{StreamSettings{Settings: Settings{verbatim: &compat.Framing{Delimiter: "\n"}}}, "one\rtwo", 1},
		{StreamSettings{Settings: Settings{verbatim: &compat.Framing{Delimiter: "|"}}}, "one\rtwo", 0},
	} {
		for _, size := range []int{1, 3, 1 << 20} {
			d := mustFormat(t, test.settings).NewDecoder(new(collector), nil)
			var problems []Problems
			for piece := range slices.Chunk([]byte(test.stream), size) {
				d.Decode(piece)
				problems = append(problems, d.Problems())
			}
			d.Finish()
			problems = append(problems, d.Problems())
			d.Close()
			reports := slices.DeleteFunc(problems, func(p Problems) bool { return !p.BareCRs })
			if len(reports) != test.reports {
				t.Errorf("%q in pieces of %d: %d reports, want %d", test.stream, size, len(reports), test.reports)
			}
		}
	}
	expectMessages(t, StreamSettings{}, "one\rtwo\r", "one\rtwo")
}

func TestAnOversizedEventIsCutBetweenCharactersAndTheNextIsWhole(t *testing.T) {
	settings := StreamSettings{Settings: Settings{MaxEventSize: 8}}
	expectMessages(t, settings, "12345678\r\n123456789\n1234567é"+strings.Repeat("x", 100)+"\nnext\n",
		"12345678", `12345678["_truncated"]`, `1234567["_truncated"]`, "next")
	settings.Framing = OctetCounted
	expectMessages(t, settings, "20 12345678901234567\n894 next", `12345678["_truncated"]`, "next")
}

func TestOctetCountsMayEncloseNewlines(t *testing.T) {
	expectMessages(t, StreamSettings{Framing: OctetCounted}, "3 a\nb4 two\n\n0 uncounted\n9 short",
		"a\nb", "two", "uncounted", `short["_truncated"]`)
}

func TestAutoFramingTakesANumberAloneForText(t *testing.T) {
	expectMessages(t, StreamSettings{Framing: Auto}, "7 <13>a\nb<14>line\n404 not found\n2026-01-01 x\n12345678901 <\n5 <1>ab42",
		"<13>a\nb", "<14>line", "404 not found", "2026-01-01 x", "12345678901 <", "<1>ab", "42")
}

func TestNullFramingKeepsNewlines(t *testing.T) {
	expectMessages(t, StreamSettings{Framing: Null}, "a\nb\x00\x00c\n\x00d", "a\nb", "c", "d")
}

func TestJSONLinesAndArraysBecomeEvents(t *testing.T) {
	expectMessages(t, StreamSettings{Codec: "json"},
		"\uFEFF{\"message\":\"a\"}\r\n \t\n[{\"message\":\"b\"},{\"message\":\"c\"}]\n{bad\n",
		"a", "b", "c", `{bad["_jsonparsefailure"]`)
}

func TestJSONObjectsBackToBackAreEventsHoweverLongTheirLine(t *testing.T) {
	const stream = `{"message":"a"}{"message":"}{\""} {"message":}{"message":"0123456789abcdef"}{"message":"b"} rest` + "\n" +
		`{"message":"c"} text` + "\n" + `{"message":"d"}{"message":"e"}`
	want := []string{"a", `}{"`, ` {"message":}["_jsonparsefailure"]`, "0123456789abcdef", "b", ` rest["_jsonparsefailure"]`,
		`{"message":"c"} text["_jsonparsefailure"]`, "d", "e"}
	expectMessages(t, StreamSettings{Codec: "json"}, stream, want...)
	expectMessages(t, StreamSettings{Codec: "json"}, utf16Bytes("\uFEFF"+stream, false), want...)
	want[3] = `{"message":"01234567["_truncated"]`
	expectMessages(t, StreamSettings{Codec: "json", Settings: Settings{MaxEventSize: 20, Charset: "latin1"}}, stream, want...)
}

func TestJSONObjectsBackToBackDoNotWaitForANewline(t *testing.T) {
	var c collector
	d := mustFormat(t, StreamSettings{Codec: "json"}).NewDecoder(&c, nil)
	defer d.Close()
	d.Decode([]byte(`{"message":"a"}{"message":"b"}`))
	d.Decode([]byte(`{"message":"c"}{"mess`))
	if got := c.messages(); !slices.Equal(got, []string{"a", "b", "c"}) {
		t.Errorf("got %q", got)
	}
}

func TestALineThatIsNotSyslogDoesNotSwallowTheMessagesAfterIt(t *testing.T) {
	const tag = `["_grokparsefailure_sysloginput"]`
	expectMessages(t, StreamSettings{Codec: "syslog"}, "404 <html>\n<13>a\n200 {}\n5 <13>b0 <1\n<13>c\n9 <",
		"404 <html>"+tag, "a", "200 {}"+tag, "b", "0 <1"+tag, "c", "9 <"+tag)
}

func TestSyslogDetectsOctetCountsUnlessAFramingIsSet(t *testing.T) {
	const stream = "5 <13>a7 <13>b\nc \t\n<13>d\n"
	expectMessages(t, StreamSettings{Codec: "syslog"}, stream, "a", "b\nc", "d")
	expectMessages(t, StreamSettings{Codec: "syslog", Framing: Newline}, "5 <13>a\n", `5 <13>a["_grokparsefailure_sysloginput"]`)
	expectMessages(t, StreamSettings{}, "5 <13>a\n", "5 <13>a")
}

func TestUTF16IsRecognisedByItsMarkOrNamed(t *testing.T) {
	text := "one \u010A 😀\r\n" + strings.Repeat("é", 300) + "\nlast"
	want := []string{"one \u010A 😀", strings.Repeat("é", 300), "last"}
	expectMessages(t, StreamSettings{}, utf16Bytes("\uFEFF"+text, false), want...)
	expectMessages(t, StreamSettings{}, utf16Bytes("\uFEFF"+text, true), want...)
	expectMessages(t, StreamSettings{Settings: Settings{Charset: "utf-16le"}}, utf16Bytes(text, false), want...)
	expectMessages(t, StreamSettings{}, "\xFF\xFE\x00\xD8a\x00", "\xED\xA0\x80a"+`["_charsetfailure"]`)
}

func TestOtherCharsetsAreConvertedAndKeepTheirInvalidBytes(t *testing.T) {
	expectMessages(t, StreamSettings{Settings: Settings{Charset: "cp1252"}}, "caf\xE9 \x80\n\xE9\x81\xE9\n",
		"café €", "é\x81é"+`["_charsetfailure"]`)
	expectMessages(t, StreamSettings{Settings: Settings{Charset: "Shift_JIS"}, Framing: OctetCounted}, "4 \x93\xFA\x96\x7B", "日本")
}

func TestUnusableCharsetsAreRefused(t *testing.T) {
	for _, name := range []string{"klingon", "UTF-32", "IBM037"} {
		if _, err := (Settings{Charset: name, MaxEventSize: 1}).Format(); !strings.Contains(fmt.Sprint(err), name) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAMessageIsOneFrame(t *testing.T) {
	c := new(collector)
	d := mustFormat(t, StreamSettings{Settings: Settings{MaxEventSize: 8}}).NewDecoder(c, nil)
	for _, message := range []string{"a\nb\r\n", "", utf16Bytes("\uFEFFwide", false), "123456789"} {
		d.Message([]byte(message))
	}
	if got, want := c.messages(), []string{"a\nb", "wide", `12345678["_truncated"]`}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := d.Problems(); got != (Problems{Truncated: 1}) {
		t.Errorf("got %+v", got)
	}
}

func TestADatagramIsLinesUnlessItIsOneMessage(t *testing.T) {
	for codec, want := range map[string][]string{
		"line":   {"{", `"message":"a"}`, "b", "c", "d"},
		"json":   {"a", `b["_jsonparsefailure"]`, `c["_jsonparsefailure"]`, `d["_jsonparsefailure"]`},
		"syslog": {"{\n" + `"message":"a"}["_grokparsefailure_sysloginput"]`, "b\nc" + `["_grokparsefailure_sysloginput"]`, `d["_grokparsefailure_sysloginput"]`},
	} {
		c := new(collector)
		d := mustFormat(t, StreamSettings{Codec: codec}).NewDecoder(c, nil)
		for _, datagram := range []string{"{\n\"message\":\"a\"}\n", utf16Bytes("\uFEFFb\nc", false), "", "d"} {
			d.Datagram([]byte(datagram))
		}
		if got := c.messages(); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", codec, got, want)
		}
	}
}

func TestSyslogMessagesKeepTheirFaultsAsTags(t *testing.T) {
	settings := StreamSettings{Codec: "syslog", Framing: Auto, Settings: Settings{MaxEventSize: 16}}
	expectMessages(t, settings, "7 <13>a\nb<13>\xFF\n<13>0123456789abcdef\nplain",
		"a\nb", "\xFF"+`["_charsetfailure"]`, `0123456789ab["_truncated"]`, `plain["_grokparsefailure_sysloginput"]`)
}

func TestCodecSettingsThatCannotWorkAreNamed(t *testing.T) {
	for want, settings := range map[string]StreamSettings{
		"codec: multiline needs a pattern": {Codec: "multiline"},
		"multiline: has no effect":         {Multiline: &Multiline{}},
		"multiline.pattern: error parsing": {Codec: "multiline", Multiline: &Multiline{Pattern: "("}},
		"multiline.pattern: grok patterns": {Codec: "multiline", Multiline: &Multiline{Pattern: "^%{TIMESTAMP_ISO8601}"}},
		"multiline.flush_after:":           {Codec: "multiline", Multiline: &Multiline{Pattern: "a"}},
		"syslog: has no effect":            {Settings: Settings{Syslog: Syslog{Timezone: "UTC"}}},
		"syslog.timezone:":                 {Codec: "syslog", Settings: Settings{Syslog: Syslog{Timezone: "Mars/Olympus"}}},
	} {
		if _, err := settings.Format(); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func FuzzFramingDoesNotDependOnHowBytesArrive(f *testing.F) {
	for _, seed := range []string{"a\r\nb", "5 <1>ab3 a\nb", "\xFF\xFEa\x00\n\x00", "a\x00b", `{}{"a":"}"} {}x`, strings.Repeat("9", 40)} {
		for mode := range uint8(32) {
			f.Add(seed, mode, uint8(2))
		}
	}
	f.Fuzz(func(t *testing.T, stream string, mode, size uint8) {
		settings := StreamSettings{
			Framing:  []Framing{Newline, OctetCounted, Null, Auto}[mode%4],
			Codec:    []string{"line", "json", "syslog", "multiline"}[mode/4%4],
			Settings: Settings{MaxEventSize: 16, Charset: []string{"UTF-8", "Shift_JIS"}[mode/16%2]},
		}
		if settings.Codec == "multiline" {
			settings.Multiline = &Multiline{Pattern: "^[ a]", What: []string{"previous", "next"}[mode/32%2], MaxLines: 3, FlushAfter: 1}
		}
		format := mustFormat(t, settings)
		whole := decodeInPieces(format, stream, len(stream)+1, false).messages()
		if pieces := decodeInPieces(format, stream, int(size)+1, true).messages(); !slices.Equal(whole, pieces) {
			t.Fatalf("whole %q, in pieces %q", whole, pieces)
		}
	})
}

// reusing is a target with one batch, which it empties when full.
type reusing struct{ *event.Batch }

func (r reusing) Room(n int) *event.Batch {
	if r.Size() > 128<<10 && !r.Fits(n) {
		r.Reset()
	}
	return r.Batch
}

// warmDecoding returns a function that decodes 100 lines of 200 bytes, in two reads that split one.
func warmDecoding(t testing.TB, settings StreamSettings) func() {
	line := "<13>Jun  5 10:04:05 box app: " + strings.Repeat("x", 170) + "\n"
	stream, d := []byte(strings.Repeat(line, 100)), mustFormat(t, settings).NewDecoder(reusing{event.NewBatch(nil)}, nil)
	decode := func() {
		d.Decode(stream[:1001])
		d.Decode(stream[1001:])
	}
	for range 50 {
		decode()
	}
	return decode
}

func TestDecodingLinesAllocatesNothing(t *testing.T) {
	for _, settings := range []StreamSettings{{Codec: "line"}, {Codec: "json"}, {Framing: Auto}} {
		if n := testing.AllocsPerRun(20, warmDecoding(t, settings)); n > 0 {
			t.Errorf("%+v: %v allocations", settings, n)
		}
	}
}

func BenchmarkDecodeHundredLines(b *testing.B) {
	for name, settings := range map[string]StreamSettings{
		"line":      {},
		"auto":      {Framing: Auto},
		"latin-1":   {Settings: Settings{Charset: "ISO-8859-1"}},
		"syslog":    {Codec: "syslog"},
		"multiline": joined(Multiline{Pattern: `^\s`}),
	} {
		b.Run(name, func(b *testing.B) {
			decode := warmDecoding(b, settings)
			b.ReportAllocs()
			for b.Loop() {
				decode()
			}
		})
	}
}
