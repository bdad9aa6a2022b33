package dates

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func parserOf(t testing.TB, format string) (p Parser) {
	t.Helper()
	if err := p.UnmarshalText([]byte(format)); err != nil {
		t.Fatal(err)
	}
	return p
}

func TestFormats(t *testing.T) {
	d := Defaults{Zone: Zone([]byte("Europe/Paris")), Now: time.Date(2024, 1, 10, 0, 0, 0, 0, time.UTC)}
	for _, c := range [][3]string{
		{"ISO8601", "2011-04-19T03:44:01.103Z", "2011-04-19T03:44:01.103Z"},
		{"ISO8601", "2011-04-19 03:44:01,1234567891 -0130", "2011-04-19T05:14:01.123456789Z"},
		{"ISO8601", "20110419T0344+02", "2011-04-19T01:44:00Z"},
		{"ISO8601", "2011-04-19", "2011-04-18T22:00:00Z"},
		{"ISO8601", "2016-12-31T23:59:60Z", "2016-12-31T23:59:59Z"},
		{"ISO8601", "2024-10-27T02:30:00", "2024-10-27T00:30:00Z"}, // clocks show it twice
		{"ISO8601", "2024-03-31T02:30:00", ""},                     // and this never
		{"ISO8601", "2024-03-31T03:30:00", "2024-03-31T01:30:00Z"},
		{"ISO8601", "2023-02-29", ""},
		{"ISO8601", "2023-13-01", ""},
		{"ISO8601", "2011-04-19T24:00", ""},
		{"ISO8601", "2011-04-19T03:44Zx", ""},
		{"ISO8601", "1326149001", ""},
		{"UNIX", "1326149001.132", "2012-01-09T22:43:21.132Z"},
		{"UNIX", "1.326149001e9", "2012-01-09T22:43:21Z"},
		{"UNIX", "-1.5", "1969-12-31T23:59:58.5Z"},
		{"UNIX", "1366125117000", ""}, // so that UNIX_MS can follow it
		{"UNIX", "", ""},
		{"UNIX_MS", "1366125117001", "2013-04-16T15:11:57.001Z"},
		{"TAI64N", "@4000000050d506482dbdf024", "2012-12-22T01:00:46.7674225Z"},
		{"dd/MMM/yyyy:HH:mm:ss Z", "10/OCT/2000:13:55:36 -0700", "2000-10-10T20:55:36Z"},
		{"MMM d HH:mm:ss", "Mar  7 04:02:16", "2024-03-07T03:02:16Z"},
		{"MMM dd HH:mm:ss", "Dec 31 23:00:00", "2023-12-31T22:00:00Z"},
		{"MMM dd", "Feb 29", "2024-02-28T23:00:00Z"},
		{"EEEE, MMMM d, yy h:mm a z", "Monday, July 4, 44 12:05 am EST", "1944-07-04T05:05:00Z"},
		{"M/d/yy h 'o''clock' a ZZ", "7/4/43 12 o'clock PM +00:00", "2043-07-04T12:00:00Z"},
		{"yyyyMMddHHmmssSSSZ", "20240102030405678Z", "2024-01-02T03:04:05.678Z"},
		{"yyyy-MM-dd'T'HH:mm:ss.SSS ZZZ", "2024-07-01T00:00:00.123456 America/New_York", "2024-07-01T04:00:00.123456Z"},
		{"yyyy年M月d日 Z", "2024年5月6日 Z", "2024-05-06T00:00:00Z"},
		{"xxxx-'W'ww-e Z", "2020-W53-7 Z", "2021-01-03T00:00:00Z"},
		{"yyyy.D Z", "2024.366 Z", "2024-12-31T00:00:00Z"},
		{"yyyy.D", "2023.366", ""},
		{"dd/MM/yyyy", "01/02/24", ""}, // so that dd/MM/yy can follow it
		{"yyyy-MM-dd", "01-02-24", ""},
		{"iso8601", "2011-04-19T03:44:01Z", "2011-04-19T03:44:01Z"},
		{"Unix_ms", "1366125117001", "2013-04-16T15:11:57.001Z"},
		{"yyyy ZZZ", "2023 Local", ""},
		{"yyyy ZZZ", "2023 Mars/Olympus", ""},
		{"yyyy z", "2023 IST", ""},
		{"yyyy-MM-dd HH:mm a Z", "2024-01-02 03:04 PM Z", "2024-01-02T15:04:00Z"},
		{"yyyy-MM-dd HH:mm a Z", "2024-01-02 15:04 PM Z", "2024-01-02T15:04:00Z"},
		{"yyyy-MM-dd HH:mm a Z", "2024-01-02 12:04 PM Z", "2024-01-02T12:04:00Z"},
		{"yyyy-MM-dd HH:mm a Z", "2024-01-02 12:04 AM Z", "2024-01-02T00:04:00Z"},
		{"yyyy-MM-dd a kk:mm Z", "2024-01-02 pm 03:04 Z", "2024-01-02T15:04:00Z"},
		{"yyyy-MM-dd HH:mm a Z", "2024-01-02 15:04 AM Z", ""},
	} {
		got := ""
		if parsed, ok := parserOf(t, c[0])([]byte(c[1]), d); ok {
			got = parsed.Format(time.RFC3339Nano)
		}
		if got != c[2] {
			t.Errorf("%q as %s is %q, want %q", c[1], c[0], got, c[2])
		}
	}
}

func TestAnAbbreviationOfTheConfiguredZoneMeansThatZone(t *testing.T) {
	for _, c := range [][3]string{
		{"Asia/Shanghai", "2026-07-07 10:00 CST", "2026-07-07T02:00:00Z"},
		{"America/Havana", "2026-07-07 10:00 CDT", "2026-07-07T14:00:00Z"},
		{"America/Chicago", "2026-07-07 10:00 CST", "2026-07-07T16:00:00Z"},
		{"Asia/Shanghai", "2026-07-07 10:00 PDT", "2026-07-07T17:00:00Z"},
		{"Asia/Kolkata", "2026-07-07 10:00 IST", "2026-07-07T04:30:00Z"},
		{"Europe/Berlin", "2026-07-05 10:00 cest", "2026-07-05T08:00:00Z"},
		{"Europe/Berlin", "2026-10-25 02:30 CEST", "2026-10-25T00:30:00Z"}, // clocks show it twice
		{"Europe/Berlin", "2026-10-25 02:30 CET", "2026-10-25T01:30:00Z"},
		{"Europe/Moscow", "2013-01-05 10:00 MSK", "2013-01-05T06:00:00Z"}, // an hour off today's MSK
		{"Europe/Berlin", "2026-07-05 10:00 JST", ""},
	} {
		got := ""
		if parsed, ok := parserOf(t, "yyyy-MM-dd HH:mm z")([]byte(c[1]), Defaults{Zone: Zone([]byte(c[0]))}); ok {
			got = parsed.Format(time.RFC3339)
		}
		if got != c[2] {
			t.Errorf("%s in %s is %q, want %q", c[1], c[0], got, c[2])
		}
	}
}

func TestAFormatThatWouldReadAnotherTimeIsRefused(t *testing.T) {
	for format, want := range map[string]string{
		"YYYY-MM-DD HH:mm:ss":      "write dd",
		"yyyy-mm-dd HH:mm:ss":      "has m twice",
		"yyyy-MM-dd HH:MM:ss":      "has M twice",
		"dd/mm/yyyy":               "has minutes and no hour",
		"yyyy-MM-dd HH:mm:SS":      "write ss",
		"yyyy-MM-dd hh:mm:ss":      "write HH",
		"yyyy-MM-dd'T'HH:mm:ssXXX": "write Z",
	} {
		if err := new(Parser).UnmarshalText([]byte(format)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", format, err, want)
		}
	}
}

func TestJanuaryInDecemberIsNextYear(t *testing.T) {
	got, _ := parserOf(t, "MMM d")([]byte("Jan 1"), Defaults{Now: time.Date(2024, 12, 31, 23, 0, 0, 0, time.UTC)})
	if got.Year() != 2025 {
		t.Error(got)
	}
}

func TestWhatGoPrintsIsReadBack(t *testing.T) {
	layouts := map[string]string{
		"ISO8601":                           time.RFC3339Nano,
		"EEE, d MMMM yyyy hh:mm:ss.SSS a Z": "Mon, _2 January 2006 03:04:05.000000000 PM -0700",
		"yyyyDDDHHmmssSSSSSSSSSZZ":          "2006002150405000000000Z07:00",
	}
	for format, layout := range layouts {
		parse := parserOf(t, format)
		rapid.Check(t, func(t *rapid.T) {
			nanos := rapid.Int64Range(0, 1e9-1).Draw(t, "nanos")
			if format[0] == 'y' {
				nanos = 0 // Go prints no fraction without a point
			}
			zone := time.FixedZone("", 60*rapid.IntRange(-720, 840).Draw(t, "offset"))
			want := time.Unix(rapid.Int64Range(-6e10, 25e10).Draw(t, "seconds"), nanos).In(zone)
			if got, ok := parse([]byte(want.Format(layout)), Defaults{}); !ok || !got.Equal(want) {
				t.Fatalf("%s is %s", want.Format(layout), got)
			}
		})
	}
}

func FuzzParse(f *testing.F) {
	f.Add("ISO8601", "2011-04-19T03:44:01.103+01:00")
	f.Add("UNIX_MS", "-1.3e12")
	f.Add("EEE MMM d h:mm:ss.S a ZZZ ''yy", "Mon Feb  3 1:02:03.4 PM Asia/Tokyo '99")
	f.Fuzz(func(t *testing.T, format, text string) {
		var parse Parser
		if parse.UnmarshalText([]byte(format)) != nil {
			return
		}
		if got, ok := parse([]byte(text), Defaults{Zone: time.Local, Now: time.Unix(17e8, 0)}); ok {
			if again, ok := ParseISO([]byte(got.Format(time.RFC3339Nano)), Defaults{}); !ok || !again.Equal(got) {
				t.Fatalf("%s is read back as %s", got, again)
			}
		}
	})
}

func TestAnExactFormatIsExplainedByItsOwnRules(t *testing.T) {
	german, _ := FindLocale("de")
	exact, err := CompileExact("d MMM yyyy", german)
	if err != nil {
		t.Fatal(err)
	}
	const want = `"d MMM yyyy" expects the year (yyyy) at " 2000"`
	if got := Explain([]Format{exact.Format()}, []byte("9 Oktober  2000"), Defaults{}); got != want {
		t.Errorf("got %s", got)
	}
}
