package dissect

import (
	"testing"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/filters/internal/filtertest"
)

func TestPatterns(t *testing.T) {
	var cases []filtertest.Case
	for _, c := range [][3]string{
		{`%{ts} %{+ts} %{} %{p.name}[%{[p][id]}]: %{rest}`, `Mar 7 x cron[1]: a "b": c`, `{"ts":"Mar 7","p":{"name":"cron","id":"1"},"rest":"a \"b\": c"}`},
		{`%{+a/2} %{+a/1} %{+a/4} %{+a/3}`, `1 2 3 go`, `{"a":"2 1 go 3"}`},
		{`%{+a}-%{a}→%{+a}`, `1-2→3`, `{"a":"2 1→3"}`},
		{`%{a},%{b},%{c}`, `,,`, `{"a":"","b":"","c":""}`},
		{`%{a->} %{->}--%{b}`, `x    y------z`, `{"a":"x","b":"z"}`},
		{`%{?k}: %{&k}`, `a.b": 77`, `{"a.b\"":"77"}`},
		{`[%{a}]`, `[x] more`, `{"a":"x"}`},
		{`%{a} %{&k} %{+b}`, `{"message":"1 2 3","a":0,"k":"n","b":"x"}`, `{"a":"1","k":"n","b":"x 3","n":"2"}`},
		{`[%{a}]`, `x [y]`, `{"message":"x [y]","tags":["_dissectfailure"]}`},
		{`%{a} %{b} %{c}`, `x y`, `{"message":"x y","tags":["_dissectfailure"]}`},
		{`%{a}`, `{"b":1}`, `{"b":1}`},
	} {
		cases = append(cases, filtertest.Case{Name: c[0], Settings: "remove = 'message'\nmatch = '" + c[0] + "'", In: c[1], Want: c[2]})
	}
	filtertest.Check(t, Spec(), append(cases, filtertest.Case{
		Name:     "the first pattern that fits is converted within the target",
		Settings: "match = ['%{z};', '%{a} %{b} %{c}']\ntarget = 't'\nconvert = { a = 'int', b = 'float', c = 'int', z = 'float' }",
		In:       `1 2 x`,
		Want:     `{"message":"1 2 x","t":{"a":1,"b":2.0,"c":"x"},"tags":["_dataconversionuncoercible_c_int","_dataconversionnullvalue_z_float"]}`,
	}))
}

func TestMistakesNameTheirSetting(t *testing.T) {
	filtertest.CheckRefusals(t, Spec(), map[string]string{
		`match = 'a b'`:       "match.0: the pattern has no",
		`match = '%{a} %{b'`:  "no } closes",
		`match = '%{a}%{b}'`:  "%{a} needs a delimiter",
		`match = '%{+&a}'`:    "only one of",
		`match = '%{+} %{a}'`: "not a field name",
	})
}

func TestDissectingAllocatesNothing(t *testing.T) {
	filtertest.CheckNoAllocations(t, Spec(), "match = '%{a.b->} %{+a.b} %{?k}=%{&k} %{n}'\nconvert = { n = 'int' }", `x  y k=v 1`)
}

func FuzzDissect(f *testing.F) {
	f.Add(`[%{a->}] %{+a/2}|%{?k}=%{&k}`, `[x] ] y|@timestamp="`)
	f.Fuzz(func(t *testing.T, source, line string) {
		if filter, err := build(config{Field: event.PathOf("message"), Match: []string{source}}); err == nil {
			filtertest.Run(t, filter, line)
		}
	})
}
