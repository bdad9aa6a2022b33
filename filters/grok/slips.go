package grok

import (
	"regexp"
	"strconv"

	"github.com/pipeline/pipeline/plugins/sdk"
)

var (
	fieldName = regexp.MustCompile(`^[a-z_@][a-z0-9_.]*$`)
	// malformedReference matches {INT:a} and %(INT:a), which are valid as literal text.
	malformedReference = regexp.MustCompile(`(?:^|[^%\\])(\{[A-Z][A-Z0-9_]+:[^{}]+\}|%\([A-Z][A-Z0-9_]+:[^()]+\))`)
	spacedField        = regexp.MustCompile(`%\{\w+:(\s[^{}]*|[^{}:]*\s(:\w+)?)\}`)
)

// Warnings returns the patterns that are valid, but probably not what their writer meant.
func (c config) Warnings() []error {
	var warnings []error
	for i, pattern := range c.Match {
		key := "match." + strconv.Itoa(i)
		if i == 0 && len(c.Match)%2 == 0 && fieldName.MatchString(pattern) {
			warnings = append(warnings, sdk.Invalid(key, "%[1]q is used as a pattern, not as the field to match: "+
				"remove it and write field = %[1]q, or write '(?:%[1]s)' for the pattern", pattern))
		}
		if found := malformedReference.FindStringSubmatch(pattern); found != nil {
			warnings = append(warnings, sdk.Invalid(key, "`%s` is matched as text: write %%{NAME:field} for a named pattern", found[1]))
		}
		if found := spacedField.FindString(pattern); found != "" {
			warnings = append(warnings, sdk.Invalid(key, "the space in `%s` becomes part of the field's name: remove it", found))
		}
	}
	return warnings
}
