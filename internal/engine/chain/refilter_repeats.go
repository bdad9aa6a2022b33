package chain

import (
	"slices"
	"strings"

	"github.com/pipeline/pipeline/core/event"
)

// This file deals with the filters that must not run twice: those that make events, and those that feed on
// their own results.

// repeat is one call of a filter in a second pass.
type repeat struct {
	*refilterable
	// ranBefore says that, as far as the dead letter tells, the filter has succeeded on it the first time.
	ranBefore bool
	before    []byte        // a snapshot of the event that it was given
	untouched []storedField // in that event
}

func (c repeat) leftAsItWas(e *event.Event) bool {
	return len(changesBetween(c.before, Snapshot(e))) == 0
}

// undoRepeat undoes what a filter has surely done twice, and warns of what it may have. left is what the filter
// has made of the event.
func (r *refiltering) undoRepeat(c repeat, left []*event.Event) {
	if len(left) > 1 {
		r.undoCopies(c, left)
	} else {
		r.undoRewrites(c, left[0])
	}
}

// undoCopies keeps only the event itself if it is one of the results of a clone or a split. The others were made
// the first time, and have been delivered or are dead letters themselves.
func (r *refiltering) undoCopies(c repeat, left []*event.Event) {
	itself := slices.IndexFunc(left, c.leftAsItWas)
	if itself < 0 || !c.ranBefore || c.kind != "clone" && c.kind != "split" {
		r.warn(c.refilterable, "made events. If it made them the first time too, they are duplicates")
		return
	}
	for i, e := range left {
		if i != itself {
			e.Drop()
		}
	}
	r.warn(c.refilterable, "did not make its copies a second time")
}

// undoRewrites gives stored values back to the fields that a filter changes each time it runs, as a hash in
// place does.
func (r *refiltering) undoRewrites(c repeat, e *event.Event) {
	fields := rewritten(e, c.untouched)
	canTry := c.sideEffect() == ""
	if len(fields) > 0 && canTry && !c.overwritesSource {
		fields = r.changingAgain(c.Filter, e, fields)
	}
	if len(fields) == 0 {
		return
	}
	const mostNamed = 3
	var names []string
	for _, f := range fields[:min(len(fields), mostNamed)] {
		names = append(names, shorten(f.path.String(), 64))
	}
	if !c.ranBefore || !canTry {
		r.warn(c.refilterable, "changed "+strings.Join(names, ", ")+", and may have done so the first time too")
		return
	}
	for _, f := range fields {
		e.Set(f.path, f.value)
	}
	r.warn(c.refilterable, "did not change "+strings.Join(names, ", ")+" a second time")
}

// changingAgain tries a filter on a copy of its own result, and returns those of some fields that it changes again.
func (r *refiltering) changingAgain(f *Filter, e *event.Event, fields []storedField) []storedField {
	again := copyOf(e)
	if _, err := f.apply(r.chain.calls, []*event.Event{again}, 1); err != nil {
		return nil
	}
	var once []storedField
	for _, field := range fields {
		once = append(once, storedField{field.path, e.Get(field.path)})
	}
	twice := rewritten(again, once)
	return slices.DeleteFunc(fields, func(field storedField) bool {
		return !slices.ContainsFunc(twice, func(other storedField) bool { return other.path.String() == field.path.String() })
	})
}
