package field

import (
	"strings"
	"testing"

	"github.com/pipeline/pipeline/core/event"
)

func TestListsAndObjectsAreEqualByTheirContents(t *testing.T) {
	for _, c := range []struct {
		a, b  string
		equal bool
	}{
		{`{"a":1,"b":{"c":[2],"d":null}}`, `{"b":{"d":null,"c":[2]},"a":1}`, true},
		{`{"\u00e9":"\u00e9"}`, `{"é":"é"}`, true},
		{`[1.50,1e2]`, `[1.5,100.0]`, true},
		{`[2]`, `[2.0]`, false},
		{`[12345678901234567890]`, `[12345678901234567891]`, false},
		{`[1]`, `["1"]`, false},
		{`[true]`, `["true"]`, false},
		{`[1,2]`, `[2,1]`, false},
		{`[[1],2]`, `[[1,2]]`, false},
		{`[[]]`, `[{}]`, false},
		{`[]`, `[null]`, false},
		{`{"a":1,"b":2}`, `{"a":2,"b":1}`, false},
		{`{"a":null}`, `{}`, false},
	} {
		if got := Equal(event.ParseJSON([]byte(c.a)), event.ParseJSON([]byte(c.b))); got != c.equal {
			t.Errorf("%s == %s is %v", c.a, c.b, got)
		}
	}
}

func TestComparingLongListsDecodesNeither(t *testing.T) {
	start := "[" + strings.Repeat(`{"b":1},`, 10_000)
	a := event.ParseJSON([]byte(start + "1]"))
	b := event.ParseJSON([]byte(start + "2]"))
	if allocations := testing.AllocsPerRun(1, func() { Equal(a, b) }); allocations > 10 {
		t.Errorf("the comparison allocated %v times", allocations)
	}
}
