package dedot

import (
	"strings"
	"testing"

	"github.com/pipeline/pipeline/filters/internal/filtertest"
)

func TestRename(t *testing.T) {
	long := `{"` + strings.Repeat("a.", 1000) + `a":1`
	filtertest.CheckRows(t, Spec(), []filtertest.Row{
		{"the top level", ``, `{"a.b.c":1,"d":{"e.f":2}}`, `{"d":{"e.f":2},"a_b_c":1}`},
		{"recursive", "recursive = true\nseparator = '-'", `{"a.b":{"c.d":{"e.f":1}},"g":{"h.i":[{"j.k":2}]}}`, `{"g":{"h-i":[{"j.k":2}]},"a-b":{"c-d":{"e-f":1}}}`},
		{"nested", `nested = true`, `{"a.b":1,"a":{"c":2},"a.d":null}`, `{"a":{"c":2,"b":1,"d":null}}`},
		{"nested and recursive", "nested = true\nrecursive = true", `{"a.b":1,"a":{"c.d":2}}`, `{"a":{"b":1,"c":{"d":2}}}`},
		{"some fields", `fields = ["[k][app.io/name]", "[absent.field]"]`, `{"a.b":1,"k":{"app.io/name":"x"}}`, `{"a.b":1,"k":{"app_io/name":"x"}}`},
		{"siblings stay", `fields = ["[a.b][c]", "[d.e][f]"]`, `{"a.b":{"c":1,"x":2},"d.e":{"f":3}}`, `{"a.b":{"x":2},"a_b":{"c":1},"d_e":{"f":3}}`},
		{"text in the way", `nested = true`, `{"a":"x","a.b":1,"c.d":2}`, `{"a":"x","a.b":1,"c":{"d":2},"tags":["_de_dot_error"]}`},
		{"an empty key", `nested = true`, `{"a..b":1}`, `{"a..b":1,"tags":["_de_dot_error"]}`},
		{"too deep", `nested = true`, long + `}`, long + `,"tags":["_de_dot_error"]}`},
	})
	filtertest.CheckRefusals(t, Spec(), map[string]string{`separator = "_._"`: "cannot hold a dot"})
}
