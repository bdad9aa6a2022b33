package chain

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
)

// Position is the place in a chain from which events go on. The zero value is the start.
//
// It holds for later chains too. There the events go on behind the last filter that they have passed,
// or that has taken the place of one they have passed. But they skip no filter that was still ahead of
// them: to filter an event twice does less harm than to let it past a filter.
type Position struct {
	passed, ahead []*Filter
	// emitted says that the last of passed made the events. They are then inside the groups around
	// that filter, whatever their conditions say. Other events are tested by those conditions again.
	emitted bool
}

// after returns the position of events that have passed so many of the chain's filters.
func (c *Chain) after(passed int, emitted bool) Position {
	return Position{passed: c.filters[:passed], ahead: c.filters[passed:], emitted: emitted}
}

// IsStart reports whether the events have passed no filter.
func (p Position) IsStart() bool { return len(p.passed) == 0 }

// Behind returns the position of the events that a filter of the chain emits.
func (c *Chain) Behind(emitter *Filter) Position {
	return c.after(slices.Index(c.filters, emitter)+1, true)
}

// locate returns how many of the chain's filters to skip, and whether the last of those emitted the events.
func (c *Chain) locate(p Position) (skip int, emitted bool) {
	if p.IsStart() {
		return 0, false
	}
	if p.emitted {
		if i := slices.IndexFunc(c.filters, p.passed[len(p.passed)-1].succeeds); i >= 0 {
			return i + 1, true
		}
	}
	for i, f := range c.filters {
		if slices.ContainsFunc(p.ahead, f.succeeds) {
			break
		}
		if slices.ContainsFunc(p.passed, f.succeeds) {
			skip = i + 1
		}
	}
	return skip, false
}

// The text of a position is one of these, and then a digest of the filters passed or of the emitter.
const (
	passedPrefix  = "after "
	emittedPrefix = "from "
)

// FormatPosition returns a position as text that can be stored. The start is "".
func (c *Chain) FormatPosition(p Position) string {
	skip, emitted := c.locate(p)
	if skip == 0 {
		return ""
	}
	return c.positionTexts(emitted)[skip-1]
}

// ParsePosition undoes [Chain.FormatPosition]. It returns the start if the filters that the events have
// passed, or the one that emitted them, have changed since.
func (c *Chain) ParsePosition(text string) Position {
	if text == "" {
		return Position{}
	}
	emitted := strings.HasPrefix(text, emittedPrefix)
	i := slices.Index(c.positionTexts(emitted), text)
	if i < 0 {
		return Position{}
	}
	return c.after(i+1, emitted)
}

// positionTexts returns the text of the position behind each filter.
func (c *Chain) positionTexts(emitted bool) []string {
	texts := make([]string, len(c.filters))
	twins := map[string]int{} // how many filters so far have each fingerprint
	var passed string
	for i, f := range c.filters {
		twins[f.fingerprint]++
		passed = digest(passed + f.fingerprint)
		texts[i] = passedPrefix + passed
		if emitted {
			texts[i] = emittedPrefix + digest(f.fingerprint+strconv.Itoa(twins[f.fingerprint]))
		}
	}
	return texts
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}
