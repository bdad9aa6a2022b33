package dates

import (
	"bytes"
	_ "embed" // for the table of locales
	"strings"
)

//go:embed locales.tsv
var localeTable string

// Locale has a language's names for months, weekdays and the halves of the day.
type Locale struct{ months, weekdays, halves []name }

// name is one way to spell a month, a weekday or a half of the day. Numbers start at 1.
type name struct {
	text   []byte
	number int
}

// FindLocale returns the locale of a tag such as "de", "en-GB" or "pt_BR". If it does not know the
// language, it returns English and false.
func FindLocale(tag string) (_ *Locale, known bool) {
	tag = strings.ReplaceAll(strings.ToLower(tag), "_", "-")
	tag, _, _ = strings.Cut(tag, ".") // as in en_US.UTF-8
	language, _, _ := strings.Cut(tag, "-")
	l := new(Locale)
	known = l.add(language)
	if !known {
		l.add("en")
	} else if tag != language {
		l.add(tag)
	}
	return l, known
}

// add adds the names in a row of the table, and reports whether there is one.
func (l *Locale) add(tag string) bool {
	_, row, found := strings.Cut(localeTable, "\n"+tag+"\t")
	if !found {
		return false
	}
	row, _, _ = strings.Cut(row, "\n")
	lists := [...]*[]name{&l.months, &l.months, &l.weekdays, &l.weekdays, &l.halves}
	for column, names := range strings.Split(row, "\t") {
		for i, text := range strings.Split(names, "|") {
			*lists[column] = append(*lists[column], name{[]byte(text), i + 1})
		}
	}
	return true
}

// longestName reads the longest of the names that comes next, in any case, and returns its number.
func (r *reading) longestName(names []name) int {
	var found name
	for _, n := range names {
		length := len(n.text)
		if length <= len(found.text) || length > len(r.rest) {
			continue
		}
		if n.text[0] < 0x80 && n.text[0]|0x20 != r.rest[0]|0x20 {
			continue
		}
		if bytes.EqualFold(r.rest[:length], n.text) {
			found = n
		}
	}
	r.require(found.number > 0)
	r.rest = r.rest[len(found.text):]
	return found.number
}
