package edit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/pipeline/pipeline/core/event"
)

// This file words the reasons that filters give to [event.Event.Fail]. Few events are asked for theirs, so
// it may allocate.

// shown is how many bytes of a value a reason quotes.
const shown = 60

// Quote returns the start of a text, in quotes.
func Quote(text []byte) string {
	if len(text) <= shown {
		return fmt.Sprintf("%q", text)
	}
	return fmt.Sprintf("%q...", bytes.ToValidUTF8(text[:shown], nil))
}

// Describe returns the start of a value, or "missing".
func Describe(v event.Value) string {
	switch text := v.Bytes(); {
	case !v.Exists():
		return "missing"
	case v.Kind() == event.String:
		return Quote(text)
	case len(text) > shown:
		return strings.ToValidUTF8(string(text[:shown]), "") + "..."
	default:
		return string(text)
	}
}

// Obstacle says what keeps a field from being set: another on the way to it that is no object. It returns
// "" if there is none.
func Obstacle(e *event.Event, path event.Path) string {
	return obstacle(e, path.Keys(), len(path.Keys())-1)
}

// obstacle looks at the fields that the first key, the first two, and so on up to n keys lead to.
func obstacle(e *event.Event, keys []string, n int) string {
	for i := range n {
		parent := event.PathOf(keys[:i+1]...)
		if v := e.Get(parent); v.Kind() > event.Null && v.Kind() != event.Object {
			return fmt.Sprintf("%s is %s, not an object", parent, Describe(v))
		}
	}
	return ""
}

// WhyNotSet says why a field could not be set.
func WhyNotSet(e *event.Event, path event.Path) string {
	if cause := Obstacle(e, path); cause != "" {
		return fmt.Sprintf("cannot set %s, because %s", path, cause)
	}
	return fmt.Sprintf("cannot set %s to a value of that kind or size", path)
}

// WhyNotFilled says why the fields that a filter puts in its target could not all be set. The zero path is
// the event. fields, which may be left out, are their full paths.
func WhyNotFilled(e *event.Event, target event.Path, fields ...event.Path) string {
	for _, path := range fields {
		if Obstacle(e, path) != "" {
			return WhyNotSet(e, path)
		}
	}
	if cause := obstacle(e, target.Keys(), len(target.Keys())); cause != "" {
		return fmt.Sprintf("cannot add fields to %s, because %s", target, cause)
	}
	return "one of the fields cannot be set: the event has something other than an object on the way to it, or its name is not allowed"
}

// FailToSet is [event.Event.Fail] for a field that could not be set.
func FailToSet(e *event.Event, path event.Path, tags []string) {
	e.Fail(func() string { return WhyNotSet(e, path) }, tags...)
}

// WhyNotJSON says what is wrong with a text that should be JSON.
func WhyNotJSON(text []byte) string {
	if fault, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(struct{}))); ok {
		at := max(int(fault.Offset)-1, 0)
		if strings.HasPrefix(fault.Error(), "unexpected end") {
			return "the JSON ends too early: " + Quote(text[max(len(text)-shown, 0):])
		}
		return fmt.Sprintf("not JSON: %v, at byte %d: %s", fault, at, Quote(text[at:]))
	}
	return "the JSON is nested too deeply"
}

// WhyNotStoredJSON says why a field's JSON text could not be stored in a target, or in the event if that is zero.
func WhyNotStoredJSON(e *event.Event, name string, text []byte, target event.Path) string {
	switch parsed := event.ParseJSON(text); {
	case !parsed.Exists():
		return name + ": " + WhyNotJSON(text)
	case !target.IsZero():
		return WhyNotSet(e, target)
	case parsed.Kind() != event.Object:
		return fmt.Sprintf("%s holds %s, which is not a JSON object: give the filter a target", name, Describe(parsed))
	}
	return WhyNotFilled(e, target)
}

// SubstitutionLimits says why a [Substitution] gives no result.
const SubstitutionLimits = "the result would grow too large, or the pattern took too long"
