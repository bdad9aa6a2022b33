package process

import (
	"bytes"
	"io"
	"log/slog"
	"strings"
	"testing"
)

func logOf(writes ...string) string {
	var log bytes.Buffer
	timeless := func(_ []string, attr slog.Attr) slog.Attr {
		if attr.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return attr
	}
	w := (&printed{logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{ReplaceAttr: timeless}))}).writer("stderr")
	for _, text := range writes {
		_, _ = io.WriteString(w, text)
	}
	w.flush()
	return log.String()
}

func TestWhatAPluginPrintsBecomesLogRecords(t *testing.T) {
	got := logOf("pla", "in\r\n\n", `{"level":"warning","msg":"slow","n":1,"pipeline":"other"}`+"\n", "{unfinished")
	want := `level=INFO msg="the plugin printed" stream=stderr text=plain
level=WARN msg=slow n=1 _pipeline=other
level=INFO msg="the plugin printed" stream=stderr text={unfinished
`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestALongLineIsCutAndTheNextIsWhole(t *testing.T) {
	if got := logOf(strings.Repeat("x", 1<<20), "\nnext\n"); strings.Count(got, "x") > maxLineSize+10 || !strings.HasSuffix(got, "text=next\n") {
		t.Errorf("got %d bytes that end in %q", len(got), got[len(got)-20:])
	}
}

func FuzzAPrintedLineIsAtMostOneRecord(f *testing.F) {
	f.Add(`{"msg":"a\nb","level":"ERROR+2","":{"a":[1]}}`)
	f.Add("panic: \xff\r")
	f.Fuzz(func(t *testing.T, text string) {
		if got := logOf(text); strings.Count(got, "\n") > strings.Count(text, "\n")+1 {
			t.Errorf("%q was logged as %q", text, got)
		}
	})
}

func TestOnlyAnErrorAmongRecordsIsTakenForLastWords(t *testing.T) {
	p := &printed{logger: slog.New(slog.DiscardHandler)}
	p.line("stderr", []byte(`{"level":"error","msg":"the disk is full"}`))
	p.line("stderr", []byte(`{"level":"debug","msg":"sending","token":"hidden"}`))
	if got := p.lastWords(); !strings.Contains(got, "the disk is full") {
		t.Errorf("got %s", got)
	}
}
