package host

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/plugin/wire"
)

const testWindow = 256

// describe returns each event with its time and its metadata.
func describe(span event.Span) (events []string) {
	for e := range event.Events(span) {
		events = append(events, fmt.Sprintf("%s %s", e.AppendJSON(nil), e.Get(event.PathOf("@metadata"))))
	}
	return events
}

func divideAll(t *testing.T, records []byte) (events []string, truncated int, err error) {
	t.Helper()
	d := divider{window: make([]byte, 0, testWindow), emit: func(part event.Span) error {
		events = append(events, describe(part)...)
		return nil
	}}
	last, err := d.divide(bytes.NewReader(records))
	if cap(d.window) != testWindow {
		t.Errorf("the window grew to %d bytes", cap(d.window))
	}
	return append(events, describe(last)...), d.truncated, err
}

func TestADividedBatchHasTheEventsOfTheWhole(t *testing.T) {
	elements := []string{`{"a":"],}\\"}`, `{"q":"\"[,"}`, `{"n":[1,{"m":[]}]}`, `{ "spaced" : 1 }`, `{}`, `7`, `"a,b"`, `[{"nested":1},2]`}
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		batch := event.NewBatch(nil)
		for range 30 {
			switch random.IntN(5) {
			case 0:
				batch.SetContext(time.Unix(random.Int64N(1e9), 0), fmt.Appendf(nil, `{"n":%d}`, random.Int()))
			case 1:
				batch.AppendLine(bytes.Repeat([]byte("x"), random.IntN(200)), 0)
			case 2:
				batch.AppendJSON([]byte(strings.Repeat(elements[random.IntN(5)]+"\n"[random.IntN(2):], 1+random.IntN(60))))
			default:
				chosen := make([]string, random.IntN(60))
				for i := range chosen {
					chosen[i] = elements[random.IntN(len(elements))]
				}
				batch.AppendJSON([]byte("\n [ " + strings.Join(chosen, ",\n\t") + "] \n"))
			}
		}
		got, truncated, err := divideAll(t, batch.Span().Records)
		if want := describe(batch.Span()); err != nil || truncated > 0 || !slices.Equal(got, want) {
			t.Fatalf("seed %d: got %v, %d truncated and\n%q, want\n%q", seed, err, truncated, got, want)
		}
	}
}

func TestWhatCannotBeDividedIsTaggedAndItsNeighboursAreKept(t *testing.T) {
	long := strings.Repeat("é", testWindow)
	batch := event.NewBatch(nil)
	batch.AppendLine([]byte("x"+long), 0)
	batch.AppendJSON([]byte(`[{"n":1},{"long":"` + long + `"},{"n":2},{"unfinished":`))
	batch.AppendLine([]byte("end"), 0)
	got, truncated, err := divideAll(t, batch.Span().Records)
	want := []string{`é","tags":["_truncated"]`, `"n":1`, `é","tags":["_truncated","_jsonparsefailure"]`, `"n":2`, `":","tags":["_jsonparsefailure"]`, `"end"`}
	if err != nil || truncated != 2 || !slices.EqualFunc(got, want, strings.Contains) {
		t.Errorf("got %v, %d truncated and %q", err, truncated, got)
	}
}

func TestAMalformedLargeBatchIsABreach(t *testing.T) {
	valid := event.NewBatch(nil)
	valid.AppendJSON([]byte("[" + strings.Repeat("{},", testWindow) + "{}]"))
	records := valid.Span().Records
	wide := event.NewBatch(nil)
	wide.SetContext(time.Now(), fmt.Appendf(nil, `{"a":"%0*d"}`, testWindow, 0))
	for what, records := range map[string][]byte{
		"half a header": records[:3], "half a context": records[:9], "half an array": records[:len(records)-9],
		"no context": records[event.RecordOverhead+wire.TimeSize:], "too much metadata": wide.Span().Records,
	} {
		if _, _, err := divideAll(t, records); !errors.Is(err, wire.ErrViolation) {
			t.Errorf("%s: got %v", what, err)
		}
	}
}
