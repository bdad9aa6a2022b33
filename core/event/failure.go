package event

import "slices"

// Failure is what the calls to [Event.Fail] have said about one event. [Group.Failures] returns them to
// the code that runs filters.
type Failure struct {
	// Event is the one that failed. It is valid for as long as its group's events are.
	Event *Event
	// Tags are those that were given to Fail.
	Tags []string
	// Reason says what was wrong. Several are joined by "; ". It is empty if the filter gave none.
	Reason string
}

// failures is what a group knows of the calls to [Event.Fail] since it was last told to watch for them.
type failures struct {
	events    int
	last      *Event
	wanted    int // how many to explain
	explained []Failure
}

// Fail records that the filter at work has failed on the event, and adds the given tags, if any. The event
// goes on, and counts as one failure of that filter however often Fail is called in a row.
//
// reason says what was wrong, in words for the person who wrote the config. It is called at once, but only
// for the few events that are traced or kept as examples. It must not change the event. It may be nil.
func (e *Event) Fail(reason func() string, tags ...string) {
	f := &e.group.failures
	first := f.last != e
	if first {
		f.last = e
		f.events++
		if len(f.explained) < f.wanted {
			f.explained = append(f.explained, Failure{Event: e})
		}
	}
	if n := len(f.explained); n > 0 && f.explained[n-1].Event == e {
		// What fails once an event has run out of room fails for that reason alone.
		if reason != nil && (first || !e.refused) {
			f.explained[n-1].addReason(reason)
		}
		f.explained[n-1].addTags(tags)
	}
	for _, tag := range tags {
		e.Tag(tag)
	}
}

func (f *Failure) addReason(reason func() string) {
	const enough = 1 << 10
	switch {
	case f.Reason == "":
		f.Reason = reason()
	case len(f.Reason) < enough:
		f.Reason += "; " + reason()
	}
}

func (f *Failure) addTags(tags []string) {
	for _, tag := range tags {
		if !slices.Contains(f.Tags, tag) {
			f.Tags = append(f.Tags, tag)
		}
	}
}

// WatchFailures starts a new count of the events on which [Event.Fail] is called. explain is for how many of
// them the reasons are kept too. Code that runs filters calls it before each, and [Group.Failures] after.
func (g *Group) WatchFailures(explain int) { g.failures = failures{wanted: explain} }

// Failures returns how many events have failed since [Group.WatchFailures], and the first of those
// failures, up to the number that it asked to have explained.
func (g *Group) Failures() (events int, explained []Failure) {
	return g.failures.events, g.failures.explained
}
