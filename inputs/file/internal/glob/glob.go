// Package glob finds the files that patterns name, and says which folders it looked in, so that those can
// be watched.
//
// A pattern is as for filepath.Match, with more: `**` stands for any number of folders, `{a,b}` for either
// text, and `[!a]` for `[^a]`. As in a shell, a wildcard does not match a name's leading dot.
package glob

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// maxAlternatives bounds what the braces of one pattern expand to.
const maxAlternatives = 1024

const anyFolders = "**"

// Pattern is a checked pattern.
type Pattern struct {
	text         string
	alternatives [][]string // each is cut at its slashes
}

// Compile checks a pattern for files to find. If it is relative, it starts at the absolute folder dir.
func Compile(text, dir string) (Pattern, error) {
	p, err := compile(text, func(string) string { return quote(dir) })
	if !path.IsAbs(text) {
		p.text = path.Join(quote(dir), text)
	}
	return p, err
}

// CompileFilter is Compile for a pattern that is only matched. If that has no slash, or starts with `**/`, it
// applies in every folder.
func CompileFilter(text, dir string) (Pattern, error) {
	return compile(text, func(relative string) string {
		// An empty alternative, as in `{*.gz,}`, is no name: after anyFolders it would match every file.
		isName := !strings.Contains(relative, "/") && path.Clean(relative) != "."
		if isName || strings.HasPrefix(relative, anyFolders+"/") {
			return anyFolders
		}
		return quote(dir)
	})
}

// compile asks startOf where each relative alternative starts.
func compile(text string, startOf func(relative string) string) (Pattern, error) {
	p := Pattern{text: text}
	if text == "" {
		return p, errors.New("a pattern cannot be empty")
	}
	expanded, err := expandBraces(text)
	if err != nil {
		return p, err
	}
	negations := strings.NewReplacer(`\\`, `\\`, `\[`, `\[`, "[!", "[^") // an escaped bracket opens no class
	for _, alternative := range expanded {
		alternative = negations.Replace(alternative)
		if !path.IsAbs(alternative) {
			alternative = startOf(alternative) + "/" + alternative
		}
		// A walk finds paths without "." and "..", and the pattern must match those.
		parts := strings.FieldsFunc(path.Clean(alternative), func(c rune) bool { return c == '/' })
		for _, part := range parts {
			if _, err := path.Match(part, ""); err != nil {
				return p, fmt.Errorf(`%q is not a pattern: close its [, or write \[ and \\ for those characters`, text)
			}
		}
		if len(parts) > 0 && parts[len(parts)-1] == anyFolders {
			parts = append(parts, "*")
		}
		p.alternatives = append(p.alternatives, slices.CompactFunc(parts, func(a, b string) bool { return a == anyFolders && a == b }))
	}
	return p, nil
}

func (p Pattern) String() string { return p.text }

// quote returns a pattern that matches only the text.
func quote(text string) string {
	var quoted []byte
	for _, c := range []byte(text) {
		if strings.IndexByte(`*?[{}\`, c) >= 0 {
			quoted = append(quoted, '\\')
		}
		quoted = append(quoted, c)
	}
	return string(quoted)
}

// Match reports whether the pattern matches an absolute path.
func (p Pattern) Match(path string) bool {
	names := strings.Split(strings.TrimPrefix(path, "/"), "/")
	return slices.ContainsFunc(p.alternatives, func(parts []string) bool { return matchParts(parts, names) })
}

func matchParts(parts, names []string) bool {
	switch {
	case len(parts) == 0 || len(names) == 0:
		return len(parts) == len(names)
	case parts[0] == anyFolders:
		return matchParts(parts[1:], names) || matchParts(parts, names[1:])
	}
	matched, _ := filepath.Match(parts[0], names[0]) // Compile has checked it
	return matched && matchParts(parts[1:], names[1:])
}

func expandBraces(text string) ([]string, error) {
	var expanded []string
	for pending := []string{text}; len(pending) > 0; pending = pending[1:] {
		before, choices, after := cutBraces(pending[0])
		if choices == nil {
			expanded = append(expanded, pending[0])
		}
		for _, choice := range choices {
			pending = append(pending, before+choice+after)
		}
		if len(expanded)+len(pending) > maxAlternatives {
			return nil, fmt.Errorf("the braces of %q stand for more than %d patterns: use a wildcard", text, maxAlternatives)
		}
	}
	return expanded, nil
}

// cutBraces finds the first braces that are closed. It returns no choices if there are none.
func cutBraces(text string) (before string, choices []string, after string) {
	depth, start := 0, 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '{':
			if depth == 0 {
				before = text[:i]
				start = i + 1
			}
			depth++
		case c == ',' && depth == 1:
			choices = append(choices, text[start:i])
			start = i + 1
		case c == '}' && depth == 1:
			return before, append(choices, text[start:i]), text[i+1:]
		case c == '}' && depth > 1:
			depth--
		}
	}
	return "", nil, ""
}
