package grok

import "strings"

// piece is a part of a pattern: a reference, a group or a class with its repeats, or the text between those.
type piece struct{ source, within string }

// split returns the pieces of each of a pattern's alternatives. A reference to a pattern that only strings
// captures together, as COMBINEDAPACHELOG does, is replaced by the pieces of that.
func (l *Library) split(source, within string) [][]piece {
	var alternatives [][]piece
	var pieces []piece
	for source != "" {
		if source[0] == '|' {
			alternatives = append(alternatives, pieces)
			pieces, source = nil, source[1:]
			continue
		}
		n := l.pieceLength(source)
		pieces = append(pieces, l.open(piece{source[:n], within})...)
		source = source[n:]
	}
	return append(alternatives, pieces)
}

func (l *Library) open(p piece) []piece {
	r, rest, ok := l.cutReference(p.source)
	definition, _ := l.lookup(r.name)
	hasFlags := strings.Contains(definition, "(?i)") || strings.Contains(definition, "(?x)") // they would spread
	if !ok || rest != "" || r.capture != "" || r.definition != "" || hasFlags {
		return []piece{p}
	}
	compiled, err := l.Compile(p.source)
	if err != nil || len(compiled.Captures) == 0 {
		return []piece{p}
	}
	if inner := l.split(definition, r.name); len(inner) == 1 {
		return inner[0]
	}
	return []piece{p}
}

func (l *Library) pieceLength(source string) int {
	isText := func(rest string) bool {
		return rest != "" && !strings.ContainsAny(rest[:1], "([|^$.") && !strings.HasPrefix(rest, "%{")
	}
	n := l.itemLength(source)
	for isText(source) && isText(source[n:]) {
		n += l.itemLength(source[n:])
	}
	return n
}

// itemLength returns the length of the reference, group, class or character that source begins with,
// together with its repeat operators.
func (l *Library) itemLength(source string) int {
	n := 1
	if _, rest, ok := l.cutReference(source); ok {
		n = len(source) - len(rest)
	} else if source[0] == '\\' {
		n = 2
	} else if source[0] == '(' || source[0] == '[' {
		n = bracketedLength(source)
	}
	for n < len(source) {
		counts, opened := strings.CutPrefix(source[n:], "{")
		after, closed := strings.CutPrefix(strings.TrimLeft(counts, "0123456789,"), "}")
		switch {
		case strings.IndexByte("*+?", source[n]) >= 0:
			n++
		case opened && closed:
			n = len(source) - len(after)
		default:
			return n
		}
	}
	return len(source)
}

func bracketedLength(source string) int {
	groups, classes := 0, 0
	for i := 0; i < len(source); i++ {
		switch c := source[i]; {
		case c == '\\':
			i++
		case c == '[':
			classes++
		case c == ']' && classes > 0 && source[i-1] != '[':
			classes--
		case c == '(' && classes == 0:
			groups++
		case c == ')' && classes == 0:
			groups--
		}
		if groups <= 0 && classes == 0 {
			return i + 1
		}
	}
	return len(source)
}
