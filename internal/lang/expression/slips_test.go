package expression

import (
	"strings"
	"testing"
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
