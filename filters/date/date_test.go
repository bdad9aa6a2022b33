package date

import (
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
