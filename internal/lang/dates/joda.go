package dates

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// pattern is a compiled Joda pattern.
type pattern []token

type token struct {
	letter  byte // 0 for literal text
	count   int  // how often the letter is repeated
	abuts   bool // a number follows at once, so this one cannot take every digit
	literal string
}

const numericLetters = "yYxMwdDeHkhKmsS"

func (k token) numeric() bool {
	return strings.IndexByte(numericLetters, k.letter) >= 0 && (k.letter != 'M' || k.count < 3)
}

var errEmptyFormat = errors.New("a format cannot be empty")

func compile(source string) (pattern, error) {
	if strings.Contains(source, "%") || strings.Contains(source, "2006") {
		return nil, fmt.Errorf("%q is not in Joda's style: write such as yyyy-MM-dd HH:mm:ss", source)
	}
	if source == "" {
		return nil, errEmptyFormat
	}
	p, rest := tokenize(source, numericLetters+"EaZz ")
	switch {
	case rest == "":
	case rest[0] == '\'':
		return nil, fmt.Errorf("%q has a quote that is not closed", source)
	case rest[0] == 'X':
		return nil, fmt.Errorf("%q: write Z for an offset, where Java's own formats have X", source)
	default:
		return nil, unknownLetter(source, rest[0])
	}
	if slip := p.slip(); slip != "" {
		return nil, fmt.Errorf("%q %s", source, slip)
	}
	return p, nil
}

// tokenize reads a format in which the given letters have a meaning. It stops at any other letter, or at a
// quote that is not closed, and returns the rest from there.
func tokenize(source, letters string) (p pattern, rest string) {
	rest = source
	for rest != "" {
		var k token
		var length int
		switch c := rest[0]; {
		case c == '\'':
			k, length = quoted(rest)
			if length == 0 {
				return p, rest
			}
		case strings.IndexByte(letters, c) >= 0:
			length = len(rest) - len(strings.TrimLeft(rest, rest[:1]))
			k = token{letter: c, count: length}
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z':
			return p, rest
		default:
			length = 1
			k = token{literal: rest[:1]}
		}
		if len(p) > 0 {
			p[len(p)-1].abuts = k.numeric()
		}
		p = append(p, k)
		rest = rest[length:]
	}
	return p, ""
}

func unknownLetter(source string, letter byte) error {
	return fmt.Errorf("%q: %c is no letter of a date format: put literal text in single quotes, "+
		"or use ISO8601, UNIX, UNIX_MS or TAI64N", source, letter)
}

// slip describes a letter in the wrong case, with which Joda reads another time and says nothing.
func (p pattern) slip() string {
	count := func(letters string) (n int) {
		for _, k := range p {
			if strings.IndexByte(letters, k.letter) >= 0 {
				n++
			}
		}
		return n
	}
	const months = ": MM is the month, and mm the minute"
	switch {
	case count("D") > 0 && count("M") > 0:
		return "has a month and D, the day of the year: write dd for the day of the month"
	case count("m") > 1:
		return "has m twice" + months
	case count("M") > 1 && count("HkhK") > 0 && count("m") == 0:
		return "has M twice" + months
	case count("m") > 0 && count("HkhK") == 0:
		return "has minutes and no hour" + months
	case count("S") > 0 && count("s") == 0:
		return "has S, a fraction, and no seconds: write ss for them"
	case count("hK") > 0 && count("a") == 0:
		return "has the hour of a 12-hour clock and no a for AM or PM: write HH for 0 to 23"
	}
	return ""
}

// quoted reads 'text', in which, as outside it, two quotes stand for one. The length is 0 if the
// text is not closed.
func quoted(source string) (k token, length int) {
	if strings.HasPrefix(source, "''") {
		return token{literal: "'"}, 2
	}
	for i := 1; i < len(source); i++ {
		if strings.HasPrefix(source[i:], "''") {
			i++
		} else if source[i] == '\'' {
			return token{literal: strings.ReplaceAll(source[1:i], "''", "'")}, i + 1
		}
	}
	return token{}, 0
}

func (p pattern) parse(text []byte, d Defaults) (time.Time, bool) {
	r := newReading(text, d)
	p.read(&r, d.Now)
	return r.time(d.Now)
}

func (p pattern) read(r *reading, now time.Time) {
	for i := 0; i < len(p) && !r.failed; i++ {
		if k := &p[i]; k.letter == 0 {
			r.require(r.skipFolded(k.literal))
		} else {
			r.read(k, now)
		}
	}
}

func (r *reading) read(k *token, now time.Time) {
	switch k.letter {
	case ' ': // any run of spaces, so that "MMM d" reads syslog's padded days
		r.require(r.skip(' '))
		for r.skip(' ') {
			continue
		}
	case 'y', 'Y', 'x':
		r.readYear(k, now)
	case 'M':
		if k.count < 3 {
			r.month = r.within(2, 1, 12)
		} else {
			r.month = r.name(12, func(n int) string { return time.Month(n).String() })
		}
	case 'w':
		r.week = r.within(2, 1, 53)
	case 'd':
		r.day = r.within(2, 1, 31)
	case 'D':
		r.yearDay = r.within(3, 1, 366)
	case 'e':
		r.weekday = r.within(1, 1, 7)
	case 'E':
		r.weekday = r.name(7, func(n int) string { return time.Weekday(n % 7).String() })
	case 'Z', 'z':
		r.readZone(k)
	default:
		r.readClock(k)
	}
}

func (r *reading) readClock(k *token) {
	switch k.letter {
	case 'a':
		r.afternoon = r.skipFolded("PM")
		r.morning = !r.afternoon && r.skipFolded("AM")
		r.require(r.afternoon || r.morning)
	case 'H':
		r.hour = r.within(2, 0, 23)
	case 'k':
		r.hour = r.within(2, 1, 24) % 24
	case 'h':
		r.hour = r.within(2, 1, 12)
	case 'K':
		r.hour = r.within(2, 0, 11)
	case 'm':
		r.minute = r.number(1, 2)
	case 's':
		r.second = r.number(1, 2)
	case 'S':
		if k.abuts {
			r.nanos = r.fraction(k.count)
		} else {
			r.nanos = r.fraction(len(r.rest))
		}
	}
}

// readYear puts a year of two digits within 80 years before now and 19 after, as Joda does.
func (r *reading) readYear(k *token, now time.Time) {
	r.hasYear = true
	if k.count >= 4 { // Joda would take 24 for the year 24
		r.year = r.number(4, 4)
		return
	}
	if k.count != 2 || !k.abuts && r.digitsAhead() != 2 {
		r.year = r.number(1, 4)
		return
	}
	earliest := now.Year() - 80
	r.year = earliest + (r.number(2, 2)-earliest%100+100)%100
}

// name reads one of some English names, in full or as three letters, and returns its number from 1.
func (r *reading) name(count int, nameOf func(int) string) int {
	for n := 1; n <= count; n++ {
		if name := nameOf(n); r.skipFolded(name[:3]) {
			r.skipFolded(name[3:])
			return n
		}
	}
	r.failed = true
	return 1
}

func (r *reading) readZone(k *token) {
	if k.letter == 'Z' && k.count < 3 {
		r.readOffset()
		return
	}
	n := zoneNameLength(r.rest)
	name := r.rest[:n]
	r.rest = r.rest[n:]
	r.require(n > 0)
	if k.letter == 'Z' {
		if zone := Zone(name); zone != nil {
			r.zone = zone
			return
		}
	}
	r.abbreviation = name
}
