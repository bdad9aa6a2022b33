package logstash

import (
	"strings"
	"testing"
)

func TestGrok(t *testing.T) {
	const failure = `"tags":["_grokparsefailure"]`
	slow := strings.Repeat("a", 80) + "b"
	check(t, []example{
		// Fields are set in order, up to one that has nowhere to go.
		{
			`grok { match => { "m" => "%{WORD:[a][b]} %{WORD:[host][name]} %{WORD:[a][c][d]} %{WORD:[z][y]}" } }`,
			`{"m":"1 2 3 4","host":"h"}`, `{"m":"1 2 3 4","host":"h","a":{"b":"1"},` + failure + `}`,
		},
		{`grok { match => { "m" => "%{WORD:[a]b}" } }`, `{"m":"x"}`, `{"m":"x",` + failure + `}`},
		{`grok { match => { "m" => "%{WORD:n} %{WORD:o}" } }`, `{"m":"x y","n":1,"o":{"p":2}}`, `{"m":"x y","n":1,"o":{"p":2}}`},
		{`grok { match => { "m" => "%{WORD:@timestamp}" } add_tag => "ok" }`, `{"m":"x"}`, `{"m":"x","tags":["ok"]}`},
		{`grok { match => { "m" => "%{WORD:[a][b]}" } target => "t" overwrite => "[a][b]" }`, `{"m":"x","t":{"a":{"b":1}}}`, `{"m":"x","t":{"a":{"b":"x"}}}`},
		{`grok { match => { "m" => "%{WORD} %{INT:n}" } named_captures_only => false }`, `{"m":"x 1"}`, `{"m":"x 1","WORD":"x","n":"1"}`},
		// Types are Ruby's to_i and to_f, and only the first capture of a name has one.
		{
			`grok { match => { "m" => "%{DATA:a:int},%{DATA:b:float},%{DATA:c:int},(?:x%{INT:d:int}|%{INT:d:int})" } }`,
			`{"m":",.5s,1_000,2"}`, `{"m":",.5s,1_000,2","a":0,"b":0.5,"c":1000,"d":"2"}`,
		},
		{`grok { match => { "m" => "%{INT:a}?%{WORD:a}" } keep_empty_captures => true }`, `{"m":"x"}`, `{"m":"x","a":"x"}`},
		// With break_on_match off, the last pattern decides about the tag.
		{`grok { match => { "m" => ["%{WORD:a}", "%{INT:b}"] } break_on_match => false }`, `{"m":"x"}`, `{"m":"x","a":"x",` + failure + `}`},
		{`grok { match => { "absent" => "^$" } add_tag => "empty" }`, `{}`, `{"tags":["empty"]}`},
		{`grok { match => { "m" => "%{WORD:w}" } }`, `{"m":"Zoë is"}`, `{"m":"Zoë is","w":"is"}`},
		{
			`grok { match => { "m" => "^(a|aa)+\1(?<!aa)b" } timeout_millis => 1 tag_on_timeout => "slow" }`,
			`{"m":"` + slow + `"}`, `{"m":"` + slow + `","tags":["slow"]}`,
		},
	})
}
