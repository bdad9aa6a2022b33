package http

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
)

func TestTheContentTypeChoosesTheCodecUnlessOneIsSet(t *testing.T) {
	const object = `{"message":"a"}`
	for _, c := range []struct {
		codec, contentType, body string
		want                     []string
	}{
		{"", "text/plain", "\uFEFFone\r\n\n" + object, []string{"one", object}},
		{"", "Application/JSON; charset=utf-8", "\uFEFF{\n  \"message\": \"a\"\n}\n", []string{"a"}},
		{"", "application/json", `[{"message":"a"},7]`, []string{"a", `7["_jsonparsefailure"]`}},
		{"", "application/json", `[{"message":"a"},`, []string{`[{"message":"a"},["_jsonparsefailure"]`}},
		{"", "application/x-ndjson", object + "\n{bad\n" + object, []string{"a", `{bad["_jsonparsefailure"]`, "a"}},
		{"", "application/json", "\xFF\xFE{\x00\"\x00m\x00e\x00s\x00s\x00a\x00g\x00e\x00\"\x00:\x001\x00}\x00\n\x00", []string{"1"}},
		{"", "application/json", object + object + " " + object, []string{"a", "a", "a"}},
		{"max_event_size = '16B'", "application/json", object + object + object, []string{"a", "a", "a"}},
		{"", "application/json", "{\n\"message\":1\n}{\n\"message\":2\n}", []string{"1", "2"}},
		{"", "text/plain; charset=ISO-8859-1", "caf\xE9", []string{"café"}},
		{"", `application/json;a=b; Charset="windows-1252"`, "{\"message\":\"\x80\"}", []string{"€"}},
		{"", "text/plain; charset=latin-1", "caf\xE9", []string{"café"}},
		{"", "application/json; charset=shift_jis", "[{\"message\":\"\x95\\\"},\n{\"message\":\"\x82\x95\\\"\"}]", []string{"表", `ｕ"`}},
		{"", "application/json; charset=euc-jp", "[{\"message\":\"\x8F\xB0\xA1\\\"\"},\n{\"message\":\"a\"}]", []string{`丂"`, "a"}},
		{"", "text/plain; charset=utf-16le", "a\x00\n\x00\xE9\x00", []string{"a", "é"}},
		{"", "text/plain; charset=us-ascii", "café", []string{"café"}},
		{"charset = 'latin1'", "text/plain; charset=utf-8", "café", []string{"café"}},
		{"charset = 'latin1'", "text/plain; format=flowed", "caf\xE9", []string{"café"}},
		{"", "text/plain; charset=ISO-8859-1", "café €\ncaf\xE9", []string{"café €", "café"}},
		{"", "application/json; charset=windows-1252", `{"message":"€"}`, []string{"€"}},
		{"charset = 'latin1'", "text/plain; charset=ISO-8859-1", "\xC3\xA9", []string{"Ã©"}},
		{"", "text/plain; charset=utf-8-sig", "café", []string{"café"}},
		{"", "text/plain; charset=ANSI_X3.4-1968", "café", []string{"café"}},
		{"", "text/plain; charset=not-a-charset-42", "caf\xE9", []string{"caf\xE9" + `["_charsetfailure"]`}},
		{"charset = 'latin1'", "text/plain; charset=null", "caf\xE9", []string{"café"}},
		{"", "text/plain; charset=cp932", "\x95\\", []string{"表"}},
		{"", "text/plain; charset=ISO8859_15", "\xA4", []string{"€"}},
		{"", "text/plain; charset=utf-16", "a\x00\n\x00\xE9\x00", []string{"a", "é"}},
		{"", "text/plain; charset=utf-16", "\x00a\x00\n\x00\xE9", []string{"a", "é"}},
		{"charset = 'UTF-16LE'", "text/plain; charset=utf-16", "\xE5\x65\x2C\x67", []string{"日本"}},
		{"charset = 'UTF-16BE'", "text/plain; charset=utf-16", "\x4E\x00", []string{"一"}},
		{"charset = 'UTF-16'", "text/plain; charset=utf-16", "a\x00b\x00", []string{"ab"}},
		{"", "text/plain; charset=utf-16be", "\x4E\x00", []string{"一"}},
		{"", "application/json; charset=utf-16", object, []string{"a"}},
		{"codec = 'line'", "application/x-protobuf", "a", []string{"a"}},
		{"codec = 'json'", "application/msgpack", object, []string{"a"}},
		{"codec = 'json'", "text/plain", object, []string{"a"}},
		{"codec = 'line'", "application/json", object, []string{object}},
		{"max_event_size = '16B'", "application/json", "{\n \"message\": \"too long\"\n}\n" + object, []string{`{  "message": "t["_truncated"]`, "a"}},
	} {
		f := start(t, smallBudget, c.codec)
		f.expect(f.post(c.body, "Content-Type", c.contentType), 200, "ok")
		if got := summaries(f.Await(0)); !slices.Equal(got, c.want) {
			t.Errorf("%s %q:\n got %q\nwant %q", c.contentType, c.body, got, c.want)
		}
	}
}

func TestABodyThatCannotBeReadAsTextGets415WithARemedy(t *testing.T) {
	f := start(t, smallBudget, "")
	for contentType, remedy := range map[string]string{
		"application/x-protobuf":           "use the otlp input",
		"Application/Protobuf; proto=a.B":  "use the otlp input",
		"application/grpc-web+proto":       "use the otlp input",
		"application/msgpack":              "the fluent input",
		"application/vnd.msgpack":          "the fluent input",
		"application/cbor":                 "send JSON",
		"avro/binary":                      "send JSON",
		"application/json; charset=UTF-32": `charset "utf-32"`,
	} {
		f.expect(f.post("\x0a\x02a\n", "Content-Type", contentType), 415, remedy)
	}
	f.expectNumbered(f.Await(0), 0)
}

func TestEventsSayWhereTheyCameFrom(t *testing.T) {
	f := start(t, smallBudget, "")
	f.url += "/a%22b%FF?secret=1"
	f.expect(f.post("x"), 200, "ok")
	e := f.Await(1)[0]
	if path, peer := field(e, "@metadata.path"), field(e, "@metadata.peer.ip"); path != "/a\"b\xFF" || peer != "127.0.0.1" || field(e, "@metadata.peer.port") == "" {
		t.Errorf("path %q, peer %q", path, peer)
	}
}

func TestEveryEncodingIsInflatedAtEverySize(t *testing.T) {
	for _, c := range compressions {
		t.Run(c.name, func(t *testing.T) {
			f, before := start(t, smallBudget, ""), 0
			for _, n := range []int{0, 3, 1024, 1300} {
				f.expect(f.post(compressed(c.writer, numberedLines(n)), "Content-Encoding", c.encoding), 200, "ok")
				f.expectNumbered(f.Await(0)[before:], n)
				before += n
			}
		})
	}
}

func TestADamagedSmallBodyIsRefusedWhole(t *testing.T) {
	f := start(t, smallBudget, "")
	for _, c := range compressions {
		body := compressed(c.writer, numberedLines(300))
		f.expect(f.post(body[:len(body)-9], "Content-Encoding", c.encoding), 400, "not valid "+c.encoding)
		f.expect(f.post("\xFFplain text\n", "Content-Encoding", c.encoding), 400, "not valid "+c.encoding)
	}
	conn := f.begin(100, "one\ntwo\n")
	_ = conn.(*net.TCPConn).CloseWrite()
	f.expect(f.answerOn(conn), 400, "ended early")
	f.expectNumbered(f.Await(0), 0)
}

func TestAZstdWindowMattersOnlyToALargeBody(t *testing.T) {
	f := start(t, smallBudget, "")
	f.expect(f.post(compressed(zstdWriter(8<<20), numberedLines(1100)), "Content-Encoding", "zstd"), 413, "window of 8MiB")
	f.expect(f.post(compressed(zstdWriter(8<<20), numberedLines(1000)), "Content-Encoding", "zstd"), 200, "ok")
	f.expectNumbered(f.Await(0), 1000)
}

func TestZstdFramesMayFollowEachOther(t *testing.T) {
	f, text := start(t, smallBudget, ""), numberedLines(100)
	f.expect(f.post(compressed(zstdWriter(1<<20), text[:2000])+compressed(zstdWriter(1<<20), text[2000:]), "Content-Encoding", "zstd"), 200, "ok")
	f.expectNumbered(f.Await(0), 100)
}

func TestABodyPastItsLimitGets413(t *testing.T) {
	f := start(t, smallBudget, "max_body_size = '64KiB'")
	f.expect(f.answerOn(f.begin(1<<40, "")), 413, "max_body_size (64KiB)")
	f.expect(f.post(numberedLines(5000)), 413, "max_body_size")
	for _, c := range compressions {
		f.expect(f.post(compressed(c.writer, numberedLines(65)), "Content-Encoding", c.encoding), 413, "max_body_size")
	}
	f.expect(f.post(numberedLines(64)), 200, "ok")
	f.expectNumbered(f.Await(0), 64)
}

func TestASmallBodyThatDeclaresTooLargeASizeIsRefusedBeforeAnyIsTaken(t *testing.T) {
	f, text := start(t, smallBudget, "max_body_size = '2MiB'"), numberedLines(2049)
	f.expect(f.post(compressed(compressions[0].writer, text), "Content-Encoding", "gzip"), 413, "max_body_size")
	encoder, _ := zstd.NewWriter(nil, zstd.WithWindowSize(64<<10), zstd.WithEncoderConcurrency(1))
	f.expect(f.post(string(encoder.EncodeAll([]byte(text), nil)), "Content-Encoding", "zstd"), 413, "max_body_size")
	f.expect(f.post(compressed(compressions[0].writer, numberedLines(2048)), "Content-Encoding", "gzip"), 200, "ok")
	f.expectNumbered(f.Await(0), 2048)
}

func TestAnArrayLargerThanTheBudgetIsTakenElementByElement(t *testing.T) {
	for _, separator := range []string{"", "\n  "} {
		f := start(t, 1<<20, "")
		elements := make([]string, 1500)
		for i := range elements {
			elements[i] = fmt.Sprintf(`%s{%[1]s"message": "%s"%[1]s}`, separator, numbered(i))
		}
		f.expect(f.post("["+strings.Join(elements, ",")+"]", "Content-Type", "application/json"), 200, "ok")
		f.expectNumbered(f.Await(0), len(elements))
	}
}

func TestALargeBodyIsStreamedAndKeepsItsWholeEventsIfItBreaksOff(t *testing.T) {
	f := start(t, smallBudget, "")
	conn := f.begin(50<<20, numberedLines(1200)+"half a li")
	f.Await(1100)
	_ = conn.(*net.TCPConn).CloseWrite()
	f.expect(f.answerOn(conn), 400, "ended early")
	f.expectNumbered(f.Await(0), 1200)
}

func TestAnEndlessLineIsTruncatedAndTheNextIsWhole(t *testing.T) {
	f := start(t, smallBudget, "max_event_size = '4B'")
	f.expect(f.post(strings.Repeat("x", 3<<20)+"\nnext"), 200, "ok")
	if got, want := summaries(f.Await(0)), []string{`xxxx["_truncated"]`, "next"}; !slices.Equal(got, want) || f.Count("TRUNCATED") != 1 {
		t.Errorf("got %q and %d truncated", got, f.Count("TRUNCATED"))
	}
}

func TestWhatFollowsACompressedStreamIsNeverDroppedInSilence(t *testing.T) {
	f := start(t, smallBudget, "")
	for _, c := range compressions {
		f.expect(f.post(compressed(c.writer, "one\n")+"a second line\n", "Content-Encoding", c.encoding), 400, "not valid "+c.encoding)
	}
	f.expectNumbered(f.Await(0), 0)
}
