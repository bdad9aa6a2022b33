package event

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// timeFormat prints a UTC time by a Joda pattern, or as Unix seconds for "%s".
type timeFormat []timeToken

type timeToken struct {
	letter  byte // 0 for literal text
	width   int
	literal string
}

func parseTimeFormat(pattern string) (timeFormat, error) {
	switch pattern {
	case "":
		return nil, errors.New("%{+} needs a time format, such as yyyy.MM.dd")
	case "%s":
		return timeFormat{{letter: '%'}}, nil
	}
	var format timeFormat
	for pattern != "" {
		c, n := pattern[0], 1
		switch {
		case c == '\'':
			quoted, _, closed := strings.Cut(pattern[1:], "'")
			if !closed {
				return nil, errors.New("the time format has an unclosed quote")
			}
			n = len(quoted) + 2
			if quoted == "" {
				quoted = "'"
			}
			format = append(format, timeToken{literal: quoted})
		case strings.IndexByte("yYxMwdDeEaHhmsSZz", c) >= 0:
			n = len(pattern) - len(strings.TrimLeft(pattern, pattern[:1]))
			format = append(format, timeToken{letter: c, width: n})
		case c|0x20-'a' < 26:
			return nil, fmt.Errorf("%q is no letter of a time format: put literal text in single quotes", c)
		default:
			format = append(format, timeToken{literal: pattern[:1]})
		}
		pattern = pattern[n:]
	}
	return format, nil
}

func (f timeFormat) append(dst []byte, t time.Time) []byte {
	for _, token := range f {
		dst = token.append(dst, t)
	}
	return dst
}

func (k timeToken) append(dst []byte, t time.Time) []byte {
	var n int
	switch k.letter {
	case 0:
		return append(dst, k.literal...)
	case '%':
		return strconv.AppendInt(dst, t.Unix(), 10)
	case 'E':
		return k.appendName(dst, t.Weekday().String())
	case 'a':
		return t.AppendFormat(dst, "PM")
	case 'z':
		return append(dst, "UTC"...)
	case 'Z':
		return append(dst, [...]string{"+0000", "+00:00", "UTC"}[min(k.width, 3)-1]...)
	case 'S':
		var digits [9]byte
		return append(dst, appendPadded(digits[:0], t.Nanosecond(), 9)[:min(k.width, 9)]...)
	case 'y', 'Y', 'x':
		n = t.Year()
		if k.letter == 'x' {
			n, _ = t.ISOWeek()
		}
		if k.width == 2 {
			n %= 100
		}
	case 'M':
		if k.width >= 3 {
			return k.appendName(dst, t.Month().String())
		}
		n = int(t.Month())
	case 'w':
		_, n = t.ISOWeek()
	case 'd':
		n = t.Day()
	case 'D':
		n = t.YearDay()
	case 'e':
		n = (int(t.Weekday())+6)%7 + 1
	case 'H':
		n = t.Hour()
	case 'h':
		n = (t.Hour()+11)%12 + 1
	case 'm':
		n = t.Minute()
	case 's':
		n = t.Second()
	}
	return appendPadded(dst, n, k.width)
}

func (k timeToken) appendName(dst []byte, name string) []byte {
	if k.width < 4 {
		name = name[:3]
	}
	return append(dst, name...)
}

func appendPadded(dst []byte, n, width int) []byte {
	for rest := n / 10; rest > 0; rest /= 10 {
		width--
	}
	for ; width > 1; width-- {
		dst = append(dst, '0')
	}
	return strconv.AppendInt(dst, int64(n), 10)
}
