package kv

import (
	"strings"
	"testing"

	"github.com/pipeline/pipeline/filters/internal/filtertest"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
	"github.com/pipeline/pipeline/plugins/sdk"
)

func TestPairs(t *testing.T) {
	const failure = `","tags":["_kv_filter_error"]}`
	many, unclosed := strings.Repeat("a=1 ", edit.MaxFields+1), strings.Repeat("a=( ", 1000)
	var cases []filtertest.Case
	for _, c := range [][4]string{
		{"words between pairs are passed over", ``, `at ip=1.2.3.4  oops a.b=c=d =x`, `{"ip":"1.2.3.4","a.b":"c=d"}`},
		{"quotes and brackets wrap values", ``, `a="x y" b='' c=(1 2) d=[3 4] e=<5 6> f="q\" r"`, `{"a":"x y","c":"1 2","d":"3 4","e":"5 6","f":"q\\\" r"}`},
		{"unless more follows them", `include_brackets = false`, `a="x"y b="z c=(1 2)`, `{"a":"\"x\"y","b":"\"z","c":"(1"}`},
		{"an escaped separator is text", ``, `a\ b=c\ d`, `{"a\\ b":"c\\ d"}`},
		{"spaces may surround the sign", ``, `a = 1 b= c=2`, `{"a":"1","b":"c=2"}`},
		{"or not", "whitespace = 'strict'\nallow_empty_values = true", `a = 1 b= c=2`, `{"b":"","c":"2"}`},
		{"a repeated key is a list", ``, `b=1 a=2 b=1 b=3`, `{"b":["1","1","3"],"a":"2"}`},
		{"an empty value ends at the next pair", `allow_empty_values = true`, `IN=eth0 OUT= MAC=  SRC=1 b= 2 c = x=y d= "e=f" g=`, `{"IN":"eth0","OUT":"","MAC":"","SRC":"1","b":"2","c":"x=y","d":"e=f","g":""}`},
		{"where spaces separate pairs", "allow_empty_values = true\nfield_split = ','", `a= b=1,c=`, `{"a":"b=1","c":""}`},
		{"or at a separator that starts with a space", "allow_empty_values = true\nfield_split_pattern = ' \\| '", `a= | b= 1 | c= | d=2`, `{"a":"","b":"1","c":"","d":"2"}`},
		{"even if it is not kept", `field_split_pattern = ' \| '`, `a= | b=1`, `{"b":"1"}`},
		{"but not at base64 or a query", `allow_empty_values = true`, `a= YQ== u= http://x/?q=1 b= c=http://x`, `{"a":"YQ==","u":"http://x/?q=1","b":"","c":"http://x"}`},
		{"or an address or a path", "allow_empty_values = true\nvalue_split = ':'", `m: aa:bb:cc i: fe80::1 h: a.test:80 p: C:\x`, `{"m":"aa:bb:cc","i":"fe80::1","h":"a.test:80","p":"C:\\x"}`},
		{"and not at a time or a URL", "allow_empty_values = true\nvalue_split = ':'", `t: 12:30 u: http://x a: b:1`, `{"t":"12:30","u":"http://x","a":"","b":"1"}`},
		{"a separator may look ahead", `field_split_pattern = '\s(?=\w+=)'`, `l=Virtual System q="a b=c" e= s=1`, `{"l":"Virtual System","q":"a b=c","s":"1"}`},
		{"for what must not follow too", `field_split_pattern = '[,;](?!\s|\d\d)'`, `a=1,000;b=x, y,c=2`, `{"a":"1,000","b":"x, y","c":"2"}`},
		{"without repeated values", `allow_duplicate_values = false`, `b=1 a=2 b=1 a=2 b=3`, `{"b":["1","3"],"a":"2"}`},
		{"separators are sets", "field_split = '&?'\nvalue_split = ':='", `/p?a=x y&é:2`, `{"a":"x y","é":"2"}`},
		{"or patterns", "field_split_pattern = '(, )+'\nvalue_split_pattern = '=>'", `x, a=>1,2, , b=>=`, `{"a":"1,2","b":"="}`},
		{
			"keys and values are cleaned",
			"trim_key = '<>'\nremove_char_key = '\\-é'\ntransform_key = 'lowercase'\ntrim_value = ','\nremove_char_value = '\\[\\]'\ntransform_value = 'uppercase'",
			`<A-Bé>=x[1], <>=1`, `{"ab":"X1"}`,
		},
		{"keys are chosen before the prefix", "include_keys = ['a', 'b']\nexclude_keys = 'b'\nprefix = '%{p}_'", `{"message":"a=1 b=2 c=3","p":"x"}`, `{"p":"x","x_a":"1"}`},
		{"a target is replaced, and defaults fill in", "target = 't'\ndefault_keys = { a = '0', b = '0' }", `{"message":["a=1","a=2"],"t":{"z":1}}`, `{"t":{"a":["1","2"],"b":"0"}}`},
		{"text without pairs is no success", ``, `plain`, `{"message":"plain"}`},
		{"too many pairs", ``, many, `{"message":"` + many + failure},
		{"too many brackets left open", ``, unclosed, `{"message":"` + unclosed + failure},
	} {
		cases = append(cases, filtertest.Case{Name: c[0], Settings: "remove = 'message'\n" + c[1], In: c[2], Want: c[3]})
	}
	filtertest.Check(t, Spec(), cases)
}

func TestMistakesNameTheirSetting(t *testing.T) {
	filtertest.CheckRefusals(t, Spec(), map[string]string{
		`trim_key = '[]'`:                   "trim_key: \"[]\" is not a set",
		`field_split_pattern = ',| (?=ab)'`: "one character only",
		`value_split = ''`:                  "value_split: ",
		`field_split_pattern = ' *'`:        "field_split_pattern: must match at least one",
		`value_split_pattern = '(?<a>=)'`:   "named group",
	})
}

func TestParsingAllocatesNothing(t *testing.T) {
	filtertest.CheckNoAllocations(t, Spec(), "target = 't'\ntrim_value = ','\nremove_char_key = '_'\ntransform_key = 'lowercase'", `A_=1, b="x y" a=2`)
}

func FuzzPairs(f *testing.F) {
	f.Add("a=\"b\\\" c\" @timestamp=1 @metadata=2 \xff=(\n) a=\\")
	filters := []sdk.Filter{
		settingstest.Build(f, Spec(), ""),
		settingstest.Build(f, Spec(), "field_split_pattern = '\\b,?'\ntarget = 'a'\ntrim_key = '^a'\nremove_char_value = 'é'\nallow_empty_values = true"),
	}
	f.Fuzz(func(t *testing.T, line string) {
		for _, filter := range filters {
			filtertest.Run(t, filter, line)
		}
	})
}

func BenchmarkTenPairs(b *testing.B) {
	filtertest.Benchmark(b, Spec(), "remove = 'message'",
		`time=2024-03-10T12:00:00Z level=info msg="request served" method=GET path=/api/v1/orders status=200 bytes=5123 ms=12.5 user=frank id=8f3a21`)
}
