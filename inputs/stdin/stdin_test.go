package stdin

import (
	"os"
	"slices"
	"testing"

	"github.com/pipeline/pipeline/internal/intake/intaketest"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
)

func start(t *testing.T, settings, text string) (*intaketest.Sink, *os.File) {
	t.Helper()
	in := settingstest.Build(t, Spec(), settings).(*input)
	var writer *os.File
	var err error
	if in.file, writer, err = os.Pipe(); err == nil {
		_, err = writer.WriteString(text)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = in.file.Close(), writer.Close() })
	return intaketest.Run(t, in, 1<<20), writer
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
