package chain

import (
	"slices"
	"strconv"
	"testing"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/lang/expression"
)

// counted is a condition that counts how often it is tested.
type counted struct {
	expression.Expression
	tests *int
}

func (c counted) Match(e *event.Event) bool {
	*c.tests++
	return c.Expression.Match(e)
}

// walk returns the filters that an event would reach, and checks that each step knows which it holds.
func walk(t *testing.T, steps []step, e *event.Event, first, end int) (reached []int) {
	for _, s := range steps {
		if s.first != first {
			t.Fatalf("a step begins at %d, want %d", s.first, first)
		}
		first = s.end
		switch {
		case s.filter != nil:
			reached = append(reached, s.first)
		case s.dispatcher != nil:
			for i := s.dispatcher.next(e, 0); i < len(s.then); i = s.dispatcher.next(e, i+1) {
				reached = append(reached, walk(t, s.then[i:i+1], e, s.then[i].first, s.then[i].end)...)
			}
		case s.condition.Match(e):
			reached = append(reached, walk(t, s.then, e, s.first, s.middle)...)
		default:
			reached = append(reached, walk(t, s.otherwise, e, s.middle, s.end)...)
		}
	}
	if first != end {
		t.Fatalf("the steps end at %d, want %d", first, end)
	}
	return reached
}

func TestAnEventMeetsFewOfManyConditions(t *testing.T) {
	const count = 300
	tests := 0
	leaf := func(i int) []step { return []step{{filter: new(Filter), first: i, end: i + 1}} }
	var sequence []step
	for i := range count {
		x, err := expression.Compile(`level == "info" and host in ["a", "h` + strconv.Itoa(i) + `"]`)
		if err != nil {
			t.Fatal(err)
		}
		sequence = append(sequence, step{condition: counted{x, &tests}, then: leaf(i), first: i, middle: i + 1, end: i + 1})
	}
	choice := leaf(count)
	for _, s := range slices.Backward(sequence) {
		s.otherwise = choice
		s.end = count + 1
		choice = []step{s}
	}
	for name, plain := range map[string][]step{"ifs": sequence, "else ifs": choice} {
		gated, end := withGates(plain), plain[len(plain)-1].end
		for i := range count + 1 {
			e := event.New()
			e.Set(event.PathOf("level"), event.Text("info"))
			e.Set(event.PathOf("host"), event.Text("h"+strconv.Itoa(i)))
			want := walk(t, plain, e, 0, end)
			tests = 0
			if got := walk(t, gated, e, 0, end); !slices.Equal(got, want) || tests > 10 {
				t.Fatalf("%s: h%d reached %v after %d tests, want %v", name, i, got, tests, want)
			}
		}
	}
}
