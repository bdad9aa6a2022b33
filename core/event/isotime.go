package event

import (
	"bytes"
	"math"
	"strconv"
	"time"
)

// ParseTime reads a sender's "@timestamp", and returns it in UTC.
//
// A string may be any ISO 8601 date, by calendar, week or day of the year, with whatever follows of
// a time and an offset. A space may stand for the T, and a time without an offset is in UTC. A number
// counts from the Unix epoch: seconds below 1e11, milliseconds below 1e14, microseconds below 1e17,
// and else nanoseconds. The year must be from 0 to 9999.
func ParseTime(v Value) (time.Time, bool) {
	var t time.Time
	var ok bool
	switch v.kind {
	case String:
		t, ok = parseISO(v.Bytes())
	case Number:
		t, ok = parseEpoch(v.Bytes())
	default:
	}
	const yearZero, yearTenThousand = -62167219200, 253402300800
	if !ok || t.Unix() < yearZero || t.Unix() >= yearTenThousand {
		return time.Time{}, false
	}
	return t.UTC(), true
}

// isRFC3339 reports whether text is a time that every reader of RFC 3339 takes. That leaves out
// lower-case letters, leap seconds and more than nine digits of a fraction.
func isRFC3339(text []byte) bool {
	if len(text) < len("2006-01-02T15:04:05Z") || text[4] != '-' || text[7] != '-' || text[10] != 'T' || text[13] != ':' || text[16] != ':' {
		return false
	}
	century, year := twoDigits(text[0:]), twoDigits(text[2:])
	if century > 99 || year > 99 || !isDate(century*100+year, twoDigits(text[5:]), twoDigits(text[8:])) {
		return false
	}
	if twoDigits(text[11:]) > 23 || twoDigits(text[14:]) > 59 || twoDigits(text[17:]) > 59 {
		return false
	}
	zone := text[19:]
	if zone[0] == '.' {
		digits := countDigits(zone[1:])
		if digits < 1 || digits > 9 {
			return false
		}
		zone = zone[1+digits:]
	}
	if len(zone) == len("+07:00") {
		return (zone[0] == '+' || zone[0] == '-') && twoDigits(zone[1:]) <= 23 && zone[3] == ':' && twoDigits(zone[4:]) <= 59
	}
	return string(zone) == "Z"
}

// twoDigits returns the number that text starts with, or 100 unless those are two digits.
func twoDigits(text []byte) int {
	tens, ones := text[0]-'0', text[1]-'0'
	if tens > 9 || ones > 9 {
		return 100
	}
	return int(tens*10 + ones)
}

func countDigits(text []byte) (n int) {
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return n
}

func isDate(year, month, day int) bool {
	if month < 1 || month > 12 || day < 1 {
		return false
	}
	return day <= 28 || midnight(year, month, day).Day() == day
}

func midnight(year, month, day int) time.Time {
	return time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
}

// timeReader reads from the front of rest. Once it has failed, what it returns means nothing.
type timeReader struct {
	rest   []byte
	failed bool
}

func (r *timeReader) require(ok bool) { r.failed = r.failed || !ok }

func (r *timeReader) skip(token string) bool {
	found := len(r.rest) >= len(token) && string(r.rest[:len(token)]) == token
	if found {
		r.rest = r.rest[len(token):]
	}
	return found
}

// number reads exactly so many digits.
func (r *timeReader) number(digits int) (n int) {
	if countDigits(r.rest[:min(digits, len(r.rest))]) < digits {
		r.failed = true
		return 0
	}
	for _, c := range r.rest[:digits] {
		n = n*10 + int(c-'0')
	}
	r.rest = r.rest[digits:]
	return n
}

// fraction reads a decimal mark and its digits, if they are next, as billionths.
func (r *timeReader) fraction() int {
	if !r.skip(".") && !r.skip(",") {
		return 0
	}
	digits := countDigits(r.rest)
	r.require(digits > 0)
	used := min(digits, 9)
	n := r.number(used)
	r.rest = r.rest[digits-used:]
	for range 9 - used {
		n *= 10
	}
	return n
}

func parseISO(text []byte) (time.Time, bool) {
	r := timeReader{rest: text}
	t, complete := r.date()
	if complete && (r.skip("T") || r.skip("t") || r.skip(" ")) {
		t = t.Add(r.clock())
	}
	if complete && len(r.rest) > 0 {
		r.skip(" ")
		t = t.Add(-r.offset())
		// RFC 9557 adds the zone's name in brackets, as Java's ZonedDateTime does.
		if at(r.rest, 0) == '[' && bytes.HasSuffix(r.rest, []byte("]")) {
			r.rest = nil
		}
	}
	return t, !r.failed && len(r.rest) == 0
}

// date reads a date. It is complete if it names a day, and not only a year, a month or a week.
func (r *timeReader) date() (t time.Time, complete bool) {
	yearDigits := 4
	if r.skip("+") {
		yearDigits = min(max(countDigits(r.rest), 4), 6)
		r.require(at(r.rest, yearDigits) == '-')
	}
	year := r.number(yearDigits)
	if len(r.rest) == 0 {
		return midnight(year, 1, 1), false
	}
	dashed := r.skip("-")
	if r.skip("W") {
		return r.weekDate(year)
	}
	if countDigits(r.rest) == 3 {
		t = midnight(year, 1, r.number(3))
		r.require(t.Year() == year)
		return t, true
	}
	month, day := r.number(2), 1
	complete = !dashed || r.skip("-")
	if complete {
		day = r.number(2)
	}
	r.require(isDate(year, month, day))
	return midnight(year, month, day), complete
}

func (r *timeReader) weekDate(year int) (t time.Time, complete bool) {
	week, day := r.number(2), 1
	complete = r.skip("-") || countDigits(r.rest) > 0
	if complete {
		day = r.number(1)
	}
	// The first week is the one that has 4 January, and weeks start on Monday.
	firstMonday := 4 - (int(midnight(year, 1, 4).Weekday())+6)%7
	t = midnight(year, 1, firstMonday+(week-1)*7+day-1)
	_, actual := t.ISOWeek()
	r.require(actual == week && day >= 1 && day <= 7)
	return t, complete
}

// clock reads a time of day. Its last part may have a fraction, and 24:00 is the end of the day.
func (r *timeReader) clock() time.Duration {
	unit := time.Hour
	sum := time.Duration(r.number(2)) * unit
	for unit > time.Second && (r.skip(":") || countDigits(r.rest) > 0) {
		unit /= 60
		n := r.number(2)
		r.require(n < 60 || n == 60 && unit == time.Second)
		sum += time.Duration(min(n, 59)) * unit // a leap second is read as the one before it
	}
	sum += time.Duration(r.fraction()) * (unit / time.Second)
	r.require(sum <= 24*time.Hour)
	return sum
}

// offset reads how far a zone is ahead of UTC.
func (r *timeReader) offset() time.Duration {
	if r.skip("Z") || r.skip("z") || r.skip("UTC") || r.skip("GMT") {
		return 0
	}
	west := r.skip("-") || r.skip("\u2212") // the minus sign, which the standard prefers
	r.require(west || r.skip("+"))
	hours, minutes := r.number(2), 0
	if r.skip(":") || countDigits(r.rest) > 0 {
		minutes = r.number(2)
	}
	r.require(hours < 24 && minutes < 60)
	offset := time.Duration(hours*60+minutes) * time.Minute
	if west {
		return -offset
	}
	return offset
}

// parseEpoch reads the digits of a JSON number itself, since a float64 would turn .132 into .131999969.
func parseEpoch(number []byte) (time.Time, bool) {
	if bytes.ContainsAny(number, "eE") {
		f, err := strconv.ParseFloat(stringOf(number), 64)
		if err != nil || math.Abs(f) >= math.MaxInt64 {
			return time.Time{}, false
		}
		var plain [32]byte
		number = strconv.AppendFloat(plain[:0], f, 'f', -1, 64)
	}
	r := timeReader{rest: number}
	negative := r.skip("-")
	digits := countDigits(r.rest)
	units := int64(r.number(digits))
	if digits > 19 || units < 0 {
		return time.Time{}, false
	}
	perSecond := int64(1)
	for perSecond < 1e9 && units/perSecond >= 1e11 {
		perSecond *= 1000
	}
	seconds := units / perSecond
	nanoseconds := (units%perSecond*1e9 + int64(r.fraction())) / perSecond
	if negative {
		return time.Unix(-seconds, -nanoseconds), true
	}
	return time.Unix(seconds, nanoseconds), true
}
