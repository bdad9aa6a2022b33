package chain

import (
	"bytes"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/lang/field"
)

var tagsPath = event.PathOf("tags")

// Snapshot returns a copy of an event as JSON, with its "@metadata" if it has any.
func Snapshot(e *event.Event) []byte {
	text := e.AppendJSON(nil)
	if metadata := e.MetadataJSON(); len(metadata) > len("{}") {
		text = field.AppendKey(text[:len(text)-1], []byte("@metadata"))
		text = append(text, bytes.ToValidUTF8(metadata, []byte("\ufffd"))...)
		text = append(text, '}')
	}
	return text
}

// excerptJSON is [Snapshot] in about limit bytes at most. It reports whether it had to cut anything.
func excerptJSON(e *event.Event, limit int) (text []byte, cut bool) {
	const longestCopied = 64 << 10
	text = []byte("{")
	if e.PackedSize() > longestCopied {
		text = appendExcerpt(text, []byte("tags"), e.Get(tagsPath), limit/8)
		text = appendExcerpt(text, []byte("message"), e.Message(), limit-len(text))
		return append(text, '}'), true
	}
	whole := Snapshot(e)
	if len(whole) <= limit {
		return whole, false
	}
	for key, value := range event.ParseJSON(whole).Members() {
		// Each member leaves room for those after it.
		text = appendExcerpt(text, key, value, (limit-len(text))*3/4)
	}
	return append(text, '}'), true
}

// appendExcerpt adds a member to an object, in room bytes at most. Text is shortened to fit, and any other
// value that is too large is left out.
func appendExcerpt(object, key []byte, v event.Value, room int) []byte {
	const punctuation, shortest = len(`,:`), 16
	room -= event.TextBytes(key).JSONSize() + punctuation
	if v.Kind() == event.String {
		text := v.Bytes()
		for length := room - len(`"..."`); v.JSONSize() > room && length >= shortest; length /= 2 {
			v = event.Text(shorten(string(text[:min(len(text), length+1)]), length))
		}
	}
	if !v.Exists() || v.JSONSize() > room {
		return object
	}
	member := bytes.ToValidUTF8(v.AppendJSON(nil), []byte("?"))
	return append(field.AppendKey(object, key), member...)
}

// shorten returns a copy of text that is cut after limit bytes, and then ends in "...".
func shorten(text string, limit int) string {
	if len(text) <= limit {
		return strings.Clone(text)
	}
	return strings.ToValidUTF8(text[:limit], "") + "..."
}

// Change is a field that a filter has added, removed or given another value.
type Change struct {
	Field string `json:"field"`
	// Before and After are JSON, which is cut if it is long. One is empty if the field did not exist then.
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
}

// maxNesting is how deep objects are compared member by member.
const maxNesting = 16

// changesBetween compares two snapshots.
func changesBetween(before, after []byte) []Change {
	return appendChanges(nil, nil, event.ParseJSON(before), event.ParseJSON(after))
}

func appendChanges(changes []Change, keys []string, before, after event.Value) []Change {
	const maxValueSize = 1 << 10
	if before.Kind() == after.Kind() && bytes.Equal(before.Bytes(), after.Bytes()) {
		return changes
	}
	if before.Kind() != event.Object || after.Kind() != event.Object || len(keys) == maxNesting {
		spell := func(v event.Value) string {
			if !v.Exists() {
				return ""
			}
			return shorten(string(v.AppendJSON(nil)), maxValueSize)
		}
		return append(changes, Change{Field: shorten(event.PathOf(keys...).String(), maxValueSize), Before: spell(before), After: spell(after)})
	}
	unmatched := map[string]event.Value{}
	for key, value := range before.Members() {
		unmatched[string(key)] = value
	}
	for key, value := range after.Members() {
		changes = appendChanges(changes, append(slices.Clip(keys), string(key)), unmatched[string(key)], value)
		delete(unmatched, string(key))
	}
	for key, value := range before.Members() {
		if _, removed := unmatched[string(key)]; removed {
			changes = appendChanges(changes, append(slices.Clip(keys), string(key)), value, event.Value{})
		}
	}
	return changes
}
