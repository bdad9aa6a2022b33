package grok

import (
	"testing"

	"github.com/pipeline/pipeline/core/event"
)

func listOf(l *Library, sources ...string) (*List, error) {
	var patterns []*Pattern
	for _, source := range sources {
		p, err := l.Compile(source)
		if err != nil {
			return nil, err
		}
		patterns = append(patterns, p)
	}
	return NewList(patterns), nil
}

func TestAFailureNamesTheClosestPatternAndThePieceThatDoesNotFit(t *testing.T) {
	for _, c := range []struct {
		patterns   []string
		text, want string
	}{
		{
			[]string{`^%{IP:ip} up`, `^%{WORD:verb} %{NOTSPACE:path} %{INT:code} \d+ms$`}, "GET /a OK 12ms",
			"m: pattern 2 matches \"GET /a \", up to byte 7, and then `%{INT:code}` does not fit \"OK 12ms\"",
		},
		{
			[]string{`%{COMBINEDAPACHELOG}`}, `10.0.0.1 - - [2024-03-09] "GET / HTTP/1.1" 200 1 "-" "-"`,
			"m: pattern 1 matches \"10.0.0.1 - - [\", up to byte 14, and then `%{HTTPDATE:timestamp}` (in HTTPD_COMMONLOG) does not fit \"2024-03-09] \\\"GET / HTTP/1.1\\\" 200 1 \\\"-\\\" \\\"\"",
		},
		{
			[]string{`%{GREEDYDATA:all}!`, `x|id=[a-f)]{2,}(?: (ok|bad))+`}, "id=ab",
			"m: pattern 2 matches \"id=ab\", up to byte 5, and then `(?: (ok|bad))+` does not fit the end of the text",
		},
		{[]string{`^%{INT:n} apples`}, "some apples", "m: pattern 1 fails at its start: `%{INT:n}` does not fit \"some apples\""},
		{
			[]string{`^%{INT:code} %{INT:bytes}`}, "2x0 5",
			"m: pattern 1 matches \"2\", up to byte 1, and then the space after `%{INT:code}` does not fit \"x0 5\"",
		},
		{
			[]string{`^%{INT:code},%{INT:bytes}`}, "2x0,5",
			"m: pattern 1 matches \"2\", up to byte 1, and then `,` after `%{INT:code}` does not fit \"x0,5\"",
		},
		{[]string{`^a`, `%{WORD:w}`}, "fine", ""},
	} {
		for _, library := range []*Library{NewNativeLibrary(), NewLibrary(false)} {
			list, err := listOf(library, c.patterns...)
			if err != nil {
				t.Fatal(err)
			}
			if got := list.ExplainField("m", event.Text(c.text)); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		}
	}
}

func FuzzExplain(f *testing.F) {
	f.Add(`^%{SYSLOGPROG} [a\]]+(?<x>b|c){2}\k<x>|%{INT:n=\d}`, "cron[1] a")
	f.Fuzz(func(t *testing.T, source, text string) {
		list, err := listOf(NewLibrary(true), source)
		if err != nil {
			return
		}
		if failure, ok := list.Explain([]byte(text)); ok && (failure.Piece == "" || failure.Describe([]byte(text)) == "") {
			t.Errorf("got %+v", failure)
		}
	})
}
