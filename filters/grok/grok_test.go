package grok

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/filters/internal/filtertest"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const failure = `"tags":["_grokparsefailure"]`

func TestCaptures(t *testing.T) {
	filtertest.Check(t, Spec(), []filtertest.Case{
		{
			Name:     "a pattern matches anywhere, and names nest in both spellings",
			Settings: `match = '%{IP:[client][ip]} (?<client.verb>[A-Z]+) (?<[a.b]>\w)'`,
			In:       `from 10.0.0.1 GET x`,
			Want:     `{"message":"from 10.0.0.1 GET x","client":{"ip":"10.0.0.1","verb":"GET"},"a.b":"x"}`,
		},
		{
			Name:     "types convert the leading number",
			Settings: `match = '%{INT:a:int} %{NUMBER:b:float} %{NOTSPACE:c:int} %{NOTSPACE:d:int} %{WORD:e:boolean}'`,
			In:       `-7 2 12ms - TRUE`,
			Want:     `{"message":"-7 2 12ms - TRUE","a":-7,"b":2.0,"c":12,"d":0,"e":true}`,
		},
		{
			Name:     "a field that is captured twice, or exists, becomes a list",
			Settings: `match = '%{WORD:a} %{WORD:a} %{WORD:message}'`,
			In:       `x y z`,
			Want:     `{"message":["x y z","z"],"a":["x","y"]}`,
		},
		{
			Name:     "overwrite replaces",
			Settings: "match = '%{WORD:level}: %{GREEDYDATA:message}'\noverwrite = 'message'",
			In:       `warn: "disk" full`,
			Want:     `{"message":"\"disk\" full","level":"warn"}`,
		},
		{
			Name:     "captures join an object that exists",
			Settings: "match = '%{WORD:name}'\ntarget = 'host'",
			In:       `{"message":"web","host":{"ip":"::1"}}`,
			Want:     `{"message":"web","host":{"ip":"::1","name":"web"}}`,
		},
		{
			Name:     "the first pattern that fits is the only one",
			Settings: `match = ['^%{INT:n}', '%{WORD:a}', '%{WORD:b}']`,
			In:       `x`,
			Want:     `{"message":"x","a":"x"}`,
		},
		{
			Name:     "or all of them are",
			Settings: "match = ['%{WORD:a}', '%{INT:n}', '%{WORD:b}']\nbreak_on_match = false",
			In:       `x`,
			Want:     `{"message":"x","a":"x","b":"x"}`,
		},
		{
			Name:     "empty captures are left out",
			Settings: `match = 'x%{DATA:a}y%{INT:b}?'`,
			In:       `xy`,
			Want:     `{"message":"xy"}`,
		},
		{
			Name:     "or kept",
			Settings: "match = 'x%{DATA:a}y%{INT:b}?'\nkeep_empty_captures = true",
			In:       `xy`,
			Want:     `{"message":"xy","a":"","b":null}`,
		},
		{
			Name:     "each text of a list is matched",
			Settings: "field = 'in'\nmatch = '%{INT:n:int}'",
			In:       `{"in":["a1","b",2]}`,
			Want:     `{"in":["a1","b",2],"n":[1,2]}`,
		},
		{
			Name:     "a failure is tagged, and keeps the message",
			Settings: "match = '%{INT:n}'\nremove = 'message'",
			In:       `none`,
			Want:     `{"message":"none",` + failure + `}`,
		},
		{
			Name:     "so is a missing field",
			Settings: `match = '.*'`,
			In:       `{"a":1}`,
			Want:     `{"a":1,` + failure + `}`,
		},
		{
			Name:     "and a capture that has nowhere to go",
			Settings: "match = '%{WORD:host.name}'\nremove = 'message'",
			In:       `{"message":"x","host":"y"}`,
			Want:     `{"message":"x","host":"y",` + failure + `}`,
		},
		{
			Name:     "a dot stops at the end of a line",
			Settings: "match = '%{GREEDYDATA:a}'\nremove = 'message'",
			In:       `{"message":"x\ny"}`,
			Want:     `{"a":"x"}`,
		},
		{
			Name:     "unless it is told not to",
			Settings: "match = '%{GREEDYDATA:a}'\nremove = 'message'\ndot_matches_newline = true",
			In:       `{"message":"x\ny"}`,
			Want:     `{"a":"x\ny"}`,
		},
		{
			Name:     "a pattern may need backtracking, and its classes are still ASCII",
			Settings: `match = '(?<!proxy_)(?<key>[[:alpha:]]+)=\k<key>'`,
			In:       `proxy_a=a éb=b`,
			Want:     `{"message":"proxy_a=a éb=b","key":"b"}`,
		},
		{
			Name:     "one that runs out of memory for that is tagged",
			Settings: `match = '(?:(?<x>a)|b)*\k<x>c'`,
			In:       strings.Repeat("a", 100_000) + "c",
			Want:     `{"message":"` + strings.Repeat("a", 100_000) + `c","tags":["_groktimeout"]}`,
		},
		{
			Name:     "a user's pattern replaces a stock one everywhere",
			Settings: "match = '%{USER:u}'\npatterns = { USERNAME = '\\pL+' }",
			In:       `1 josé`,
			Want:     `{"message":"1 josé","u":"josé"}`,
		},
	})
}

func TestMistakesNameTheirPattern(t *testing.T) {
	doubling := "match = '%{P20}'\n[patterns]\nP0 = 'x'\n"
	for i := range 20 {
		doubling += "P" + strconv.Itoa(i+1) + " = '" + strings.Repeat("%{P"+strconv.Itoa(i)+"}", 2) + "'\n"
	}
	filtertest.CheckRefusals(t, Spec(), map[string]string{
		`match = ['x', '%{IPORHOTS:a}']`:                          "match.1: no pattern is named IPORHOTS; did you mean",
		`match = '%{WORD:a:number}'`:                              "use int, float or boolean",
		`match = '%{WORD:a'`:                                      "is not of the form",
		`match = '%{WORD:a..b}'`:                                  "not a field name",
		`match = '(ab'`:                                           "pattern `(ab`: missing closing )",
		"match = 'x'\npatterns = { A = '%{B}', B = '(.)\\2' }":    "pattern B: it refers to group 2",
		"match = '%{A}'\npatterns = { A = '[a' }":                 "pattern A: missing closing ]",
		"match = '%{A}'\npatterns = { A = '%{B}', B = 'x%{A}?' }": "A > B > A",
		"match = 'x'\npattern_files = 'absent'":                   "pattern_files",
		doubling:                                                  "longer than 256KiB",
	})
}

func TestPatternFilesAreReadAgainOnReloadUnlessTheyAreWrong(t *testing.T) {
	dir := t.TempDir()
	write := func(text string) {
		if err := os.WriteFile(filepath.Join(dir, "app"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("\uFEFF# ids\r\n\r\nID\t[a-z]+\r\n")
	filter := settingstest.Build(t, Spec(), "match = '%{ID:id}'\nremove = 'message'\npattern_files = "+strconv.Quote(dir))
	for _, step := range []struct{ file, fault, want string }{
		{"", "", `{"id":"ab"}`},
		{`ID \d+`, "", `{"id":"12"}`},
		{"\nID", "app:2:", `{"id":"12"}`},
		{"ID (", "pattern ID", `{"id":"12"}`},
		{"\xff\xfeI\x00D\x00 \x00b\x00", "", `{"id":"b"}`},
	} {
		if step.file != "" {
			write(step.file)
			if err := filter.(sdk.Reloader).Reload(); (err == nil) != (step.fault == "") || err != nil && !strings.Contains(err.Error(), step.fault) {
				t.Errorf("%q: got %v, want %q", step.file, err, step.fault)
			}
		}
		if got := filtertest.Run(t, filter, "ab12"); got != step.want {
			t.Errorf("%q: got %s, want %s", step.file, got, step.want)
		}
	}
}

// A backtracking engine would take years over these lines.
func TestALongNearMissFails(t *testing.T) {
	filter := settingstest.Build(t, Spec(), `match = ['%{COMBINEDAPACHELOG}', '%{DATA:a} %{DATA:b} %{DATA:c} %{DATA:d}!']`)
	for _, piece := range []string{"a.", `1.1.1.1 - - [10/Oct/2000:13:55:36 -0700] "GET `} {
		if got := filtertest.Run(t, filter, strings.Repeat(piece, 1<<18/len(piece))); !strings.HasSuffix(got, failure+"}") {
			t.Errorf("%q matched", piece)
		}
	}
}

func TestAnAccessLineAllocatesNothing(t *testing.T) {
	filtertest.CheckNoAllocations(t, Spec(), "match = '%{COMBINEDAPACHELOG}'\nremove = 'message'", accessLines(1)[0])
}

func FuzzGrok(f *testing.F) {
	f.Add(`%{COMBINEDAPACHELOG}`, accessLines(1)[0])
	f.Add(`(?<[a][b]>.)%{INT:a:int}?%{DATA:@metadata.x}$`, "\xff1\"")
	f.Fuzz(func(t *testing.T, source, line string) {
		if filter, err := build(config{Field: event.PathOf("message"), Match: []string{source}}); err == nil {
			filtertest.Run(t, filter, line)
		}
	})
}

func TestAFailureCanBeExplained(t *testing.T) {
	filter := settingstest.Build(t, Spec(), `match = 'code %{INT:code}'`).(interface{ Explain(*event.Event) string })
	e := event.New()
	if got := filter.Explain(e); got != "the event has no field message" {
		t.Errorf("got %q", got)
	}
	e.Set(event.PathOf("message"), event.Text("code red"))
	if got := filter.Explain(e); !strings.Contains(got, "`%{INT:code}` does not fit \"red\"") {
		t.Errorf("got %q", got)
	}
}
