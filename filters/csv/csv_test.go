package csv

import (
	"encoding/csv"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/filters/internal/filtertest"
	"github.com/pipeline/pipeline/internal/edit"
)

func TestRows(t *testing.T) {
	const failure = `","tags":["_csvparsefailure"]}`
	const named = "remove = 'message'\ncolumns = ['a', 'b.c']\n"
	wide := strings.Repeat(",", edit.MaxFields)
	filtertest.Check(t, Spec(), []filtertest.Case{
		{Name: "quotes, empty columns and extra ones", Settings: named, In: `"x,""y""",,"",z,`, Want: `{"a":"x,\"y\"","b":{"c":null},"column3":"","column4":"z","column5":null}`},
		{Name: "a short row", Settings: named, In: "x\r\n", Want: `{"a":"x"}`},
		{Name: "extra columns can be left out", Settings: named + "autogenerate_column_names = false\ntarget = 't'", In: `1,2,3`, Want: `{"t":{"a":"1","b":{"c":"2"}}}`},
		{Name: "and empty ones", Settings: named + "skip_empty_columns = true", In: `,"",3,`, Want: `{"column3":"3"}`},
		{
			Name:     "text of the type is converted, and other text is tagged",
			Settings: named + "convert = { a = 'integer', b.c = 'float', column3 = 'boolean', column4 = 'integer' }",
			In:       ` 1,2,False,1.5`,
			Want:     `{"a":1,"b":{"c":2.0},"column3":false,"column4":"1.5","tags":["_csvparsefailure"]}`,
		},
		{Name: "an empty column needs no converting", Settings: named + "convert = { a = 'integer', b.c = 'float' }", In: `,""`, Want: `{"a":null,"b":{"c":""}}`},
		{Name: "spaces around quotes are padding", Settings: named, In: " \"x \" ,\t\"y\" , z ", Want: `{"a":"x ","b":{"c":"y"},"column3":" z "}`},
		{Name: "unless they separate", Settings: named + `separator = "\t"`, In: "\t \"y\" \t\t\"z\"", Want: `{"a":null,"b":{"c":"y"},"column3":null,"column4":"z"}`},
		{Name: "trim removes white space outside quotes", Settings: named + "trim = true", In: " x y\u00A0,\t\" z \" , ", Want: `{"a":"x y","b":{"c":" z "},"column3":null}`},
		{Name: "but no separator", Settings: named + "trim = true\nseparator = \"\\t\"", In: "\t x \t", Want: `{"a":null,"b":{"c":"x"},"column3":null}`},
		{Name: "a header as a spreadsheet saves it", Settings: named + "skip_header = true", In: "\uFEFF\"a\", b.c\r", Want: ``},
		{Name: "a header in capitals, with further columns", Settings: named + "skip_header = true", In: `A,B.C,note,`, Want: ``},
		{Name: "and with its line end", Settings: named + "skip_header = true", In: "a,b.c,\r\n", Want: ``},
		{Name: "rows are not dropped with their header", Settings: named + "skip_header = true", In: "a,b.c,\r1,2", Want: `{"a":"a","b":{"c":"b.c"},"column3":"\r1","column4":"2"}`},
		{Name: "a blank row has no columns", Settings: named, In: "  ", Want: `{"tags":["_csvparsefailure"]}`},
		{Name: "int is integer", Settings: named + "convert = { a = 'int' }", In: `12`, Want: `{"a":12}`},
		{Name: "a whole number with a point", Settings: named + "convert = { a = 'integer' }", In: `12.00`, Want: `{"a":12}`},
		{Name: "another separator is tagged", Settings: named, In: `x;y`, Want: `{"a":"x;y` + failure},
		{Name: "another dialect", Settings: named + "separator = '||'\nquote_char = ''", In: `"x||y|`, Want: `{"a":"\"x","b":{"c":"y|"}}`},
		{Name: "the header is dropped", Settings: named + "skip_header = true", In: `a,"b.c"`, Want: ``},
		{Name: "a quote that is not closed", Settings: named, In: `a,"b`, Want: `{"message":"a,\"b` + failure},
		{Name: "text after a quote", Settings: named, In: `"a"b`, Want: `{"message":"\"a\"b` + failure},
		{Name: "a quote within a column", Settings: named, In: `a"b`, Want: `{"message":"a\"b` + failure},
		{Name: "too many columns", In: wide, Want: `{"message":"` + wide + failure},
	})
}

func TestRowsThatAreNotDataNeverPassAsData(t *testing.T) {
	const table = "remove = 'message'\ncolumns = ['a', 'b', 'c']\nskip_empty_columns = true\n"
	const file = table + "skip_header = true"
	const tag = `"tags":["_csvparsefailure"]}`
	cases := []filtertest.Case{
		{Name: "separators without skip_header", Settings: table, In: `,,`, Want: `{` + tag},
		{Name: "sep= without skip_header", Settings: table, In: `sep=;`, Want: `{"a":"sep=;",` + tag},
		{Name: "a fence without skip_header", Settings: table, In: "```", Want: "{\"a\":\"```\"," + tag},
		{Name: "a single column is never dropped", Settings: "remove = 'message'\ncolumns = 'a'\nskip_header = true", In: `sep=;`, Want: `{"a":"sep=;",` + tag},
		{Name: "a title", Settings: file, In: `Sales report`, Want: `{"a":"Sales report",` + tag},
		{Name: "a label and its value", Settings: file, In: `Exported:,today`, Want: `{"a":"Exported:","b":"today",` + tag},
		{Name: "a comment", Settings: table, In: `# Source: shop`, Want: `{"a":"# Source: shop",` + tag},
		{Name: "a header in another order", Settings: file, In: `C,a,b`, Want: `{"a":"C","b":"a","c":"b",` + tag},
		{Name: "a header that lacks a column", Settings: file, In: `a,c`, Want: `{"a":"a","b":"c",` + tag},
		{Name: "a header with a new first column", Settings: file, In: `x,a,b,c`, Want: `{"a":"x","b":"a","c":"b","column4":"c",` + tag},
		{Name: "some names among values are data", Settings: file, In: `b,a,x`, Want: `{"a":"b","b":"a","c":"x"}`},
		{Name: "and one name that is repeated", Settings: file, In: `a,a`, Want: `{"a":"a","b":"a"}`},
		{Name: "and names where there is no header", Settings: table, In: `c,b,a`, Want: `{"a":"c","b":"b","c":"a"}`},
		{Name: "a short row is data", Settings: file, In: `Ann Lee,1`, Want: `{"a":"Ann Lee","b":"1"}`},
		{Name: "and a row with every column", Settings: file, In: `New York,,`, Want: `{"a":"New York"}`},
		{Name: "even if it seems to have a label", Settings: file, In: `Error:,5,`, Want: `{"a":"Error:","b":"5"}`},
		{Name: "or sep= with no separator", Settings: file, In: `sep=1,,`, Want: `{"a":"sep=1"}`},
		{Name: "so is one value", Settings: file, In: `Bob,,`, Want: `{"a":"Bob"}`},
		{Name: "and any one value where there is no header", Settings: table, In: `Ann Lee`, Want: `{"a":"Ann Lee"}`},
		{Name: "and a full row, however it begins", Settings: file, In: `# 1,x,y`, Want: `{"a":"# 1","b":"x","c":"y"}`},
		{Name: "and sep= beside a value", Settings: file, In: `sep=,x`, Want: `{"a":"sep=","b":"x"}`},
	}
	for _, row := range []string{"  ", ",,", `"","",""`, ", ,", "sep=,", "\uFEFFsep=;\r", "```", "```csv"} {
		cases = append(cases, filtertest.Case{Name: "dropped: " + row, Settings: file, In: row})
	}
	filtertest.Check(t, Spec(), cases)
}

func TestMistakesNameTheirSetting(t *testing.T) {
	filtertest.CheckRefusals(t, Spec(), map[string]string{
		`separator = ''`:     "separator: cannot be empty",
		`separator = '\t'`:   "for a tab",
		`skip_header = true`: "needs columns",
		"columns = 'size'\nconvert = { sise = 'integer' }":                          "convert.sise: there is no such column; did you mean",
		"columns = 'size'\nrequired_columns = 'sise'":                               `required_columns: "sise" is not in columns; did you mean "size"?`,
		"columns = 'size'\nrequired_columns = 'column2'":                            `required_columns: "column2" is not in columns`,
		`required_columns = 'size'`:                                                 "required_columns: needs columns",
		`allow_extra_columns = false`:                                               "allow_extra_columns: needs columns",
		"columns = 'a'\nallow_extra_columns = false\nconvert = { column2 = 'int' }": "convert.column2: is an extra column",
	})
}

func TestParsingAllocatesNothing(t *testing.T) {
	filtertest.CheckNoAllocations(t, Spec(), "columns = ['a', 'b']\nconvert = { b = 'integer' }", `"x""",1,z`)
	filtertest.CheckNoAllocations(t, Spec(), export, `7, Pen, 2,,`)
	filtertest.CheckNoAllocations(t, Spec(), export, `Report,,,`)
}

// Line ends are left out, because encoding/csv takes them for the end of a row, and so are
// padding and a byte order mark, which it does not know.
func FuzzRowsAreThoseOfEncodingCSV(f *testing.F) {
	f.Add(`a,"b ""c"",",,`)
	f.Add(`a,"b"c`)
	padded := regexp.MustCompile(`[ \t]"|"[ \t]`)
	f.Fuzz(func(t *testing.T, row string) {
		d, s := edit.Dialect{Separator: []byte(","), Quote: []byte(`"`), MaxColumns: len(row) + 1}, new(edit.Scratch)
		ok := d.Cut([]byte(row), s)
		if strings.TrimSpace(row) == "" || strings.ContainsAny(row, "\r\n\uFEFF") || padded.MatchString(row) {
			return
		}
		var got []string
		for _, v := range s.Values {
			text, _ := v.Any().(string)
			got = append(got, text)
		}
		if want, err := csv.NewReader(strings.NewReader(row)).Read(); ok != (err == nil) || ok && !slices.Equal(got, want) {
			t.Fatalf("got %q, %v; want %q, %v", got, ok, want, err)
		}
	})
}
