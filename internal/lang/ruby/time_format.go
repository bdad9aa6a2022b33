package ruby

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

func monthName(i int) string { return time.Month(i + 1).String() }
func dayName(i int) string   { return time.Weekday(i).String() }

func isoWeekday(t time.Time) int { return (int(t.Weekday())+6)%7 + 1 }

func isoWeek(t time.Time) int {
	_, week := t.ISOWeek()
	return week
}

func isoYear(t time.Time) int {
	year, _ := t.ISOWeek()
	return year
}

// compoundLayout returns what a conversion such as %T is short for, or "".
func compoundLayout(conversion byte) string {
	switch conversion {
	case 'c':
		return "%a %b %e %H:%M:%S %Y"
	case 'D', 'x':
		return "%m/%d/%y"
	case 'F':
		return "%Y-%m-%d"
	case 'T', 'X':
		return "%H:%M:%S"
	case 'R':
		return "%H:%M"
	case 'r':
		return "%I:%M:%S %p"
	case 'v':
		return "%e-%^b-%Y"
	}
	return ""
}

// conversion is one % of a layout for times.
type conversion struct {
	flags         string
	width, colons int
	letter        byte // 0 if the layout ends first
}

// cutConversion reads from behind a %.
func cutConversion(layout string) (c conversion, rest string) {
	rest = strings.TrimLeft(layout, "-0^#_")
	c.flags = layout[:len(layout)-len(rest)]
	for ; rest != "" && isDigit(rest[0]); rest = rest[1:] {
		c.width = min(10*c.width+int(rest[0]-'0'), farthest)
	}
	for ; strings.HasPrefix(rest, ":"); rest = rest[1:] {
		c.colons++
	}
	if rest != "" {
		c.letter, rest = rest[0], rest[1:]
	}
	return c, rest
}

// timeNumber returns a conversion's number with its usual width, which is 0 if it is no such conversion.
func timeNumber(t time.Time, letter byte) (n, width int) {
	switch letter {
	case 'Y':
		return t.Year(), 4
	case 'C':
		return t.Year() / 100, 2
	case 'y':
		return t.Year() % 100, 2
	case 'm':
		return int(t.Month()), 2
	case 'd', 'e':
		return t.Day(), 2
	case 'j':
		return t.YearDay(), 3
	case 'H', 'k':
		return t.Hour(), 2
	case 'I', 'l':
		return (t.Hour()+11)%12 + 1, 2
	case 'M':
		return t.Minute(), 2
	case 'S':
		return t.Second(), 2
	case 's':
		return int(t.Unix()), 1
	case 'u':
		return isoWeekday(t), 1
	case 'w':
		return int(t.Weekday()), 1
	case 'G':
		return isoYear(t), 4
	case 'g':
		return isoYear(t) % 100, 2
	case 'V':
		return isoWeek(t), 2
	case 'U':
		return (t.YearDay() + 6 - int(t.Weekday())) / 7, 2
	case 'W':
		return (t.YearDay() + 7 - isoWeekday(t)) / 7, 2
	}
	return 0, 0
}

// timeText returns a conversion that is not a plain number. ofDate is for a Date, which has %Q.
func (m *machine) timeText(t time.Time, c conversion, ofDate bool) (string, bool) {
	switch c.letter {
	case 'B':
		return t.Month().String(), true
	case 'b', 'h':
		return t.Format("Jan"), true
	case 'A':
		return t.Weekday().String(), true
	case 'a':
		return t.Format("Mon"), true
	case 'p':
		return t.Format("PM"), true
	case 'P':
		return t.Format("pm"), true
	case 'z':
		return t.Format([...]string{"-0700", "-07:00", "-07:00:00"}[min(c.colons, 2)]), true
	case 'Z':
		if ofDate {
			return t.Format("-07:00"), true
		}
		name, _ := t.Zone()
		return name, true
	case 'Q':
		return strconv.FormatInt(t.UnixMilli(), 10), ofDate
	case 'n':
		return "\n", true
	case 't':
		return "\t", true
	case '%':
		return "%", true
	}
	layout := compoundLayout(c.letter)
	return m.strftime(t, layout, ofDate).s, layout != ""
}

func (m *machine) strftime(t time.Time, layout string, ofDate bool) *str {
	b := m.builder()
	for {
		text, written, more := strings.Cut(layout, "%")
		b.add(text)
		if !more {
			return b.str()
		}
		var c conversion
		c, layout = cutConversion(written)
		written = written[:len(written)-len(layout)]
		m.step(2 + len(written)/8)
		if !m.addConversion(b, t, c, ofDate) {
			b.add("%", written)
		}
	}
}

func (m *machine) addConversion(b *builder, t time.Time, c conversion, ofDate bool) (known bool) {
	if c.letter == 'L' || c.letter == 'N' {
		width := cmp.Or(c.width, 9)
		if c.letter == 'L' {
			width = cmp.Or(c.width, 3)
		}
		b.add(fmt.Sprintf("%09d", t.Nanosecond())[:min(width, 9)])
		b.repeat("0", width-9)
		return true
	}
	n, width := timeNumber(t, c.letter)
	text, filler := strconv.Itoa(n), "0"
	if width == 0 {
		text, known = m.timeText(t, c, ofDate)
		if !known {
			return false
		}
	}
	if strings.Contains(c.flags, "_") || !strings.Contains(c.flags, "0") && (width == 0 || strings.IndexByte("ekl", c.letter) >= 0) {
		filler = " "
	}
	if strings.ContainsAny(c.flags, "^#") {
		text = strings.ToUpper(text)
	}
	if !strings.Contains(c.flags, "-") {
		b.repeat(filler, cmp.Or(c.width, width)-len(text))
	}
	b.add(text)
	return true
}
