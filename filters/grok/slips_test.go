package grok

import (
	"strings"
	"testing"
)

func TestLikelyMistakesInPatternsGetOneWarningEach(t *testing.T) {
	for patterns, want := range map[string]string{
		"message;%{INT:a}":       `write field = "message"`,
		"{INT:a} %{WORD:b}":      "`{INT:a}` is matched as text",
		"%{WORD:b} %(INT:a)":     "`%(INT:a)` is matched as text",
		"%{INT: a}":              "the space in `%{INT: a}`",
		"%{INT:a :int}":          "the space in `%{INT:a :int}`",
		"(?:message);%{INT:a}":   "",
		"timeout":                "",
		`\{ID:%{INT:a}\} \d{2}`:  "",
		`\{ID:\d+\} \p{Lu}`:      "",
		"%{INT:first name} %{A}": "",
	} {
		got := config{Match: strings.Split(patterns, ";")}.Warnings()
		if want == "" && len(got) > 0 || want != "" && (len(got) != 1 || !strings.Contains(got[0].Error(), want)) {
			t.Errorf("%s: got %q, want %q", patterns, got, want)
		}
	}
}
