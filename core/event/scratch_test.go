package event_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/pipeline/pipeline/core/event"
)

const testAllowance = 2 * event.OrdinaryScratch

// readInto decodes JSON texts into a group.
func readInto(g *event.Group, texts ...string) (events []*event.Event) {
	batch := event.NewBatch(nil)
	for _, text := range texts {
		batch.AppendJSON([]byte(text))
	}
	reader := batch.Span().Reader()
	for e := reader.Next(g); e != nil; e = reader.Next(g) {
		events = append(events, e)
	}
	return events
}

func boundGroup(t *testing.T) *event.Group {
	g := new(event.Group)
	g.Bound(event.NewAllowance(testAllowance))
	t.Cleanup(g.Reset)
	return g
}

// packed returns events as an output gets them.
func packed(events ...*event.Event) event.Span {
	batch := event.NewBatch(nil)
	for _, e := range events {
		batch.Append(e)
	}
	return batch.Span()
}

func quote(text string) string { return string(event.Text(text).AppendJSON(nil)) }

func TestReadingAFieldAgainTakesNoMemory(t *testing.T) {
	trace := strings.Repeat("at a line\n", 10_000)
	for _, name := range []string{"message", "a", "a.b", "@timestamp", "@metadata"} {
		g := boundGroup(t)
		e := readInto(g, `{"message":`+quote(trace)+`,"a":{"b":`+quote(trace)+`}}`)[0]
		e.Get(field(t, "a.c"))
		first := e.Get(field(t, name)).String()
		before := g.Footprint()
		for range 30 {
			if e.Get(field(t, name)).String() != first {
				t.Fatalf("%s has changed", name)
			}
		}
		if g.Footprint() != before {
			t.Errorf("reading %s again took %d bytes", name, g.Footprint()-before)
		}
	}
}

func TestClonesPastTheBoundLeaveTheEventWholeAndTagged(t *testing.T) {
	g := boundGroup(t)
	events := readInto(g, `{"a":[1,2]}`, `{"b":1}`)
	since := g.Len()
	for i := range 100_000 {
		events[0].Clone().Set(field(t, "a"), event.Int(int64(i)))
	}
	events[0].Drop()
	if g.Footprint() > testAllowance || !g.Overflowed() {
		t.Errorf("the group holds %d bytes, and overflowed is %v", g.Footprint(), g.Overflowed())
	}
	events = g.Survivors(nil, events, since)
	if len(events) != 2 || !bytes.HasSuffix(events[0].AppendJSON(nil), []byte(`"a":[1,2],"tags":["_scratch_limit"]}`)) {
		t.Errorf("%d events are left, the first being %s", len(events), events[0].AppendJSON(nil))
	}
}

func TestAnEventWithNoRoomForItsTagGetsItWhenPacked(t *testing.T) {
	g := boundGroup(t)
	e := readInto(g, `{"tags":["`+strings.Repeat("t", 800<<10)+`"]}`)[0]
	e.Tag("another")
	size := e.PackedSize()
	span := packed(e)
	for got := range event.Events(span) {
		if tag := got.Get(field(t, "tags.1")).String(); tag != event.ScratchTag || len(span.Records) > size {
			t.Errorf("the second tag is %q, and %d bytes were packed of %d announced", tag, len(span.Records), size)
		}
	}
}

func TestRewritingAFieldManyTimesStaysWithinTheBound(t *testing.T) {
	g := boundGroup(t)
	events := readInto(g, `{"first":"a\nb","message":`+quote(strings.Repeat("line\n", 40_000))+`,"last":{"n":1}}`)
	for range 20 {
		events[0].Set(field(t, "message"), event.Text(events[0].Message().String()+"x"))
		events = g.Survivors(nil, events, g.Len())
	}
	want := `"first":"a\nb","message":` + quote(strings.Repeat("line\n", 40_000)+strings.Repeat("x", 20)) + `,"last":{"n":1}}`
	if g.Overflowed() || !bytes.HasSuffix(events[0].AppendJSON(nil), []byte(want)) {
		t.Errorf("overflowed is %v, or the event is not what was set", g.Overflowed())
	}
}

func TestOneGroupAtATimeGrowsLarge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		allowance := event.NewAllowance(testAllowance)
		var first, second event.Group
		first.Bound(allowance)
		second.Bound(allowance)
		text := `{"a":"` + strings.Repeat("x", event.OrdinaryScratch) + `"}`
		readInto(&first, text)
		readInto(&second, `{"small":"needs no turn"}`)
		done := make(chan struct{})
		go func() {
			readInto(&second, text)
			close(done)
		}()
		synctest.Wait()
		select {
		case <-done:
			t.Error("two groups are large at once")
		default:
		}
		first.Park()
		<-done
	})
}

// A group without a bound is the model, and gets each change that the bound one takes.
func TestABoundGroupReadsRightAndLosesNothing(t *testing.T) {
	names := []string{"a", "b", "o", "o.x", "o.y.z", "message", "@metadata.m"}
	overflows := 0
	for seed := range uint64(5) {
		random := rand.New(rand.NewPCG(seed, 0))
		g := boundGroup(t)
		const text = `{"a":"x\ty","o":{"x":1,"y":{"z":"\u00e9"}}}`
		events, models := readInto(g, text, text, text), readInto(new(event.Group), text, text, text)
		for step := range 60 {
			i, path := random.IntN(len(events)), field(t, names[random.IntN(len(names))])
			e, model := events[i], models[i]
			switch random.IntN(5) {
			case 0:
				if e.Remove(path) {
					model.Remove(path)
				}
			case 1:
				if got, want := e.Get(path).String(), model.Get(path).String(); got != want {
					t.Fatalf("seed %d, step %d: %s is %.50q, not %.50q", seed, step, path, got, want)
				}
			default:
				v := event.Text(strings.Repeat(fmt.Sprintf("step %26d\n", step), 1<<random.IntN(16)))
				if e.Set(path, v) {
					model.Set(path, v)
				}
			}
			events = g.Survivors(nil, events, g.Len())
			if g.Footprint() > testAllowance || e.PackedSize() > g.MaxPackedSize() {
				t.Fatalf("seed %d, step %d: the group holds %d bytes, or an event passes MaxPackedSize", seed, step, g.Footprint())
			}
		}
		for i, e := range events {
			for _, name := range names {
				if e.Get(field(t, name)).String() != models[i].Get(field(t, name)).String() {
					t.Fatalf("seed %d: %s differs", seed, name)
				}
			}
			if size := len(packed(e).Records); size > e.PackedSize() {
				t.Fatalf("seed %d: %d bytes were packed of %d announced", seed, size, e.PackedSize())
			}
		}
		if g.Overflowed() {
			overflows++
		}
	}
	if overflows == 0 {
		t.Error("no seed reached the bound")
	}
}

func TestALargeEventIsReadAndWrittenInPlace(t *testing.T) {
	var wide strings.Builder
	for i := range 20_000 {
		fmt.Fprintf(&wide, `"k%d":%d,`, i, i)
	}
	escaped := strings.Repeat(`a\n\ud83d\ude00\\`, 5000)
	var message string
	if err := json.Unmarshal([]byte(`"`+escaped+`"`), &message); err != nil {
		t.Fatal(err)
	}
	span := packed(readInto(new(event.Group), `{`+wide.String()+`"\u006f":{"l":[1,"b\t"]},"message":"`+escaped+`"}`)...)
	template, _ := event.ParseTemplate("%{k7} %{o.l} %{none} %{message}")
	want := "7 1,b\t %{none} " + message

	var g event.Group
	reader := span.Reader()
	e := reader.Next(&g)
	var text, alone strings.Builder
	if err := template.Write(&text, e); err != nil || text.String() != want {
		t.Errorf("the template wrote %.60q, %v", text.String(), err)
	}
	if exists, err := e.WriteMessage(&alone); !exists || err != nil || alone.String() != message {
		t.Errorf("the message is %.60q, %v", alone.String(), err)
	}
	if g.Footprint() > 1<<10 {
		t.Errorf("writing took %d bytes", g.Footprint())
	}
	for range 3 {
		if got := string(template.Append(nil, e)); got != want {
			t.Errorf("the template gives %.60q", got)
		}
	}
	if g.Footprint() > 2*len(escaped) {
		t.Errorf("reading took %d bytes", g.Footprint())
	}
}

func TestALargeEventIsReadWholeWithoutBeingOpened(t *testing.T) {
	var wide strings.Builder
	for i := range 20_000 {
		fmt.Fprintf(&wide, `"k%d":%d,`, i, i)
	}
	for _, last := range []string{`"a":1`, `"@timestamp":"2020-01-02T03:04:05Z"`} {
		opened := readInto(new(event.Group), `{`+wide.String()+last+`}`)[0]
		reader := packed(opened).Reader()
		want := opened.Get(event.Path{}).String()

		var g event.Group
		e := reader.Next(&g)
		first, second := e.Get(event.Path{}).Bytes(), e.Get(event.Path{}).Bytes()
		if string(first) != want {
			t.Errorf("the event ends in %s, want %s", first[len(first)-80:], want[len(want)-80:])
		}
		if g.Footprint() > len(want)*5/4 || &first[0] != &second[0] {
			t.Errorf("reading took %d bytes, or made a second copy", g.Footprint())
		}
		if n := strings.Count(string(e.AppendJSON(nil)), "@timestamp"); n != 1 {
			t.Errorf("the event is then written with %d timestamps", n)
		}
	}
}
