package dates

import (
	"bytes"
	"math"
	"slices"
	"time"
)

// Exact is a format that takes what Logstash's date filter takes, and reads the same time from it. A
// [Parser] differs: it forgives more in a text, and refuses formats that are likely to be mistakes.
type Exact struct {
	// Text reads a text. Number reads a JSON number, and is nil if the format takes none.
	Text, Number Parser
	// Slip, unless it is empty, describes a letter that is probably in the wrong case.
	Slip string
	// HasNames says that the format depends on the locale.
	HasNames bool

	source  string
	pattern exactPattern // without tokens for a named format
}

// Format returns the format that reads texts, for [Explain].
func (e Exact) Format() Format {
	read := func(tokens pattern, r *reading, now time.Time) { exactPattern{tokens, e.pattern.locale}.read(r, now) }
	return Format{Parse: e.Text, source: e.source, tokens: e.pattern.tokens, read: read}
}

// CompileExact compiles ISO8601, UNIX, UNIX_MS, TAI64N or a Joda pattern.
func CompileExact(format string, locale *Locale) (Exact, error) {
	switch format {
	case "ISO8601":
		return Exact{Text: parseExactISO, source: format}, nil
	case "UNIX":
		return Exact{Text: refusing("eE", parseExactUnix), Number: parseExactUnix, source: format}, nil
	case "UNIX_MS":
		millis := func(text []byte, _ Defaults) (time.Time, bool) { return parseUnix(text, 1000) }
		return Exact{Text: refusing(".eE", millis), Number: millis, source: format}, nil
	case "TAI64N":
		return Exact{Text: parseTAI, source: format}, nil
	}
	tokens, err := tokenizeExact(format)
	p := exactPattern{tokens, locale}
	hasNames := slices.ContainsFunc(tokens, func(k token) bool { return k.letter == 'E' || k.letter == 'M' && k.count > 2 })
	return Exact{Text: p.parse, Slip: tokens.slip(), HasNames: hasNames, source: format, pattern: p}, err
}

func refusing(characters string, parse Parser) Parser {
	return func(text []byte, d Defaults) (time.Time, bool) {
		if bytes.ContainsAny(text, characters) {
			return time.Time{}, false
		}
		return parse(text, d)
	}
}

// parseExactUnix stops where Logstash does, in 2038. That is what lets UNIX_MS follow UNIX in a list.
func parseExactUnix(text []byte, _ Defaults) (time.Time, bool) {
	t, ok := parseUnix(text, 1)
	return t, ok && t.Unix() <= math.MaxInt32
}

func tokenizeExact(source string) (pattern, error) {
	if source == "" {
		return nil, errEmptyFormat
	}
	p, rest := tokenize(source, numericLetters+"EaZzG")
	switch {
	case rest == "":
		return p, nil
	case rest[0] == '\'': // Joda closes the quote at the end
		return append(p, token{literal: rest[1:]}), nil
	}
	return nil, unknownLetter(source, rest[0])
}

type exactPattern struct {
	tokens pattern
	locale *Locale
}

func (p exactPattern) parse(text []byte, d Defaults) (time.Time, bool) {
	r := newReading(text, d)
	p.read(&r, d.Now)
	return r.time(d.Now)
}

func (p exactPattern) read(r *reading, now time.Time) {
	half, halfDayHour, dayHour := 0, -1, -1
	for i := 0; i < len(p.tokens) && !r.failed; i++ {
		switch k := &p.tokens[i]; k.letter {
		case 0:
			r.require(r.skipFolded(k.literal))
		case 'a':
			half = r.longestName(p.locale.halves) - 1
		case 'H':
			dayHour = r.field(k, 0, 23)
		case 'k':
			dayHour = r.field(k, 1, 24) % 24
		case 'h':
			halfDayHour = r.field(k, 1, 12) % 12
		case 'K':
			halfDayHour = r.field(k, 0, 11)
		case 'm':
			r.minute = r.field(k, 0, 59)
		case 's':
			r.second = r.field(k, 0, 59)
		case 'S':
			r.nanos = r.fraction(k.count)
		case 'Z', 'z':
			r.readExactZone(k)
		default:
			r.readExactDate(k, p.locale, now)
		}
	}
	r.hour = dayHour
	if dayHour < 0 {
		r.hour = 12*half + max(halfDayHour, 0)
	}
	r.weekdayWins = true
}

// field reads a number from low to high, of two digits at most unless its letter is repeated more often.
func (r *reading) field(k *token, low, high int) int { return r.within(max(k.count, 2), low, high) }

func (r *reading) readExactDate(k *token, locale *Locale, now time.Time) {
	switch k.letter {
	case 'G':
		r.require(r.skipFolded("AD"))
	case 'y', 'Y', 'x':
		r.readExactYear(k, now)
	case 'M':
		if k.count < 3 {
			r.month = r.field(k, 1, 12)
		} else {
			r.month = r.longestName(locale.months)
		}
	case 'w':
		r.week = r.field(k, 1, 53)
	case 'd':
		r.day = r.field(k, 1, 31)
	case 'D':
		r.yearDay = r.within(max(k.count, 3), 1, 366)
	case 'e':
		r.weekday = r.within(k.count, 1, 7)
	case 'E':
		r.weekday = r.longestName(locale.weekdays)
	}
}

func (r *reading) readExactYear(k *token, now time.Time) {
	const mostDigits = 9
	r.hasYear = true
	switch {
	case k.count == 2 && (k.abuts || r.digitsAhead() == 2):
		r.readYear(k, now)
	case k.abuts:
		r.year = r.number(1, k.count)
	default:
		r.year = r.number(1, mostDigits)
	}
}

func (r *reading) readExactZone(k *token) {
	if k.letter == 'Z' && k.count < 3 {
		r.readOffset()
		return
	}
	n := zoneNameLength(r.rest)
	if k.letter == 'z' {
		n = min(n, len("UTC"))
	}
	id := r.rest[:n]
	r.rest = r.rest[n:]
	if k.letter == 'z' {
		id = []byte(abbreviatedZone(string(id)))
	}
	r.zone = Zone(id)
	r.require(r.zone != nil)
}

// abbreviatedZone returns the zone that Joda takes an abbreviation for, whatever the season.
func abbreviatedZone(abbreviation string) string {
	switch abbreviation {
	case "UT", "UTC", "GMT":
		return "UTC"
	case "EST", "EDT":
		return "America/New_York"
	case "CST", "CDT":
		return "America/Chicago"
	case "MST", "MDT":
		return "America/Denver"
	case "PST", "PDT":
		return "America/Los_Angeles"
	}
	return ""
}
