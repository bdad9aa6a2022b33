package expression

import (
	"runtime"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/core/event"
)

const testAllowance = 4 << 20

// largeEvent returns an event of about 600 KiB in a bound group.
func largeEvent(t *testing.T) *event.Event {
	batch := event.NewBatch(nil)
	batch.AppendJSON([]byte(`{"message":"` + strings.Repeat("A ", 150_000) + `","n":1000000000,"few":[` + strings.Repeat(`"some text here",`, 1500) +
		`""],"items":[` + strings.Repeat(`{"a":1},`, 30_000) + `{"a":2}],"deep":` + strings.Repeat("[", 500) + strings.Repeat("0,", 5000) + "0" +
		strings.Repeat("]", 500) + `,"pattern":"` + strings.Repeat("[ab]{1000}", 200) + `"}`))
	g := new(event.Group)
	g.Bound(event.NewAllowance(testAllowance))
	t.Cleanup(g.Reset)
	reader := batch.Span().Reader()
	return reader.Next(g)
}

func allocatedBy(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestWhatWouldPassTheBoundFailsBeforeItTakesTheMemory(t *testing.T) {
	for _, source := range []string{
		`repeat(message, 100)`, `repeat("x", n)`, `1..n`, `split(message, "")`, `splitAfter(message, "")`, `replace(message, "A", message)`,
		`join(few, message)`, `map(few, message)`, `map(few, # + message)`, `map(few, lower(message))`, `map(few, toBase64(message))`,
		`toJSON(map(few, message))`, `string(map(few, message))`, `join(map(few, message))`, `toJSON(deep)`, `flatten(map(few, few))`,
		`map(few, reverse(few))`, `map(few, concat(few, few))`, `map(few, map(few, ({a: #})))`, `map(few, filter(few, true))`,
		`map(few, sortBy(few, 1))`, `map(few, groupBy(few, #))`, `fromJSON("[" + repeat('{"a":1},', 30000) + "1]")`, `first(items)`,
		`reduce(1..40, #acc + #acc, "x")`, `reduce(1..40, [#acc, #acc], 1)`, `"x" matches pattern + ""`, `median(map(few, deep))`,
	} {
		x, e := mustCompile(t, source), largeEvent(t)
		var err error
		allocated := allocatedBy(func() { _, err = x.Eval(e) })
		if err == nil || e.Get(event.PathOf("tags", "0")).String() != event.ScratchTag || allocated > 4*testAllowance {
			t.Errorf("%s allocated %d bytes, failed with %v and left the tags %s", source, allocated, err, e.Get(event.PathOf("tags")))
		}
	}
}

func TestValuesThatAreNoLongerUsedDoNotCount(t *testing.T) {
	for _, source := range []string{
		strings.Repeat(`lower(message) contains "b" or `, 30) + `true`,
		strings.Repeat(`replace(`, 20) + `message` + strings.Repeat(`, "A", "B")`, 20) + ` startsWith "B"`,
		`len(reduce(few, #acc + #, "")) == 21000`,
		`count(1..30, len(upper(message)) > 0) == 30`,
		`all(1..200, len(few) > # + 0)`,
		`len(items) == 30001 and any(items, .a == 2) and none(items, .b != nil) and not all(items, .a == 1)`,
	} {
		if !mustCompile(t, source).Match(largeEvent(t)) {
			t.Errorf("%.80s does not hold", source)
		}
	}
}

func TestAnOutputsConditionHasALimitToo(t *testing.T) {
	x := mustCompile(t, `repeat("xy", count * 250000) != ""`)
	for limit, want := range map[int]bool{1 << 20: false, 2 << 20: true} {
		x.LimitMemory(limit)
		if got := x.Match(sampleEvent()); got != want {
			t.Errorf("with a limit of %d it is %v", limit, got)
		}
	}
}
