package logfmt

import (
	"strings"
	"testing"

	"github.com/pipeline/pipeline/filters/internal/filtertest"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
)

const only = "remove = ['message']\n"

func TestParse(t *testing.T) {
	many := strings.Repeat("a=1 ", 2000)
	filtertest.CheckRows(t, Spec(), []filtertest.Row{
		{"pairs", only, `level=info msg="say \"hi\"\n\u00e9 C:\dir" url=/a?b=c empty= debug`,
			`{"level":"info","msg":"say \"hi\"\né C:\\dir","url":"/a?b=c","empty":"","debug":true}`},
		{"the last repeat counts", only + `target = "t"`, "a=1 a=2\r", `{"t":{"a":"2"}}`},
		{"a quote that is not closed", only, `a="b c`, `{"a":"b c"}`},
		{"dots", only, `a.b=1`, `{"a.b":"1"}`},
		{"nested", only + `nested = true`, `a.b=1 a.c=2 d=3 d.e=4`, `{"a":{"b":"1","c":"2"},"d":"3","d.e":"4"}`},
		{"prose", only, `no pairs here`, `{"message":"no pairs here","tags":["_logfmtfailure"]}`},
		{"too many", only, many, `{"message":"` + many + `","tags":["_logfmtfailure"]}`},
	})
	filtertest.CheckNoAllocations(t, Spec(), ``, `level=info msg="a \"b\""`)
}

func FuzzParse(f *testing.F) {
	f.Add(`a.b="c\x\"" =d e= "f`)
	filter := settingstest.Build(f, Spec(), `nested = true`)
	f.Fuzz(func(t *testing.T, line string) { filtertest.Run(t, filter, " "+line) })
}
