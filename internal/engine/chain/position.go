package chain

import "slices"

// Position is the place in a chain from which events go on. The zero value is the start.
//
// It holds for later chains too. There the events go on behind the last filter that they have passed,
// or that has taken the place of one they have passed.
type Position struct {
	passed []*Filter
	// emitted says that the last of passed made the events. They are then inside the groups around
	// that filter, whatever their conditions say. Other events are tested by those conditions again.
	emitted bool
}

// IsStart reports whether the events have passed no filter.
func (p Position) IsStart() bool { return len(p.passed) == 0 }

// Behind returns the position of the events that a filter of the chain emits.
func (c *Chain) Behind(emitter *Filter) Position {
	return Position{passed: c.filters[:slices.Index(c.filters, emitter)+1], emitted: true}
}

// locate returns how many of the chain's filters to skip, and whether the last of those emitted the events.
func (c *Chain) locate(p Position) (skip int, emitted bool) {
	if p.IsStart() {
		return 0, false
	}
	for i, f := range slices.Backward(c.filters) {
		if at := slices.IndexFunc(p.passed, f.succeeds); at >= 0 {
			return i + 1, p.emitted && at == len(p.passed)-1
		}
	}
	return 0, false
}

// The text of a position is one of these, and then the label of the last filter passed.
const (
	passedPrefix  = "after "
	emittedPrefix = "from "
)

// FormatPosition returns a position as text that can be stored. The start is "".
func (c *Chain) FormatPosition(p Position) string {
	skip, emitted := c.locate(p)
	switch {
	case skip == 0:
		return ""
	case emitted:
		return emittedPrefix + c.Labels()[skip-1]
	}
	return passedPrefix + c.Labels()[skip-1]
}

// ParsePosition undoes [Chain.FormatPosition]. If the config has lost that filter since, it returns
// the start: to filter an event twice does less harm than to let it past a filter.
func (c *Chain) ParsePosition(text string) Position {
	if text == "" {
		return Position{}
	}
	for i, label := range c.Labels() {
		if text == passedPrefix+label || text == emittedPrefix+label {
			return Position{passed: c.filters[:i+1], emitted: text == emittedPrefix+label}
		}
	}
	return Position{}
}
