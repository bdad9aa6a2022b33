// Package dates reads times from text, in the formats of Logstash's date filter.
package dates

import "time"

// Defaults supply what a text leaves out.
type Defaults struct {
	// Zone is that of a time without one. Nil is UTC.
	Zone *time.Location
	// Now decides the year of a date without one, and the century of a year with two digits.
	Now time.Time
}

// reading is a text being read, and what has been found in it. After a failure every method is
// harmless, so that callers check once.
type reading struct {
	rest   []byte
	failed bool

	year, month, day, hour, minute, second, nanos int
	yearDay, week, weekday                        int // 0 unless given
	hasYear, morning, afternoon, hasOffset        bool
	weekdayWins                                   bool // a weekday that contradicts the date moves it within its week
	offset                                        int  // in seconds east of UTC
	zone                                          *time.Location
	abbreviation                                  []byte // of a zone, whose meaning depends on the date
}

func newReading(text []byte, d Defaults) reading {
	return reading{rest: text, month: 1, day: 1, zone: d.Zone}
}

func (r *reading) require(ok bool) { r.failed = r.failed || !ok }

// skip consumes a character if it is next.
func (r *reading) skip(c byte) bool {
	found := len(r.rest) > 0 && r.rest[0] == c
	if found {
		r.rest = r.rest[1:]
	}
	return found
}

// skipFolded consumes text if it is next, with its ASCII letters in any case.
func (r *reading) skipFolded(text string) bool {
	if len(r.rest) < len(text) {
		return false
	}
	for i := range len(text) {
		if c := r.rest[i]; c != text[i] && (c|0x20 != text[i]|0x20 || c|0x20-'a' >= 26) {
			return false
		}
	}
	r.rest = r.rest[len(text):]
	return true
}

// digitsAhead returns how many digits are next.
func (r *reading) digitsAhead() (n int) {
	for n < len(r.rest) && r.rest[n]-'0' <= 9 {
		n++
	}
	return n
}

// number reads between least and most digits.
func (r *reading) number(least, most int) (n int) {
	i := 0
	for ; i < min(most, len(r.rest)) && r.rest[i]-'0' <= 9; i++ {
		n = n*10 + int(r.rest[i]-'0')
	}
	r.require(i >= least)
	r.rest = r.rest[i:]
	return n
}

// within reads a number of at most the given digits, from low to high.
func (r *reading) within(digits, low, high int) int {
	n := r.number(1, digits)
	r.require(low <= n && n <= high)
	return n
}

// fraction reads at most the given digits after a decimal point, and returns them in billionths.
func (r *reading) fraction(most int) int {
	digits := min(r.digitsAhead(), most)
	n := r.number(1, min(digits, 9))
	r.rest = r.rest[max(digits-9, 0):]
	for ; digits < 9; digits++ {
		n *= 10
	}
	return n
}

// readOffset reads Z, +07, +0700 or +07:00.
func (r *reading) readOffset() {
	r.hasOffset = true
	if r.skipFolded("Z") {
		return
	}
	west := r.skip('-')
	r.require(west || r.skip('+'))
	hours, minutes := r.number(2, 2), 0
	if r.skip(':') || r.digitsAhead() > 0 {
		minutes = r.number(2, 2)
	}
	r.require(hours < 24 && minutes < 60)
	r.offset = (hours*60 + minutes) * 60
	if west {
		r.offset = -r.offset
	}
}

// time returns what was read, if that was the whole text and such a time exists.
func (r *reading) time(now time.Time) (time.Time, bool) {
	if r.failed || len(r.rest) > 0 || r.hour > 23 || r.minute > 59 || r.second > 60 {
		return time.Time{}, false
	}
	switch {
	case r.morning && r.hour > 12:
		return time.Time{}, false
	case r.morning && r.hour == 12:
		r.hour = 0
	case r.afternoon && r.hour < 12:
		r.hour += 12
	}
	if !r.hasYear {
		r.guessYear(now)
	}
	date, ok := r.date()
	if r.weekdayWins && r.weekday > 0 {
		date = date.AddDate(0, 0, r.weekday-1-(int(date.Weekday())+6)%7)
	}
	// A leap second is read as the one before it.
	wall := date.Unix() + int64(r.hour*3600+r.minute*60+min(r.second, 59))
	switch {
	case !ok || r.hasOffset:
	case r.abbreviation != nil:
		r.offset, ok = abbreviatedOffset(r.abbreviation, wall, r.zone)
	case r.zone != nil:
		r.offset, ok = offsetAt(wall, r.zone)
	}
	return instant(wall-int64(r.offset), r.nanos, ok)
}

// guessYear takes the present year, but for a line from the other side of New Year.
func (r *reading) guessYear(now time.Time) {
	year, month, _ := now.Date()
	switch {
	case month == time.January && r.month == 12:
		year--
	case month == time.December && r.month == 1 && r.yearDay+r.week == 0:
		year++
	}
	r.year = year
}

func (r *reading) date() (date time.Time, exists bool) {
	switch {
	case r.yearDay > 0:
		date = time.Date(r.year, time.January, r.yearDay, 0, 0, 0, 0, time.UTC)
		return date, date.Year() == r.year
	case r.week > 0:
		date = time.Date(r.year, time.January, 4, 0, 0, 0, 0, time.UTC) // always in week 1
		date = date.AddDate(0, 0, 7*(r.week-1)+max(r.weekday, 1)-1-(int(date.Weekday())+6)%7)
		_, week := date.ISOWeek()
		return date, week == r.week
	}
	date = time.Date(r.year, time.Month(r.month), r.day, 0, 0, 0, 0, time.UTC)
	return date, r.month >= 1 && r.month <= 12 && r.day >= 1 && (r.day <= 28 || date.Day() == r.day)
}

// offsetAt returns a zone's offset when its clocks show wall. As in Joda, a time that they show
// twice is the first of the two, and one that they skip does not exist.
func offsetAt(wall int64, zone *time.Location) (offset int, exists bool) {
	const day = 24 * 60 * 60
	for _, near := range [...]int64{wall - day, wall + day} {
		_, offset = time.Unix(near, 0).In(zone).Zone()
		if _, actual := time.Unix(wall-int64(offset), 0).In(zone).Zone(); actual == offset {
			return offset, true
		}
	}
	return 0, false
}

// instant refuses the years that RFC 3339 cannot spell.
func instant(seconds int64, nanos int, ok bool) (time.Time, bool) {
	const year0, year10000 = -62167219200, 253402300800
	t := time.Unix(seconds, int64(nanos)).UTC()
	return t, ok && t.Unix() >= year0 && t.Unix() < year10000
}
