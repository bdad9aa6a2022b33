package chain

import (
	"bytes"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
)

// secondPass is what a dead letter tells of its first way through the filters. Nothing holds the event as it
// first came, so the filters get it as they left it. Only the dead letter is consulted, never what the daemon
// remembers, so a replay does the same after a restart as after a reload.
type secondPass struct {
	// stored is a copy of the dead letter, for conditions to be tested on.
	stored *event.Event
	tags   []string
	fields []storedField
}

// storedField is a field, other than an object, as it was before the second pass.
type storedField struct {
	path  event.Path
	value event.Value
}

// defaultFailureTags are removed even if no filter of the config names them, since a fix may have removed the
// filter. Those that an input can add are not among them, because no filter can cure that.
var defaultFailureTags = []string{
	panicTag, event.ScratchTag, "_addfieldfailure", "_aggregateexception", "_anonymizefailure", "_conditionfailure",
	"_csvparsefailure", "_dateparsefailure", "_de_dot_error", "_dissectfailure", "_dnstimeout", "_fingerprintfailure",
	"_geoip_lookup_failure", "_grokparsefailure", "_groktimeout", "_httprequestfailure", "_jsongeneratefailure",
	"_kv_filter_error", "_kv_filter_timeout", "_logfmtfailure", "_mutate_error", "_pluginfailure", "_prunefailure",
	"_rubyexception", "_split_too_large", "_split_type_failure", "_syslogpriparsefailure", "_tldfailure",
	"_translatefailure", "_urldecodefailure", "_useragentfailure", "_uuidfailure", "_xmlparsefailure",
}

// newSecondPass removes an event's failure tags: the configured ones, and the default ones.
func newSecondPass(e *event.Event, configured []string) *secondPass {
	p := &secondPass{stored: copyOf(e), tags: tagsOf(e)}
	removeTags(e, func(tag string) bool {
		return isAmong(tag, configured) || isAmong(tag, defaultFailureTags) ||
			strings.HasPrefix(tag, "_dataconversionnullvalue_") || strings.HasPrefix(tag, "_dataconversionuncoercible_")
	})
	p.addFields(nil, event.ParseJSON(Snapshot(e)))
	return p
}

// copyOf returns a copy of an event in a group of its own.
func copyOf(e *event.Event) *event.Event { return event.New().Insert(e) }

// isAmong reports whether a tag is one of some, with or without the message that the ruby filter can add.
func isAmong(tag string, tags []string) bool {
	name, _, _ := strings.Cut(tag, ": ")
	return slices.Contains(tags, tag) || slices.Contains(tags, name)
}

// had returns those of the dead letter's tags that are among the given ones.
func (p *secondPass) had(tags []string) []string {
	return slices.DeleteFunc(slices.Clone(p.tags), func(tag string) bool { return !isAmong(tag, tags) })
}

func (p *secondPass) addFields(keys []string, object event.Value) {
	for key, value := range object.Members() {
		inner := append(slices.Clip(keys), string(key))
		switch {
		case len(p.fields) == edit.MaxFields:
			return
		case value.Kind() != event.Object:
			p.fields = append(p.fields, storedField{event.PathOf(inner...), value})
		case len(inner) < maxNesting:
			p.addFields(inner, value)
		}
	}
}

// untouched returns the stored fields that an event still has as they were.
func (p *secondPass) untouched(e *event.Event) []storedField {
	return slices.DeleteFunc(slices.Clone(p.fields), func(f storedField) bool { return !sameValue(f.value, e.Get(f.path)) })
}

func sameValue(a, b event.Value) bool {
	return a.Kind() == b.Kind() && bytes.Equal(a.Bytes(), b.Bytes())
}

// removeRepeats undoes what comes of a filter's adding a value to a field that it had set the first time.
// A value that is there already is taken out. If the filter is repeated, another value takes the place of
// a single stored one, which later filters must have changed, and will change again. So does any value, if the
// stored one is a template that could not be filled in.
func (p *secondPass) removeRepeats(e *event.Event, repeated bool) {
	for _, stored := range p.fields {
		now := e.Get(stored.path)
		if now.Kind() != event.Array || sameValue(now, stored.value) {
			continue
		}
		if v := withoutRepeats(stored.value, now); v.Exists() {
			e.Set(stored.path, v)
			continue
		}
		has := slices.Collect(now.Elements())
		isPair := stored.value.Kind() != event.Array && len(has) == 2 && sameValue(has[0], stored.value)
		if isPair && stored.path.String() != tagsPath.String() && (repeated || bytes.Contains(stored.value.Bytes(), []byte("%{"))) {
			e.Set(stored.path, has[1])
		}
	}
}

// rewritten returns those of some fields to which an event now gives another value. It leaves out the tags,
// and single values that have become lists.
func rewritten(e *event.Event, fields []storedField) []storedField {
	return slices.DeleteFunc(slices.Clone(fields), func(f storedField) bool {
		now := e.Get(f.path)
		return !now.Exists() || sameValue(now, f.value) || now.Kind() == event.Array && f.value.Kind() != event.Array ||
			f.path.String() == tagsPath.String()
	})
}

// withoutRepeats returns Missing unless list begins with the stored values and goes on to repeat some. Values
// are compared as text, since a later filter may have converted the stored ones.
func withoutRepeats(stored, list event.Value) event.Value {
	had := []event.Value{stored}
	if stored.Kind() == event.Array {
		had = slices.Collect(stored.Elements())
	}
	has := slices.Collect(list.Elements())
	sameText := func(a, b event.Value) bool { return bytes.Equal(a.Bytes(), b.Bytes()) }
	if len(has) <= len(had) || !slices.EqualFunc(had, has[:len(had)], sameText) {
		return event.Value{}
	}
	known := map[string]bool{}
	for _, v := range had {
		known[v.String()] = true
	}
	added := has[len(had):]
	fresh := slices.DeleteFunc(slices.Clone(added), func(v event.Value) bool { return known[v.String()] })
	switch len(fresh) {
	case len(added):
		return event.Value{}
	case 0:
		return stored
	}
	return listOf(slices.Concat(had, fresh))
}

func tagsOf(e *event.Event) (tags []string) {
	for tag := range e.Get(tagsPath).Elements() {
		tags = append(tags, tag.String())
	}
	return tags
}

// removeTags removes the tags that pass a test, and the list if that leaves it empty.
func removeTags(e *event.Event, test func(tag string) bool) {
	removed := false
	var kept []event.Value
	for tag := range e.Get(tagsPath).Elements() {
		if test(tag.String()) {
			removed = true
		} else {
			kept = append(kept, tag)
		}
	}
	switch {
	case !removed:
	case len(kept) == 0:
		e.Remove(tagsPath)
	default:
		e.Set(tagsPath, listOf(kept))
	}
}

func listOf(values []event.Value) event.Value {
	var s edit.Scratch
	for _, v := range values {
		s.List = edit.AppendElement(s.List, v)
	}
	return s.EndList()
}
