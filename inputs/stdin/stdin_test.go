package stdin

import (
	"context"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/internal/intake/intaketest"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
	"github.com/pipeline/pipeline/plugins/sdk"
)

func start(t *testing.T, settings, text string) (*intaketest.Sink, *os.File) {
	t.Helper()
	in, writer := piped(t, settings, text)
	return intaketest.Run(t, in, 1<<20), writer
}

func piped(t *testing.T, settings, text string) (*input, *os.File) {
	t.Helper()
	in := settingstest.Build(t, Spec(), settings).(*input)
	var writer *os.File
	var err error
	in.file, writer, err = os.Pipe()
	if err == nil {
		_, err = writer.WriteString(text)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = in.file.Close(), writer.Close() })
	return in, writer
}

func expectMessages(t *testing.T, sink *intaketest.Sink, want ...string) {
	t.Helper()
	var got []string
	for _, e := range sink.Await(len(want)) {
		got = append(got, e.Message().String())
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLinesArriveAtOnceAndTheLastAtTheEnd(t *testing.T) {
	sink, writer := start(t, "", "one\nlast")
	expectMessages(t, sink, "one")
	_ = writer.Close()
	expectMessages(t, sink, "one", "last")
}

func TestShutdownDoesNotWaitForTheEnd(t *testing.T) {
	sink, _ := start(t, "", "one\nunfinished")
	sink.Await(1)
	sink.Stop()
	expectMessages(t, sink, "one", "unfinished")
	if sink.Count("TRUNCATED") != 1 {
		t.Error("the unfinished line passes for whole")
	}
}

func TestSilenceFlushesJoinedLines(t *testing.T) {
	sink, _ := start(t, "codec = 'multiline'\nmultiline = { pattern = '^ ', flush_after = '10ms' }", "a\n b\n")
	expectMessages(t, sink, "a\n b")
}

// stopped is an input that is told to stop before it has read anything.
type stopped struct{ *input }

func (in stopped) Run(ctx context.Context, sink sdk.Sink) error {
	<-ctx.Done()
	return in.input.Run(ctx, sink)
}

func TestShutdownDeliversWhatThePipeHolds(t *testing.T) {
	const lines = 2000 // which take several reads
	for _, closed := range []bool{false, true} {
		in, writer := piped(t, "", strings.Repeat("a line\n", lines)+"last")
		truncated := 1
		if closed {
			_, truncated = writer.Close(), 0
		}
		sink := intaketest.Run(t, stopped{in}, 32<<10)
		sink.Stop()
		if got := sink.Count("TRUNCATED"); got != truncated {
			t.Fatalf("with the pipe closed %t, %d lines were truncated", closed, got)
		}
		expectMessages(t, sink, append(slices.Repeat([]string{"a line"}, lines), "last")...)
	}
}
