package logstash

import (
	"maps"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/internal/config/logstash"
)

// example is what one event becomes. The recordings have none like it: want follows from the plugin's source.
type example struct{ filters, event, want string }

func check(t *testing.T, examples []example) {
	t.Helper()
	for _, x := range examples {
		results, err := try(t, logstash.Source{Text: "filter { " + x.filters + " }"}, x.event)
		if err != nil || len(results) != 1 {
			t.Errorf("%s: got %v and %v", x.filters, results, err)
			continue
		}
		ignored := []string{"[@timestamp]", "[@version]", "[message]"}
		if !maps.Equal(flatten(t, results[0], ignored...), flatten(t, x.want, ignored...)) {
			t.Errorf("%s\n got %.500s\nwant %.500s", x.filters, results[0], x.want)
		}
	}
}

func TestMutate(t *testing.T) {
	convert := func(to string) string { return `mutate { convert => { "a" => "` + to + `" } }` }
	check(t, []example{
		{convert("integer"), `{"a":["12 ms","-","0x1F","1.5e3","1_000",1e20]}`, `{"a":[12,0,31,1500,1000,100000000000000000000]}`},
		{convert("integer"), `{"a":"none"}`, `{"a":"none","tags":["_mutate_error"]}`},
		{convert("integer"), `{"a":"1e999999999"}`, `{"a":"1e999999999","tags":["_mutate_error"]}`},
		{convert("float"), `{"a":"-"}`, `{"a":"-","tags":["_mutate_error"]}`},
		{convert("float_eu"), `{"a":"1.234,5"}`, `{"a":1234.5}`},
		{convert("boolean"), `{"a":["YES","","maybe",2]}`, `{"a":[true,false,"maybe",2]}`},
		{convert("string"), `{"a":[1.50,1e16,{"k":"é\n"}]}`, `{"a":["1.5","1.0e+16","{\"k\"=>\"é\\n\"}"]}`},
		{`mutate { add_field => { "a" => { "k" => "v" } } }`, `{}`, `{"a":"[\"k\", \"v\"]"}`},
		{`mutate { rename => { "a" => "[l][k]" } add_field => { "[l][k]" => 1 } add_tag => "ok" }`, `{"a":1,"l":[]}`, `{"a":1,"l":[],"tags":["ok"]}`},
		{`mutate { split => { "a" => " " } }`, `{"a":" p \t q\n"}`, `{"a":["p","q"]}`},
		{`mutate { strip => "a" add_tag => "ok" }`, `{"a":[" p",1]}`, `{"a":[" p",1],"tags":["_mutate_error"]}`},
		{`mutate { merge => { "a" => ["b", "c"] } }`, `{"a":[1],"b":2,"c":[3]}`, `{"a":[1,2,3],"b":2,"c":[3]}`},
		{`mutate { gsub => ["a", "(?<=ab)(c)\1", "[\&\\\2]"] }`, `{"a":"abcc cc"}`, `{"a":"ab[cc\\] cc"}`},
		{`mutate { gsub => ["a", "x", "%{b}"] }`, `{"a":"x","b":"\\0"}`, `{"a":"\\0","b":"\\0"}`},
		{`mutate { gsub => ["a", "%{b}", ""] }`, `{"a":"x","b":"("}`, `{"a":"x","b":"(","tags":["_mutate_error"]}`},
		{
			`date { match => ["a", "UNIX"] target => "t" } mutate { rename => { "t" => "@timestamp" } add_field => { "y" => "%{+yyyy}" } }`,
			`{"a":0}`, `{"a":0,"y":"1970"}`,
		},
	})
}

func TestDate(t *testing.T) {
	var examples []example
	for _, c := range [][3]string{
		{"ISO8601", "2023-07-04T10:20:30.123987Z", "2023-07-04T10:20:30.123Z"},
		{"ISO8601", "2023-07-04 10:20:30,5+02:00", "2023-07-04T08:20:30.500Z"},
		{"ISO8601", "2023-07-04 10:20:30", ""},
		{"ISO8601", "2023-7", "2023-07-01T00:00:00.000Z"},
		{"ISO8601", "2023-185T10.5", "2023-07-04T10:30:00.000Z"},
		{"ISO8601", "2023-W27-2", "2023-07-04T00:00:00.000Z"},
		{"ISO8601", "2016-12-31T23:59:60Z", ""},
		{"UNIX", "2147483648", ""},
		{"yyyy-MM-dd hh:mm", "2023-07-04 12:20", "2023-07-04T00:20:00.000Z"},
		{"yyyy-MM-dd HH:mm a", "2023-07-04 01:20 PM", "2023-07-04T01:20:00.000Z"},
		{"YYYY-MM-DD", "2023-07-04", "2023-01-04T00:00:00.000Z"},
		{"EEE yyyy-MM-dd", "Mon 2023-07-04", "2023-07-03T00:00:00.000Z"},
		{"yy-MM-dd HH z", "99-07-04 10 EST", "1999-07-04T14:00:00.000Z"},
		{"yyyy-MM-dd HH ZZZ", "2023-07-04 10 Asia/Tokyo", "2023-07-04T01:00:00.000Z"},
		{"MMM  d HH:mm", "Jul  4 10:20", "2026-07-04T10:20:00.000Z"},
	} {
		outcome := `"u":"` + c[2] + `"`
		if c[2] == "" {
			outcome = `"tags":["_dateparsefailure"]`
		}
		examples = append(examples, example{`date { match => ["message", "` + c[0] + `"] target => "u" }`, `{"message":"` + c[1] + `"}`, "{" + outcome + "}"})
	}
	check(t, examples)
}

func TestKV(t *testing.T) {
	failed := `{"tags":["_kv_filter_error"]}`
	check(t, []example{
		{`kv { recursive => true target => "t" }`, `{"message":"a=[b=(c=1 c=2) d=3] a=x"}`, `{"t":{"a":[{"b":{"c":["1","2"]},"d":"3"},"x"]}}`},
		{`kv { field_split_pattern => "\s(?=\w+=)" }`, `{"message":"a=p q b=r s"}`, `{"a":"p q","b":"r s"}`},
		{`kv { exclude_keys => "%{x}" prefix => "%{x}_" }`, `{"message":"a=1 b=2","x":"a"}`, `{"x":"a","a_b":"2"}`},
		{`kv { whitespace => strict }`, `{"message":"a= b=2"}`, `{"b":"2"}`},
		{`kv { remove_char_value => "\u00e9-" }`, `{"message":["a=é1-2","b=3"]}`, `{"a":"12","b":"3"}`},
		{`kv { recursive => true }`, `{"message":"` + strings.Repeat("a=", 100) + `1"}`, failed},
		{`kv {}`, `{"message":"` + strings.Repeat("a=1 ", 2000) + `"}`, failed},
	})
}

func TestCSVDissectAndJSON(t *testing.T) {
	check(t, []example{
		{`csv {}`, `{"message":"1, \"2\""}`, `{"tags":["_csvparsefailure"]}`},
		{`csv { skip_empty_rows => true }`, `{"message":""}`, `{"tags":["_csvskippedemptyfield"]}`},
		{
			`csv { convert => { column1 => date column2 => date_time column3 => date } }`, `{"message":"2023-07-04,2023-07-04 10:20:30+02:00,20230704"}`,
			`{"column1":"2023-07-04T00:00:00.000Z","column2":"2023-07-04T08:20:30.000Z","column3":"20230704"}`,
		},
		{`csv { autodetect_column_names => true }`, `{"message":"\ufeffa,b\r"}` + "\n" + `{"message":"1,2\r"}`, `{"a":"1","b":"2"}`},
		{`dissect { mapping => { "message" => "%{a.b} %{?k} %{&k}" } }`, `{"message":"1 [p][q] 2"}`, `{"a.b":"1","p":{"q":"2"}}`},
		{`dissect { convert_datatype => { "a" => "int" } }`, `{"a":"x"}`, `{"a":"x","tags":["_dataconversionuncoercible_a_int"]}`},
		{`json { source => "message" }`, `{"message":"{\"@timestamp\":5,\"m\":\"[x]\"}"}`, `{"m":"[x]","_@timestamp":"5","tags":["_timestampparsefailure"]}`},
	})
}

func TestFingerprint(t *testing.T) {
	const murmur = `fingerprint { source => "message" target => "f" method => "MURMUR3_128" }`
	check(t, []example{
		{murmur, `{"message":["123.123.123.123",123,2148483647]}`, `{"f":["41cbc4056eed401d091dfbeabf7ea9e0","286816c693ac410ed63e1430dcd6f6fe","fdc7699a82556c8c584131f0133ee989"]}`},
		{`fingerprint { method => "IPV4_NETWORK" key => 24 }`, `{"message":"x"}`, `{"tags":["_fingerprintfailure"]}`},
		{
			`fingerprint { source => "a" target => "a" } fingerprint { source => "b" target => "b" } if [a] == [b] { mutate { remove_field => ["a", "b"] } }`,
			`{"a":{"y":[1,null],"x":"\u00e9"},"b":"{\"x\"=>\"é\", \"y\"=>[1, nil]}"}`, `{}`,
		},
	})
}

func TestTranslate(t *testing.T) {
	check(t, []example{
		{
			`translate { iterate_on => "l" source => "[k][id]" target => "name" dictionary => { "1" => "one" } add_tag => "ok" }`,
			`{"l":[{"k":{"id":1}},{"k":{"id":2}},3]}`, `{"l":[{"k":{"id":1},"name":"one"},{"k":{"id":2}},3],"tags":["ok"]}`,
		},
		{`translate { source => "a" exact => false dictionary => ["ab", "1", "abc", "2", "c", 3] }`, `{"a":"éabcé"}`, `{"a":"é13é"}`},
		{`translate { source => "a" regex => true dictionary => ["^(?!ab)a", "x"] }`, `{"a":"ac"}`, `{"a":"x"}`},
	})
}

func TestAConditionWithNoAnswerIsFalseAndTagsTheEvent(t *testing.T) {
	const choice = `if [a] > 1 or [b] { drop {} } else { mutate { add_tag => "else" } }`
	check(t, []example{
		{choice, `{"b":1}`, `{"b":1,"tags":["_conditionfailure","else"]}`},
		{choice, `{"a":"2"}`, `{"a":"2","tags":["_conditionfailure","else"]}`},
	})
}
