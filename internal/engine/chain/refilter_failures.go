package chain

import (
	"slices"
	"strings"

	"github.com/pipeline/pipeline/core/event"
)

// This file decides which failures of a second pass are real, and which come only of the repetition.

// doubt is the failure of a filter whose source is gone, on a dead letter that has the filter's failure tags.
// Either the filter failed the first time too, or it used its source up and another filter added those tags.
type doubt struct {
	filter      *refilterable
	tags        []string
	reason      string
	lacksSource bool
}

func (f *refilterable) lacksSource(e *event.Event) bool {
	return len(f.sources) > 0 && !slices.ContainsFunc(f.sources, func(path event.Path) bool { return e.Get(path).Exists() })
}

// excuse reports whether a failure is to leave no tags, and adds it to the result otherwise.
func (r *refiltering) excuse(f *refilterable, failure *event.Failure, lacksSource bool) bool {
	r.failed = true
	had := r.pass.had(failure.Tags)
	sourceGone := lacksSource || f.overwritesSource
	switch {
	case slices.Contains(failure.Tags, panicTag), slices.Contains(failure.Tags, event.ScratchTag):
	case sourceGone:
		if len(had) > 0 {
			r.doubts = append(r.doubts, doubt{f, had, r.reasonOf(f, failure), lacksSource})
		}
		return true
	case len(had) == 0 && len(failure.Tags) > 0:
		r.warn(f, "failed, and added no tag because the dead letter did not have that tag. "+
			"If the filter is new, try it with `pipeline try --trace`")
		return true
	}
	r.explained = append(r.explained, failure.Tags...)
	r.noteFailure(f, r.reasonOf(f, failure))
	return false
}

// settleDoubts gives back the failure tags that no other filter accounts for, since nothing has cured them.
func (r *refiltering) settleDoubts(events []*event.Event) {
	for _, d := range r.doubts {
		if !slices.ContainsFunc(d.tags, func(tag string) bool { return !isAmong(tag, r.explained) }) {
			continue
		}
		for _, e := range events {
			for _, tag := range d.tags {
				e.Tag(tag)
			}
		}
		r.noteFailure(d.filter, d.reason)
		if d.lacksSource {
			var names []string
			for _, path := range d.filter.sources {
				names = append(names, path.String())
			}
			r.result.LacksSource = true
			r.warn(d.filter, "needs the field "+strings.Join(names, " or ")+", which the dead letter does not have, so its failure tags stay")
		}
	}
}

func (r *refiltering) reasonOf(f *refilterable, failure *event.Failure) string {
	if r.explain {
		return f.reasonOf(failure)
	}
	return shorten(failure.Reason, maxReasonSize)
}

func (r *refiltering) noteFailure(f *refilterable, reason string) {
	if !slices.ContainsFunc(r.result.Failures, func(known FilterFailure) bool { return known.Filter == f.label }) {
		r.result.Failures = append(r.result.Failures, FilterFailure{f.label, reason})
	}
}
