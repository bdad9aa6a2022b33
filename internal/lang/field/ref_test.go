package field

import (
	"testing"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
)

// A name that is made from an event's values gives the zero Ref when they do not spell a reference.
func TestTheZeroRefReadsAndChangesNothing(t *testing.T) {
	e := event.New()
	Of("a").Set(e, event.Int(1))
	before := string(e.AppendJSON(nil))
	for _, zero := range []Ref{{}, Of(), Ref{}.Child()} {
		if !zero.IsZero() || zero.String() != "" || !zero.Path().IsZero() || zero.IsTimestamp() {
			t.Errorf("%q is not zero in every way", zero)
		}
		if zero.Get(e).Exists() || zero.IsNameInList(e) || zero.Within(Of("a")) {
			t.Error("the zero Ref names a field")
		}
		if zero.Set(e, event.Int(2)) || zero.Add(e, event.Int(2), new(edit.Scratch)) || zero.Remove(e) {
			t.Error("the zero Ref reports a change")
		}
	}
	if after := string(e.AppendJSON(nil)); after != before {
		t.Errorf("the event went from %s to %s", before, after)
	}
}

func TestChildLeavesItsParentAlone(t *testing.T) {
	parent := Of("a")
	element := parent.Child("0")
	member := parent.Child("b")
	if parent.String() != "[a]" || element.String() != "[a][0]" || member.String() != "[a][b]" {
		t.Fatalf("got %s, %s and %s", parent, element, member)
	}
	e := event.New()
	parent.Set(e, event.ParseJSON([]byte(`[1,2]`)))
	element.Set(e, event.Int(3))
	if got := parent.Get(e).String(); got != `[3,2]` {
		t.Errorf("the list is %s", got)
	}
}
