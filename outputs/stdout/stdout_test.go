package stdout

import (
	"bufio"
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/outputs/internal/outputtest"
)

// piped returns two outputs that share a pipe as they would standard output, and its far end.
func piped(t *testing.T, text string) (first, second *outputtest.Output, far *bufio.Reader) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = r.Close(), w.Close() })
	first, second = outputtest.Open(t, Spec(), "%s", text), outputtest.Open(t, Spec(), "%s", text)
	shared := newConsole(w)
	first.Output.(*output).console, second.Output.(*output).console = shared, shared
	return first, second, bufio.NewReader(r)
}

func TestEventsArePrintedAsJSONByDefault(t *testing.T) {
	o, _, far := piped(t, "")
	o.Send("hello")
	if got, _ := far.ReadString('\n'); got != `{`+outputtest.Stamp+`,"message":"hello"}`+"\n" {
		t.Errorf("got %q", got)
	}
}

func TestTwoOutputsNeverMixTheirLines(t *testing.T) {
	first, second, far := piped(t, "codec = 'line'")
	const length, count = 300_000, 5
	var writing sync.WaitGroup
	defer writing.Wait()
	for letter, o := range map[string]*outputtest.Output{"a": first, "b": second} {
		writing.Go(func() {
			for range count {
				o.Try(strings.Repeat(letter, length))
			}
		})
	}
	for range 2 * count {
		if line, _ := far.ReadString('\n'); strings.Count(line, line[:1]) != length || len(line) != length+1 {
			t.Errorf("a line of %d bytes has %d of its letter", len(line), strings.Count(line, line[:1]))
		}
	}
}

func TestABlockedWriteEndsWithItsContextAndTheNextStartsANewLine(t *testing.T) {
	o, _, far := piped(t, "codec = 'line'")
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = far.Peek(1)
		cancel()
	}()
	if got := o.TryUntil(ctx, strings.Repeat("x", 4<<20)); got.Verdicts != "r" {
		t.Fatalf("got %+v", got)
	}
	next := make(chan string)
	go func() {
		_, _ = far.ReadString('\n')
		line, _ := far.ReadString('\n')
		next <- line
	}()
	o.Send("whole")
	if <-next != "whole\n" {
		t.Error("the next event is not on a line of its own")
	}
}

func TestAClosedPipeEndsTheOutputAndKeepsItsEvents(t *testing.T) {
	o := outputtest.Open(t, Spec(), "")
	r, w, err := os.Pipe()
	if err != nil || r.Close() != nil {
		t.Fatal(err)
	}
	defer w.Close()
	o.Output.(*output).console = newConsole(w)
	if got := o.Expect("r", "has closed it", "x"); !errors.Is(got.Err, intake.ErrUnwritable) {
		t.Errorf("got %v", got.Err)
	}
}
