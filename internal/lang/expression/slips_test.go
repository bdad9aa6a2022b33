package expression

import (
	"strings"
	"testing"

	"github.com/pipeline/pipeline/core/event"
)

func TestLikelyMistakesGetOneWarningEach(t *testing.T) {
	for source, want := range map[string]string{
		`level == debug`:              `write "debug" for the text, or [debug] for the field`,
		`[log][level] != debug`:       `write "debug"`,
		`level in ["info", warn]`:     `write "warn"`,
		`path startsWith api`:         `write "api"`,
		`_grokparsefailure in tags`:   `write "_grokparsefailure"`,
		`slow not in tags`:            `write "slow"`,
		`user == null`:                "write nil",
		`ok == True`:                  "write true in lower case",
		`sc-status >= 500`:            "sc-status is read as a subtraction: write [sc-status] for the field",
		`a == "é" and cs-uri-stem`:    "write [cs-uri-stem]",
		`headers.user-agent != nil`:   "write [headers][user-agent]",
		`host == web-01`:              `"web-01" for the text`,
		`level == "warn" or "error"`:  `"error" beside "or" is always true`,
		`not "slow" in tags`:          "write not (a in b)",
		`not status > 500`:            "write not (a > b)",
		`"level == 'debug'"`:          "is a constant",
		`a == "x" and a == "y"`:       `never true: write field in ["x", "y"]`,
		`a.b != 1 || a.b != 2`:        "always true: write field not in [1, 2]",
		`"%{level}" == "x"`:           "a condition has no templates",
		`status >= "500"`:             "write 500 for the number",
		`a != 1 and a != 2`:           "",
		`a == 1 and b == 2`:           "",
		`a == "%{a}"`:                 "",
		`string(day) >= "20250101"`:   "",
		`day >= "2025-01-01"`:         "",
		`level == "debug"`:            "",
		`"debug" == level`:            "",
		`source == [destination]`:     "",
		`source.ip == destination.ip`: "",
		`[sc-status] >= 500`:          "",
		`end - start > 5`:             "",
		`n-1 > 5 and 10-n > 1e-3`:     "",
		`"a-b" in tags`:               "",
		`level not in ["a", "b"]`:     "",
		`not (level == "debug")`:      "",
		`(retries ?? 0) < most`:       "",
		`let x = 1; a == x`:           "",
		`user == nil or ok == true`:   "",
	} {
		x, err := Compile(source)
		if err != nil {
			t.Errorf("%s: %v", source, err)
			continue
		}
		got := x.ConditionWarnings()
		if want == "" && len(got) > 0 || want != "" && (len(got) != 1 || !strings.Contains(got[0].Error(), want)) {
			t.Errorf("%s: got %q, want %q", source, got, want)
		}
	}
}

func TestANegationWithoutParenthesesIsExplained(t *testing.T) {
	if _, err := Compile(`not level == "debug"`); err == nil || !strings.Contains(err.Error(), "write not (a == b)") {
		t.Error(err)
	}
}

func TestTheSyntaxOfOtherLanguagesIsExplained(t *testing.T) {
	for source, want := range map[string]string{
		`a == “x”`:         "typographic quotes",
		`a <> 1`:           "write != for <>",
		`a eq 1`:           "write ==",
		`a is nil`:         "write ==",
		`a == 1 & b == 2`:  "write and for &",
		`a in ("x", "y")`:  "square brackets",
		`host == 10.0.0.1`: "in quotes",
	} {
		if _, err := Compile(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
}

func TestAValueOfTheWrongTypeIsNamedInPlainWords(t *testing.T) {
	for _, c := range []struct{ source, event, want string }{
		{`lower(a) == "x"`, `{}`, "a value is missing or null, where text is needed"},
		{`lower(a) == "x"`, `{"a":5}`, "a value is a number, where text is needed"},
		{`upper(a) == "x"`, `{"a":["x"]}`, "a value is a list, where text is needed"},
	} {
		x, err := Compile(c.source)
		if err != nil {
			t.Fatal(err)
		}
		batch := event.NewBatch(nil)
		batch.AppendJSON([]byte(c.event))
		for e := range event.Events(batch.Span()) {
			_, err = x.TryMatch(e)
		}
		if err == nil || err.Error() != c.want {
			t.Errorf("%s on %s: got %v, want %q", c.source, c.event, err, c.want)
		}
	}
}
