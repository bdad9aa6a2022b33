package urldecode

import (
	"testing"

	"github.com/pipeline/pipeline/filters/internal/filtertest"
)

func TestDecode(t *testing.T) {
	filtertest.CheckRows(t, Spec(), []filtertest.Row{
		{"escapes", ``, `caf%C3%a9+%2B 100% %zz %4 %41`, `{"message":"café++ 100% %zz %4 A"}`},
		{"a form", `plus_as_space = true`, `a+b%2B`, `{"message":"a b+"}`},
		{"once only", ``, `%2541`, `{"message":"%41"}`},
		{"no byte is lost", ``, `caf%E9%0A\`, `{"message":"caf\\xE9\\n\\\\"}`},
		{"a character set", `charset = "cp1252"`, `caf%E9%80`, `{"message":"café€"}`},
		{"every field", `all_fields = true`, `{"a":["%41",1],"%42":{"k":"%22"}}`, `{"a":["A",1],"%42":{"k":"\""}}`},
		{"missing", `add_tags = ["ok"]`, `{}`, `{}`},
	})
	filtertest.CheckRefusals(t, Spec(), map[string]string{`charset = "klingon"`: "not a character set"})
	filtertest.CheckNoAllocations(t, Spec(), ``, `a%20b`)
}
