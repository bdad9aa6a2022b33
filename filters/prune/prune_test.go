package prune

import (
	"testing"

	"github.com/pipeline/pipeline/filters/internal/filtertest"
)

func TestPrune(t *testing.T) {
	filtertest.CheckRows(t, Spec(), []filtertest.Row{
		{"keep", `keep_names = ["^a", "^@timestamp$"]`, `{"ab":{"x":1},"b":2,"ba":3}`, `{"ab":{"x":1}}`},
		{"remove", `remove_names = ['^(?!keep)\w+_id$']`, `{"user_id":1,"keep_id":2}`, `{"keep_id":2}`},
		{"odd keys", `remove_names = ['"', '\.']`, `{"a\"b":1,"c.d":2,"c":{"d":3}}`, `{"c":{"d":3}}`},
		{"values", "remove_values = { a = '^-$', b = '^-$', c = '^-$' }\nkeep_values = { n = '^2' }", `{"a":"-","b":["-","x"],"c":["-"],"n":404}`, `{"b":["x"]}`},
		{"templates see the whole event", "interpolate = true\nremove_names = ['^which$', '^%{which}$']", `{"which":"a","a":1,"b":2}`, `{"b":2}`},
		{"a template for a name", "interpolate = true\nremove_values = { '%{which}' = 'x' }", `{"which":"a","a":"x"}`, `{"which":"a"}`},
		{"an invalid expression", "interpolate = true\nremove_names = ['%{which}']", `{"which":"("}`, `{"which":"(","tags":["_prunefailure"]}`},
	})
	filtertest.CheckRefusals(t, Spec(), map[string]string{`keep_names = ["a", "("]`: "keep_names.1"})
}
