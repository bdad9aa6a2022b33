package ruby

import (
	"cmp"
	goregexp "regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// timeParts is what a text says of a time.
type timeParts struct {
	year, month, day, yearDay        int // 0 if not given
	hour, minute, second, nanosecond int
	zone                             *time.Location
	hasTime                          bool
}

// complete takes the larger units that are missing from today, and the smaller ones at their least.
func (p timeParts) complete() timeParts {
	today := time.Now()
	if p.year == 0 && p.month == 0 && p.yearDay == 0 {
		p.month = int(today.Month())
		p.day = cmp.Or(p.day, today.Day())
	}
	p.year = cmp.Or(p.year, today.Year())
	if p.yearDay != 0 {
		t := time.Date(p.year, 1, p.yearDay, 0, 0, 0, 0, time.UTC)
		p.month, p.day = int(t.Month()), t.Day()
	}
	p.month = cmp.Or(p.month, 1)
	p.day = cmp.Or(p.day, 1)
	return p
}

func (p timeParts) inRange() bool {
	return min(p.month, p.day) >= 1 && min(p.hour, p.minute, p.second) >= 0 &&
		p.month <= 12 && p.day <= 31 && p.hour <= 24 && p.minute <= 59 && p.second <= 60
}

func (p timeParts) in(fallback *time.Location) time.Time {
	return time.Date(p.year, time.Month(p.month), p.day, p.hour, p.minute, p.second, p.nanosecond, cmp.Or(p.zone, fallback))
}

func (p *timeParts) setMeridiem(letter byte) {
	p.hour %= 12
	if letter|0x20 == 'p' {
		p.hour += 12
	}
}

func atoi(digits string) int {
	n, _ := strconv.ParseInt(digits, 10, 32)
	return int(n)
}

func nanoseconds(fraction string) int {
	return atoi((fraction[:min(len(fraction), 9)] + "000000000")[:9])
}

func fullYear(digits string) int {
	switch year := atoi(digits); {
	case len(digits) > 2 || digits == "":
		return year
	case year >= 69:
		return 1900 + year
	default:
		return 2000 + year
	}
}

// matchName finds the name that text begins with, whole or in three letters. The index is -1 if there is none.
func matchName(text string, name func(int) string, count int) (index, length int) {
	for i := range count {
		for _, spelling := range []string{name(i), name(i)[:3]} {
			if strings.EqualFold(text[:min(len(spelling), len(text))], spelling) {
				return i, len(spelling)
			}
		}
	}
	return -1, 0
}

// parseZone reads an offset, or one of the names that Ruby knows best. It returns nil for anything else.
func parseZone(text string) *time.Location {
	const named = " EST-0500 EDT-0400 CST-0600 CDT-0500 MST-0700 MDT-0600 PST-0800 PDT-0700 GMT+0000 WET+0000 BST+0100 CET+0100 " +
		"CEST+0200 EET+0200 EEST+0300 MSK+0300 IST+0530 SGT+0800 HKT+0800 JST+0900 KST+0900 AEST+1000 AEDT+1100 NZST+1200 NZDT+1300 "
	if len(text) > len("GMT+00:00:00") {
		return nil
	}
	text = strings.ToUpper(text)
	if text == "Z" || text == "UTC" || text == "UT" || text == "-00:00" {
		return time.UTC
	}
	for entry := range strings.FieldsSeq(named) {
		if name := len(entry) - len("+0000"); entry[:name] == text {
			text = entry[name:]
		}
	}
	text = strings.TrimPrefix(strings.TrimPrefix(text, "GMT"), "UTC")
	digits := strings.ReplaceAll(text[signLength(text):], ":", "")
	if signLength(text) == 0 || digits == "" || strings.Trim(digits, "0123456789") != "" {
		return nil
	}
	digits = strings.Repeat("0", len(digits)%2) + digits + "0000"
	offset := atoi(digits[:2])*3600 + atoi(digits[2:4])*60 + atoi(digits[4:6])
	if text[0] == '-' {
		offset = -offset
	}
	return time.FixedZone("", offset)
}

const zonePattern = `(?:gmt|utc)?[-+]\d+(?::\d+){0,2}|[a-z]+\b`

// timePatterns are the forms that Time.parse looks for anywhere in a text.
type timePatterns struct{ weekday, clock, dayFirst, monthFirst, numeric, compact, zone *goregexp.Regexp }

var timeForms = sync.OnceValue(func() timePatterns {
	const month = `(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?`
	const day = `(\d+)(?:st|nd|rd|th)?`
	compile := func(pattern string) *goregexp.Regexp { return goregexp.MustCompile("(?i)" + pattern) }
	return timePatterns{
		weekday:    compile(`\b(sun|mon|tue|wed|thu|fri|sat)[a-z]*`),
		clock:      compile(`(\d+)(?::(\d+)(?::(\d+)(?:[.,](\d+))?)?\s*(?:([ap])\.?m\b\.?)?|\s*([ap])\.?m\b\.?)\s*(` + zonePattern + `)?`),
		dayFirst:   compile(day + `[\s/-]*` + month + `[\s,/-]*(\d+)?`),
		monthFirst: compile(`\b` + month + `[\s-]*` + day + `[\s,-]*(\d+)?`),
		numeric:    compile(`(\d+)[-/.](\d+)[-/.](\d+)|(\d+)/(\d+)`),
		compact:    compile(`\b(\d{4}|\d\d)(\d\d)(\d\d)(?:[t ]?(\d\d)(\d\d)(\d\d)?(?:[.,](\d+))?)?(?:\s*(` + zonePattern + `)|\b)`),
		zone:       compile(`^(?:` + zonePattern + `)`),
	}
})

// parseTime finds a date and a time in free text, as Time.parse does.
func (m *machine) parseTime(text string) (p timeParts, found bool) {
	const longest, parsingSteps = 128, 200
	if len(text) > longest {
		m.raise("ArgumentError", "string length too long: %d", len(text))
	}
	m.step(parsingSteps)
	forms := timeForms()
	take := func(form *goregexp.Regexp) []string {
		groups := form.FindStringSubmatch(text)
		if groups != nil {
			text = strings.Replace(text, groups[0], " ", 1)
		}
		return groups
	}
	take(forms.weekday)
	if g := take(forms.clock); g != nil {
		p = timeParts{hour: atoi(g[1]), minute: atoi(g[2]), second: atoi(g[3]), nanosecond: nanoseconds(g[4]), zone: parseZone(g[7]), hasTime: true}
		if meridiem := g[5] + g[6]; meridiem != "" {
			p.setMeridiem(meridiem[0])
		}
		if p.zone == nil {
			text += " " + g[7] // it may be a month
		}
	}
	if g := take(forms.dayFirst); g != nil {
		return p.withDate(g[3], g[2], g[1])
	}
	if g := take(forms.monthFirst); g != nil {
		return p.withDate(g[3], g[1], g[2])
	}
	switch g := take(forms.numeric); {
	case g != nil && g[1] != "":
		return p.withDate(g[1], g[2], g[3])
	case g != nil && len(g[4]) > 2:
		return p.withDate(g[4], g[5], "")
	case g != nil:
		return p.withDate("", g[4], g[5])
	}
	g := take(forms.compact)
	if g == nil {
		return p, p.hasTime
	}
	if !p.hasTime {
		p = timeParts{hour: atoi(g[4]), minute: atoi(g[5]), second: atoi(g[6]), nanosecond: nanoseconds(g[7]), zone: parseZone(g[8])}
	}
	return p.withDate(g[1], g[2], g[3])
}

// withDate takes a long number for the year, wherever it stands. It reports false for a month or a day of 0.
func (p timeParts) withDate(year, month, day string) (timeParts, bool) {
	if len(day) > 2 {
		year, day = day, year
	}
	p.year, p.month, p.day = fullYear(year), atoi(month), atoi(day)
	if i, _ := matchName(month, monthName, 12); i >= 0 {
		p.month = i + 1
	}
	return p, p.month > 0 && (p.day > 0 || day == "")
}

// timeReader is strptime at work.
type timeReader struct {
	timeParts
	rest     string
	meridiem byte
	epoch    time.Time
	hasEpoch bool
}

// strptime reads text by a layout. With prefix, more may follow.
func (m *machine) strptime(text, layout string, prefix bool) (timeParts, bool) {
	m.step(20 + len(layout))
	m.scanRunes(len(text))
	r := timeReader{rest: text}
	if !r.read(layout) || r.rest != "" && !prefix {
		return timeParts{}, false
	}
	if r.meridiem != 0 {
		r.setMeridiem(r.meridiem)
	}
	if r.hasEpoch {
		t := r.epoch.Add(time.Duration(r.nanosecond)).In(cmp.Or(r.zone, time.FixedZone("", 0)))
		return timeParts{t.Year(), int(t.Month()), t.Day(), 0, t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), t.Location(), true}, true
	}
	return r.timeParts, true
}

func (r *timeReader) read(layout string) (ok bool) {
	for ok = true; ok && layout != ""; {
		first := layout[:1]
		layout = layout[1:]
		switch {
		case strings.Contains(spaces, first):
			r.rest = strings.TrimLeft(r.rest, spaces)
		case first == "%":
			var c conversion
			c, layout = cutConversion(layout)
			next, _ := cutConversion(strings.TrimPrefix(layout, "%"))
			_, width := timeNumber(time.Time{}, next.letter)
			ok = r.convert(c.letter, strings.HasPrefix(layout, "%") && width > 0)
		default:
			r.rest, ok = strings.CutPrefix(r.rest, first)
		}
	}
	return ok
}

func (r *timeReader) digits(most int) string {
	n := 0
	for n < most && n < len(r.rest) && isDigit(r.rest[n]) {
		n++
	}
	digits := r.rest[:n]
	r.rest = r.rest[n:]
	return digits
}

func (r *timeReader) number(into *int, most, least, greatest int) bool {
	r.rest = strings.TrimPrefix(r.rest, " ")
	digits := r.digits(most)
	*into = atoi(digits)
	return digits != "" && least <= *into && *into <= greatest
}

// convert reads one conversion. tight says that a number follows it directly.
func (r *timeReader) convert(letter byte, tight bool) bool {
	upTo := func(usual, most int) int {
		if tight {
			return usual
		}
		return most
	}
	switch letter {
	case 'Y':
		return r.number(&r.year, upTo(4, 9), 0, farthest)
	case 'y':
		digits := r.digits(2)
		r.year = fullYear(digits)
		return digits != ""
	case 'm':
		return r.number(&r.month, 2, 1, 12)
	case 'd', 'e':
		return r.number(&r.day, 2, 1, 31)
	case 'j':
		return r.number(&r.yearDay, 3, 1, 366)
	case 'H', 'k':
		return r.number(&r.hour, 2, 0, 24)
	case 'I', 'l':
		return r.number(&r.hour, 2, 1, 12)
	case 'M':
		return r.number(&r.minute, 2, 0, 59)
	case 'S':
		return r.number(&r.second, 2, 0, 60)
	case 'L', 'N':
		digits := r.digits(upTo(3, 30))
		r.nanosecond = nanoseconds(digits)
		return digits != ""
	case 's', 'Q':
		sign := r.rest[:signLength(r.rest)]
		r.rest = r.rest[len(sign):]
		n, err := strconv.ParseInt(sign+r.digits(16), 10, 64)
		r.epoch, r.hasEpoch = time.Unix(n, 0), true
		if letter == 'Q' {
			r.epoch = time.UnixMilli(n)
		}
		return err == nil
	}
	return r.convertText(letter)
}

func (r *timeReader) convertText(letter byte) bool {
	length := 0
	switch letter {
	case 'b', 'B', 'h':
		r.month, length = matchName(r.rest, monthName, 12)
		r.month++
	case 'a', 'A':
		_, length = matchName(r.rest, dayName, 7)
	case 'p', 'P':
		if word := strings.ToLower(r.rest[:min(len(r.rest), 2)]); word == "am" || word == "pm" {
			r.meridiem, length = word[0], 2
		}
	case 'z', 'Z':
		name := timeForms().zone.FindString(r.rest)
		r.zone, length = parseZone(name), len(name)
	case 'n', 't':
		return r.read(" ")
	case '%':
		if strings.HasPrefix(r.rest, "%") {
			length = 1
		}
	default:
		return compoundLayout(letter) != "" && r.read(compoundLayout(letter))
	}
	r.rest = r.rest[length:]
	return length > 0
}
