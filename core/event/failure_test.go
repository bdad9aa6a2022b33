package event

import (
	"slices"
	"testing"
)

func TestFailCountsEachEventOnceAndAsksOnlyForTheWantedReasons(t *testing.T) {
	batch := NewBatch(nil)
	for range 3 {
		batch.AppendLine([]byte("line"), 0)
	}
	var g Group
	g.WatchFailures(1)
	asked := 0
	reason := func() string {
		asked++
		return "why"
	}
	reader := batch.Span().Reader()
	for e := reader.Next(&g); e != nil; e = reader.Next(&g) {
		e.Fail(reason)
		e.Fail(reason, "_a", "_b")
		if got := e.Get(PathOf("tags")).String(); got != `["_a","_b"]` {
			t.Errorf("the tags are %s", got)
		}
	}
	events, explained := g.Failures()
	if events != 3 || asked != 2 || len(explained) != 1 || explained[0].Reason != "why; why" || !slices.Equal(explained[0].Tags, []string{"_a", "_b"}) {
		t.Errorf("%d events failed, %d reasons were asked for, and these were kept: %+v", events, asked, explained)
	}
}
