package dates

import "time"

// parseExactISO reads ISO 8601 with its separators, cut short anywhere. A space may stand for the T, but
// only in a time that has one to three digits of a fraction.
func parseExactISO(text []byte, d Defaults) (time.Time, bool) {
	r := newReading(text, d)
	r.hasYear = true
	r.year = r.number(1, 9)
	r.readISODay()
	switch {
	case r.skipFolded("T"):
		r.readISOClock()
	case r.skip(' '):
		r.readSpacedClock()
	default:
		return r.time(d.Now)
	}
	if len(r.rest) > 0 {
		r.readOffset()
	}
	r.require(r.second < 60)
	return r.time(d.Now)
}

// readISODay reads what follows a year: -MM, -MM-dd, -DDD, -Www, -Www-e or nothing.
func (r *reading) readISODay() {
	switch {
	case !r.skip('-'):
	case r.skipFolded("W"):
		r.week = r.within(2, 1, 53)
		if r.skip('-') {
			r.weekday = r.within(1, 1, 7)
		}
	case r.digitsAhead() == 3:
		r.yearDay = r.within(3, 1, 366)
	default:
		r.month = r.number(1, 2)
		if r.skip('-') {
			r.day = r.number(1, 2)
		}
	}
}

// readISOClock reads hours, minutes and seconds, as far as they go. The last may have a fraction.
func (r *reading) readISOClock() {
	if r.digitsAhead() == 0 {
		return
	}
	seconds := 3600 // in the last unit
	r.hour = r.number(1, 2)
	if r.skip(':') {
		seconds = 60
		r.minute = r.number(1, 2)
		if r.skip(':') {
			seconds = 1
			r.second = r.number(1, 2)
		}
	}
	if r.skip('.') || r.skip(',') {
		r.nanos = seconds * r.fraction(9)
	}
}

func (r *reading) readSpacedClock() {
	r.hour = r.number(1, 2)
	r.require(r.skip(':'))
	r.minute = r.number(1, 2)
	r.require(r.skip(':'))
	r.second = r.number(1, 2)
	r.require(r.skip('.') || r.skip(','))
	r.nanos = r.fraction(3)
}
