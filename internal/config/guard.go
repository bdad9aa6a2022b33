package config

import "github.com/pipeline/pipeline/core/event"

// Guarded is a [Condition] that can say what it needs of a field. The engine then tests a long run of
// such conditions by a few lookups.
type Guarded interface {
	Condition
	// Guards returns what must all hold for the condition to be true.
	Guards() []Guard
}

// Guard says that a condition is false, and changes nothing, unless a field has one of some texts, as
// event.Value.Bytes spells them.
type Guard struct {
	Field event.Path
	Texts []string
	// InList says that the field must instead be a list with such an element, or not be a list.
	InList bool
}

// SameField reports whether two guards look at a field in the same way.
func (g Guard) SameField(other Guard) bool {
	return g.InList == other.InList && g.Field.String() == other.Field.String()
}
