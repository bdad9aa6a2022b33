package csv

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/filters/internal/filtertest"
)

const export = `
remove = 'message'
columns = ['id', 'item.name', 'count', 'note']
required_columns = ['id', 'item.name']
allow_extra_columns = false
convert = { count = 'integer' }
skip_header = true
trim = true
`

func TestRowsThatKeepTheRulesAreParsed(t *testing.T) {
	const pen = `{"id":"7","item":{"name":"Pen"},"count":2,"note":"red"}`
	filtertest.CheckRows(t, Spec(), []filtertest.Row{
		{"a full row", export, `7,Pen,2,red`, pen},
		{"spaces after separators", export, `7, Pen, 2, red`, pen},
		{"blank extra columns are left out", export, `7,Pen,2,red,, ,""`, pen},
		{"other columns may be empty or missing", export, `7,Pen,`, `{"id":"7","item":{"name":"Pen"},"count":null}`},
		{"the header is still dropped", export, `id,item.name,count,note,`, ``},
		{"and so is a row without data", export, `,,,`, ``},
		{"an event without the field is left alone", export, `{"a":1}`, `{"a":1}`},
		{"extra columns are allowed by default", "remove = 'message'\ncolumns = 'a'\nrequired_columns = 'a'", `1,2,`, `{"a":"1","column2":"2","column3":null}`},
	})
}

func TestRowsThatBreakARuleStayWholeAndSayWhy(t *testing.T) {
	const blankName = "the required column 2, item.name, is blank"
	const missingName = "the required column 2, item.name, is missing"
	const extra = `, but columns names only 4 and allow_extra_columns is false`
	rows := []filtertest.Row{
		{"a padded title", export, `Report,,,`, blankName},
		{"totals", export, `Total,,9,`, blankName},
		{"quoted spaces", export, `7," ",2,`, blankName},
		{"an empty first column", export, `,Pen,2,`, "the required column 1, id, is blank"},
		{"a title of one word", export, `Report`, missingName},
		{"another separator", export, `7;Pen;2;red`, missingName + "; the row has too few columns, and seems to have another separator"},
		{"an extra column", export, `7,Pen,2,red,new`, `column 5 is "new"` + extra},
		{"one after a blank one", export, `7,Pen,2,red,,new`, `column 6 is "new"` + extra},
		{"one that would not be kept", export + "autogenerate_column_names = false", `7,Pen,2,red,new`, `column 5 is "new"` + extra},
		{"a file whose lines end in CR", export, "id,item.name,count,note,\r7,Pen,2,red,\r", `column 5 is "7"` + extra},
		{"an empty field", "columns = 'a'\nrequired_columns = 'a'", ``, "the required column 1, a, is missing"},
	}
	filtertest.CheckReasons(t, Spec(), rows)
	for i, row := range rows {
		rows[i][3] = `{"message":` + strconv.Quote(row[2]) + `,"tags":["_csvparsefailure"]}`
	}
	filtertest.CheckRows(t, Spec(), rows)
}

func TestColumnsThatOthersOverwriteAreWarnedOf(t *testing.T) {
	for names, want := range map[string]string{
		"a b A a2 c.d c.e": "",
		"column2 column1":  "",
		"a b a":            `columns: column 1, "a", is overwritten by column 3, "a"`,
		"a.b [a][b]":       `column 1, "a.b", is overwritten by column 2`,
		"a.b a":            `column 1, "a.b", is overwritten by column 2, "a"`,
		"column3 a":        `column 1, "column3", is overwritten in a row that has 3 columns`,
	} {
		c := config{AllowExtraColumns: true, AutogenerateColumnNames: true}
		for name := range strings.FieldsSeq(names) {
			path, err := event.ParsePath(name)
			if err != nil {
				t.Fatal(err)
			}
			c.Columns = append(c.Columns, path)
		}
		if got := c.Warnings(); len(got) != min(len(want), 1) || !strings.Contains(fmt.Sprint(got), want) {
			t.Errorf("%s: got %v, want %s", names, got, want)
		}
	}
}
