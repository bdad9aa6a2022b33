package toml

import (
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/internal/settings"
)

// locator finds where the keys of valid TOML stand. The parser does not say, for arrays of tables.
type locator struct {
	text      string
	at        int
	positions map[string]int
	lengths   map[string]int // of the arrays of tables so far
}

// locate returns byte offsets by key, with list indexes: "pipeline.0.input.1.listen".
func locate(text string) map[string]int {
	l := locator{text: text, positions: map[string]int{}, lengths: map[string]int{}}
	table := ""
	for l.skipSpace(); l.at < len(text); l.skipSpace() {
		switch start := l.at; {
		case l.eat("[["):
			table = l.key("")
			l.lengths[table]++
			table = l.latest(table)
			l.positions[table] = start
			l.eat("]]")
		case l.eat("["):
			table = l.key("")
			l.eat("]")
		default:
			l.pair(table)
		}
	}
	return l.positions
}

func (l *locator) eat(prefix string) bool {
	found := strings.HasPrefix(l.text[l.at:], prefix)
	if found {
		l.at += len(prefix)
	}
	return found
}

// skipTo moves on at least one byte, to the next of the given ones or the end.
func (l *locator) skipTo(stops string) {
	for l.at = min(l.at+1, len(l.text)); l.at < len(l.text) && strings.IndexByte(stops, l.text[l.at]) < 0; {
		l.at++
	}
}

func (l *locator) skipSpace() {
	for l.at < len(l.text) {
		switch l.text[l.at] {
		case ' ', '\t', '\r', '\n':
			l.at++
		case '#':
			l.skipTo("\n")
		default:
			return
		}
	}
}

// latest returns the key of an array's latest table, or the key itself if it names no such array.
func (l *locator) latest(key string) string {
	if n := l.lengths[key]; n > 0 {
		return settings.Join(key, strconv.Itoa(n-1))
	}
	return key
}

func (l *locator) key(parent string) string {
	for key := parent; ; key = l.latest(key) {
		l.skipSpace()
		start := l.at
		var part string
		if l.skipString() {
			part = l.text[start:l.at]
			if unquoted, err := strconv.Unquote(part); err == nil && part[0] == '"' {
				part = unquoted
			} else {
				part = strings.Trim(part, part[:1])
			}
		} else {
			l.skipTo(" \t.=]")
			part = l.text[start:l.at]
		}
		key = settings.Join(key, part)
		if _, seen := l.positions[key]; !seen {
			l.positions[key] = start
		}
		l.skipSpace()
		if !l.eat(".") {
			return key
		}
	}
}

func (l *locator) pair(table string) {
	key := l.key(table)
	l.eat("=")
	l.value(key)
}

func (l *locator) value(key string) {
	l.skipSpace()
	switch {
	case l.skipString():
	case l.eat("["):
		for i := 0; l.more("]"); i++ {
			item := settings.Join(key, strconv.Itoa(i))
			l.positions[item] = l.at
			l.value(item)
		}
	case l.eat("{"):
		for l.more("}") {
			l.pair(key)
		}
	default:
		l.skipTo(",]}#\n")
	}
}

// more moves to the next item of a list or an inline table, and reports whether there is one.
func (l *locator) more(closer string) bool {
	l.skipSpace()
	l.eat(",")
	l.skipSpace()
	return l.at < len(l.text) && !l.eat(closer)
}

func (l *locator) skipString() bool {
	for _, quote := range [...]string{`"""`, `'''`, `"`, `'`} {
		if !l.eat(quote) {
			continue
		}
		for l.at < len(l.text) && !l.eat(quote) {
			if quote[0] == '"' {
				l.eat(`\`)
			}
			l.at = min(l.at+1, len(l.text))
		}
		// A string of several lines may end in quotes of its own.
		for len(quote) == 3 && strings.HasPrefix(l.text[l.at:], quote[:1]) {
			l.at++
		}
		return true
	}
	return false
}
