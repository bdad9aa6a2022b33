package json

import (
	"testing"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/filters/internal/filtertest"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
)

func TestParsing(t *testing.T) {
	const failure = `"tags":["_jsonparsefailure"]}`
	filtertest.Check(t, Spec(), []filtertest.Case{
		{
			Name:     "members replace fields, and numbers keep their digits",
			Settings: "field = 'j'\nremove = 'j'",
			In:       `{"a":{"x":1},"j":" {\"a\": [1.50, null],\n \"b.\\u00e9\": 12345678901234567890123}"}`,
			Want:     `{"a":[1.50,null],"b.é":12345678901234567890123}`,
		},
		{Name: "a target takes any value", Settings: "target = 'a.b'", In: `[1, "x"]`, Want: `{"message":"[1, \"x\"]","a":{"b":[1,"x"]}}`},
		{Name: "the event takes only an object", In: `[1]`, Want: `{"message":"[1]",` + failure},
		{Name: "bad JSON is tagged and kept", Settings: "remove = 'message'", In: `{"message":"{a"}`, Want: `{"message":"{a",` + failure},
		{Name: "or passed over", Settings: "skip_on_invalid_json = true\nadd_tags = 'x'", In: `a`, Want: `{"message":"a"}`},
		{Name: "a missing field is no failure", In: `{}`, Want: `{}`},
		{
			Name:     "@timestamp is taken, in UTC",
			Settings: "remove = 'message'",
			In:       ` {"@timestamp":"2020-01-01T02:00:00+0200"}`,
			Want:     `{"@timestamp":"2020-01-01T00:00:00.000Z"}`,
		},
		{
			Name:     "or set aside if it is no time",
			Settings: "remove = 'message'",
			In:       ` {"@timestamp":"noon","@metadata":1}`,
			Want:     `{"tags":["_timestampparsefailure"],"_@timestamp":"noon","_@metadata":1}`,
		},
	})
}

func TestTextCannotReplaceWhatMetadataHolds(t *testing.T) {
	in := `{"@metadata":{"peer":"real"},"message":"{\"@metadata\":{\"peer\":\"other\",\"id\":1}}"}`
	e := filtertest.NewRunner(settingstest.Build(t, Spec(), ""), in).Run(t)[0]
	if got := e.Get(event.PathOf("@metadata")).String(); got != `{"peer":"real","id":1}` {
		t.Error(got)
	}
}

func TestParsingAllocatesNothing(t *testing.T) {
	filtertest.CheckNoAllocations(t, Spec(), "", ` {"a": "b\n", "c": {"d": [1]}, "@timestamp": "2020-01-01T00:00:00Z"}`)
}
