package http

import (
	"bufio"
	"io"
	"net"
	"net/http/httputil"
	"slices"
	"testing"

	"github.com/pipeline/pipeline/core/accounting"
)

// upload is a chunked request that stays open.
type upload struct {
	net.Conn
	chunks *bufio.Writer
	text   io.Writer // chunks, or a compressor ahead of it
}

func (f *fixture) upload(header string) *upload {
	f.t.Helper()
	conn := f.send("POST / HTTP/1.1\r\nHost: test\r\nTransfer-Encoding: chunked\r\n%s\r\n", header)
	chunks := bufio.NewWriterSize(httputil.NewChunkedWriter(conn), 64<<10)
	return &upload{Conn: conn, chunks: chunks, text: chunks}
}

func (u *upload) send(text string) {
	_, _ = io.WriteString(u.text, text)
	_ = u.text.(interface{ Flush() error }).Flush()
	_ = u.chunks.Flush()
}

func (u *upload) end() {
	if compressor, ok := u.text.(io.Closer); ok {
		_ = compressor.Close()
	}
	_ = u.chunks.Flush()
	_, _ = io.WriteString(u.Conn, "0\r\n\r\n")
}

func TestAnOpenUploadDeliversAsItGoes(t *testing.T) {
	t.Parallel()
	text := numberedLines(30)
	fixtures, uploads := []*fixture{start(t, smallBudget, "")}, []*upload{nil}
	uploads[0] = fixtures[0].upload("")
	for _, c := range compressions {
		f := start(t, smallBudget, "")
		u := f.upload("Content-Encoding: " + c.encoding + "\r\n")
		u.text = c.writer(u.chunks)
		fixtures = append(fixtures, f)
		uploads = append(uploads, u)
	}
	// The first part ends within a line, and the third fills a read exactly.
	sent := 0
	for _, end := range []int{2<<10 + 100, 3 << 10, 11 << 10, len(text)} {
		for _, u := range uploads {
			u.send(text[sent:end])
		}
		sent = end
		for _, f := range fixtures {
			f.expectNumbered(f.Await(end>>10), end>>10)
		}
	}
	for i, f := range fixtures {
		uploads[i].end()
		f.expect(f.answerOn(uploads[i]), 200, "ok")
		f.expectNumbered(f.Await(0), 30)
	}
}

func TestAnOpenUploadThatBreaksOffIsToldThatItsStartWasTaken(t *testing.T) {
	t.Parallel()
	f := start(t, smallBudget, "")
	u := f.upload("Content-Type: application/json\r\n")
	u.send(`{"message":"a"}{"message":"b"}{"mess`)
	f.Await(2)
	_ = u.Conn.(*net.TCPConn).CloseWrite()
	f.expect(f.answerOn(u), 400, "the events before that point were accepted")
	if got := summaries(f.Await(0)); !slices.Equal(got, []string{"a", "b"}) {
		t.Errorf("got %q", got)
	}
}

func TestAnOpenUploadGets429OnlyWhileNothingIsTaken(t *testing.T) {
	t.Parallel()
	refused, slowed := start(t, smallBudget, "wait = '0s'"), start(t, smallBudget, "wait = '0s'")
	refused.SetRefusal(&accounting.Refusal{Reason: accounting.WALFull, Detail: "full"})
	first, second := refused.upload(""), slowed.upload("")
	first.send("a\n")
	second.send("a\n")
	refused.expect(refused.answerOn(first), 429, "WAL_FULL")
	refused.expectNumbered(refused.Await(0), 0)

	slowed.Await(1)
	resume := slowed.pause()
	second.send("b\n")
	slowed.eventually("the upload is held up", func() bool { return slowed.Count("INPUT_MEMORY_PRESSURE") > 0 })
	resume()
	second.end()
	slowed.expect(slowed.answerOn(second), 200, "ok")
	if got := summaries(slowed.Await(0)); !slices.Equal(got, []string{"a", "b"}) {
		t.Errorf("got %q", got)
	}
}

func TestAChunkedBodyThatIsQuickOrAWritersIsStillTakenWhole(t *testing.T) {
	t.Parallel()
	f := start(t, smallBudget, "idle_timeout = '1500ms'")
	quick := f.send("POST / HTTP/1.1\r\nHost: test\r\nTransfer-Encoding: chunked\r\n\r\n2\r\na\n\r\nno size\r\n")
	f.expect(f.answerOn(quick), 400, "ended early")
	writer := f.upload("Pipeline-Writer: w\r\nPipeline-Sequence: 1\r\nPipeline-Time: 1\r\n")
	writer.send("a\n")
	f.expect(f.answerOn(writer), 503, "IDLE_TIMEOUT")
	f.expectNumbered(f.Await(0), 0)
}
