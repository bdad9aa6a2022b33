package dates

import (
	"fmt"
	"strings"
)

// Explain says where the format that reads the most of a text goes wrong. None of the formats may fit the
// text, and there must be at least one. It reads the text many times, so it is not for every event.
func Explain(formats []Format, text []byte, d Defaults) string {
	var closest string
	most := -1
	for _, f := range formats {
		explain := f.explainPattern
		if f.tokens == nil {
			explain = f.explainNamed
		}
		if problem, read := explain(text, d); read > most {
			closest = fmt.Sprintf("%q %s", f.source, problem)
			most = read
		}
	}
	return closest
}

// explainPattern also returns how many bytes fit.
func (f Format) explainPattern(text []byte, d Defaults) (problem string, read int) {
	var r reading
	for i, k := range f.tokens {
		r = newReading(text, d)
		f.read(f.tokens[:i+1], &r, d.Now)
		if r.failed || r.minute > 59 || r.second > 60 {
			return fmt.Sprintf("expects %s at %s", k.describe(), quoteRest(text[read:])), read
		}
		read = len(text) - len(r.rest)
	}
	if read < len(text) {
		return "ends before " + quoteRest(text[read:]), read
	}
	return r.whyNoTime(d), read
}

// whyNoTime describes a text that was read to its end, and names no time.
func (r *reading) whyNoTime(d Defaults) string {
	if !r.hasYear {
		r.guessYear(d.Now)
	}
	_, dayExists := r.date()
	switch {
	case r.year > 9999:
		return "reads a year after 9999"
	case !dayExists:
		return fmt.Sprintf("reads a day that does not exist in %d", r.year)
	case r.morning && r.hour > 12:
		return "reads an hour after 12 with AM"
	case r.abbreviation != nil:
		return "does not know the zone " + quoteRest(r.abbreviation)
	}
	return "reads a time that does not exist in its zone"
}

// explainNamed looks for the longest start of the text that fits, and does not end within a number.
func (f Format) explainNamed(text []byte, d Defaults) (problem string, read int) {
	const longest = 64
	isDigit := func(c byte) bool { return '0' <= c && c <= '9' }
	for read = min(len(text)-1, longest); read > 0; read-- {
		withinNumber := isDigit(text[read-1]) && isDigit(text[read])
		if _, ok := f.Parse(text[:read], d); ok && !withinNumber {
			return fmt.Sprintf("reads %q but not %s", text[:read], quoteRest(text[read:])), read
		}
	}
	return "expects " + namedExamples[strings.ToUpper(f.source)], 0
}

var namedExamples = map[string]string{
	"ISO8601": "a valid date, as in 2026-01-31T08:00:00Z",
	"UNIX":    "seconds since 1970, such as 1769846400",
	"UNIX_MS": "milliseconds since 1970, such as 1769846400000",
	"TAI64N":  "24 hexadecimal digits",
}

var letterMeanings = map[byte]string{
	'G': "the era", 'y': "the year", 'Y': "the year", 'x': "the year", 'M': "the month", 'w': "the week",
	'd': "the day", 'D': "the day of the year", 'e': "the weekday", 'E': "the weekday", 'a': "AM or PM",
	'H': "the hour from 0 to 23", 'k': "the hour from 1 to 24", 'h': "the hour from 1 to 12", 'K': "the hour from 0 to 11",
	'm': "the minute", 's': "the second", 'S': "a fraction of a second", 'Z': "the zone", 'z': "the zone",
}

func (k token) describe() string {
	switch k.letter {
	case 0:
		return fmt.Sprintf("%q", k.literal)
	case ' ':
		return `" "`
	}
	return fmt.Sprintf("%s (%s)", letterMeanings[k.letter], strings.Repeat(string(k.letter), k.count))
}

// quoteRest returns the start of what is left of a text.
func quoteRest(rest []byte) string {
	if len(rest) == 0 {
		return "the end of the text"
	}
	return fmt.Sprintf("%.30q", rest)
}
