package jsonencode

import (
	"testing"

	"github.com/pipeline/pipeline/filters/internal/filtertest"
)

func TestEncode(t *testing.T) {
	filtertest.CheckRows(t, Spec(), []filtertest.Row{
		{"in place", `field = "a"`, `{"a":{"b":[1.50,"x\"y"]}}`, `{"a":"{\"b\":[1.50,\"x\\\"y\"]}"}`},
		{"text gets quotes", "field = 'a'\ntarget = 'b'", `{"a":"x"}`, `{"a":"x","b":"\"x\""}`},
		{"missing", `field = "a"`, `{}`, `{}`},
		{"text in the way", "field = 'a'\ntarget = 'a.b'", `{"a":"x"}`, `{"a":"x","tags":["_jsongeneratefailure"]}`},
	})
	filtertest.CheckNoAllocations(t, Spec(), `field = "a"`, `{"a":{"b":1}}`)
}
