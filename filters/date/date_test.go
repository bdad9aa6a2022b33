package date

import (
	"strconv"
	"testing"

	"github.com/pipeline/pipeline/filters/internal/filtertest"
)

func TestTimes(t *testing.T) {
	const iso = "field = 't'\nformats = 'ISO8601'\n"
	filtertest.Check(t, Spec(), []filtertest.Case{
		{
			Name:     "the first format that fits sets @timestamp",
			Settings: "field = 't'\nformats = ['ISO8601', 'UNIX', 'UNIX_MS']\nremove = 't'",
			In:       `{"t":1366125117000}`,
			Want:     `{"@timestamp":"2013-04-16T15:11:57.000Z"}`,
		},
		{
			Name:     "a date without a year takes that of receipt",
			Settings: "field = 't'\nformats = 'MMM d HH:mm'\ntimezone = '+02:00'\ntarget = 't'",
			In:       `{"t":["x","Mar 9 10:00"]}`,
			Want:     `{"t":"2024-03-09T08:00:00.000Z"}`,
		},
		{
			Name:     "the zone can come from the event",
			Settings: iso + "timezone = '%{z}'\nremove = ['t', 'z']",
			In:       `{"t":"2020-01-01 09:00","z":"Asia/Tokyo"}`,
			Want:     `{"@timestamp":"2020-01-01T00:00:00.000Z"}`,
		},
		{
			Name:     "but must be one",
			Settings: iso + "timezone = '%{z}'",
			In:       `{"t":"2020-01-01 09:00","z":"Asia/"}`,
			Want:     `{"t":"2020-01-01 09:00","z":"Asia/","tags":["_dateparsefailure"]}`,
		},
		{Name: "a failure is tagged", Settings: iso + "remove = 't'", In: `{"t":"soon"}`, Want: `{"t":"soon","tags":["_dateparsefailure"]}`},
		{Name: "a missing field is none", Settings: iso + "add_tags = 'x'", In: `{}`, Want: `{}`},
	})
}

func TestAFailureNamesThePartThatDoesNotFit(t *testing.T) {
	const apache = "['UNIX', 'dd/MMM/yyyy:HH:mm']"
	var rows []filtertest.Row
	for _, c := range []struct{ formats, text, want string }{
		{apache, "10/Okt/2000:13:55", `"dd/MMM/yyyy:HH:mm" expects the month (MMM) at "Okt/2000:13:55"`},
		{apache, "10/Oct/2000 13:55", `"dd/MMM/yyyy:HH:mm" expects ":" at " 13:55"`},
		{apache, "10/Oct/2000:13:61", `"dd/MMM/yyyy:HH:mm" expects the minute (mm) at "61"`},
		{apache, "10/Oct/2000:", `"dd/MMM/yyyy:HH:mm" expects the hour from 0 to 23 (HH) at the end of the text`},
		{apache, "10/Oct/2000:13:55:36", `"dd/MMM/yyyy:HH:mm" ends before ":36"`},
		{apache, "30/Feb/2000:13:55", `"dd/MMM/yyyy:HH:mm" reads a day that does not exist in 2000`},
		{apache, "29/Mar/2026:02:30", `"dd/MMM/yyyy:HH:mm" reads a time that does not exist in its zone`},
		{apache, "1769846400s", `"UNIX" reads "1769846400" but not "s"`},
		{"'HH:mm z'", "10:00 QQT", `"HH:mm z" does not know the zone "QQT"`},
		{"'ISO8601'", "2026-01-31T25:00", `"ISO8601" reads "2026-01-31" but not "T25:00"`},
		{"'ISO8601'", "soon", `"ISO8601" expects a valid date, as in 2026-01-31T08:00:00Z`},
	} {
		want := "message is " + strconv.Quote(c.text) + ", which fits none of the formats: " + c.want
		rows = append(rows, filtertest.Row{c.text, "field = 'message'\ntimezone = 'Europe/Paris'\nformats = " + c.formats, c.text, want})
	}
	filtertest.CheckReasons(t, Spec(), rows)
}

func TestMistakesNameTheirSetting(t *testing.T) {
	filtertest.CheckRefusals(t, Spec(), map[string]string{
		"field = 't'\nformats = ['UNIX', 'yyyy-MM-ddTHH']":  "formats.1: \"yyyy-MM-ddTHH\": T is no letter",
		"field = 't'\nformats = '%Y-%m-%d'":                 "not in Joda's style",
		"field = 't'\nformats = \"HH'h\"":                   "not closed",
		"field = 't'\nformats = 'UNIX'\ntimezone = 'Paris'": `timezone: "Paris" is not a zone`,
	})
}

func TestReadingATimeAllocatesNothing(t *testing.T) {
	filtertest.CheckNoAllocations(t, Spec(), "field = 't'\nformats = ['ISO8601', 'UNIX', 'd/MMM/yyyy HH:mm']\ntimezone = '%{z}'",
		`{"t":"10/Oct/2000 13:55","z":"Europe/Paris"}`)
}
