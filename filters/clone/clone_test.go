package clone

import (
	"testing"

	"github.com/pipeline/pipeline/filters/internal/filtertest"
)

func TestClone(t *testing.T) {
	filtertest.CheckRows(t, Spec(), []filtertest.Row{
		{"copies follow the original", `clones = ["a", "b"]`, `{"n":1}`, "{\"n\":1}\n{\"n\":1,\"tags\":[\"a\"]}\n{\"n\":1,\"tags\":[\"b\"]}"},
		{"success is the copies' alone", "clones = ['a']\ntarget = 'kind'\nremove = ['n']", `{"n":1}`, "{\"n\":1}\n{\"kind\":\"a\"}"},
		{"a target in the way leaves a tag", "clones = ['a']\ntarget = 'n.kind'", `{"n":1}`, "{\"n\":1}\n{\"n\":1,\"tags\":[\"a\"]}"},
	})
	filtertest.CheckRefusals(t, Spec(), map[string]string{``: "clones: is required"})
}
