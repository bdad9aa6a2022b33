// Package guard describes what a condition needs of an event's fields. It lets the engine test a long
// run of conditions by a few lookups, whichever language they are written in.
package guard

import (
	"slices"

	"github.com/pipeline/pipeline/core/event"
)

// Guarded is a condition that has guards.
type Guarded interface {
	// Guards returns what must all hold for the condition to be true.
	Guards() []Guard
}

// Guard says that a condition is false, and changes nothing, unless a field has one of some texts, as
// event.Value.Bytes spells them.
type Guard struct {
	Field event.Path
	Texts []string
	// InList says that the field must instead be a list with such an element, or be something else than a list.
	InList bool
}

// SameField reports whether two guards look at a field in the same way.
func (g Guard) SameField(other Guard) bool {
	return g.InList == other.InList && g.Field.String() == other.Field.String()
}

// Both returns the guards of "a and b". It keeps the first few, which is enough to choose among.
func Both(a, b []Guard) []Guard {
	const most = 4
	all := slices.Concat(a, b)
	return all[:min(len(all), most)]
}

// Either returns the guards of "a or b".
func Either(a, b []Guard) (shared []Guard) {
	for _, g := range a {
		i := slices.IndexFunc(b, g.SameField)
		if i < 0 {
			continue
		}
		g.Texts = slices.Concat(g.Texts, b[i].Texts)
		shared = append(shared, g)
	}
	return shared
}
