package truncate

import (
	"testing"

	"github.com/pipeline/pipeline/filters/internal/filtertest"
)

func TestTruncate(t *testing.T) {
	filtertest.CheckRows(t, Spec(), []filtertest.Row{
		{"every field, at any depth", `length = 3`, `{"a":"abcdef","b":{"c":["abcd",{"d":"abcd"},123456]}}`, `{"a":"abc","b":{"c":["abc",{"d":"abc"},123456]}}`},
		{"not the time", `length = 3`, `{"@timestamp":"2020-01-01T00:00:00Z"}`, `{"@timestamp":"2020-01-01T00:00:00Z"}`},
		{"whole characters", `length = 4`, `{"a":"a😀b","b":"ééé","c":"a\nbcd"}`, `{"a":"a","b":"éé","c":"a\nbc"}`},
		{"a line", "fields = ['message']\nlength = 2\nadd_tags = ['cut']", `hello`, `{"message":"he","tags":["cut"]}`},
		{"nothing to cut is no success", "length = '1KiB'\nadd_tags = ['cut']", `hello`, `{"message":"hello"}`},
		{"to nothing", "fields = ['a']\nlength = 0", `{"a":"é","b":"x"}`, `{"a":"","b":"x"}`},
	})
	filtertest.CheckNoAllocations(t, Spec(), `length = 3`, `{"a":"abcdef","b":["abcdef"]}`)
}
