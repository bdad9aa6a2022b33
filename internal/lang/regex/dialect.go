package regex

import (
	"errors"
	"fmt"
	"strings"
)

// group is what a pair of parentheses stood for before it was respelled as a plain capture.
type group struct {
	name                  string
	look, behind, negated bool
}

// respell turns Ruby's dialect into Go's, and returns its capturing groups in order.
func respell(source string) (string, []group, error) {
	r := respeller{rest: source}
	r.out.WriteString("(?m)") // Ruby's ^ and $ always work by lines
	for r.rest != "" && r.err == nil {
		switch c := r.rest[0]; {
		case c == '\\':
			r.escape()
		case c == '[' || r.classDepth > 0:
			r.class()
		case c == '(':
			r.open()
		case r.replace("{,", "{0,"):
		default:
			r.copy(1)
		}
	}
	return r.out.String(), r.groups, r.err
}

type respeller struct {
	rest       string
	out        strings.Builder
	groups     []group
	classDepth int
	err        error
}

func (r *respeller) copy(n int) {
	n = min(n, len(r.rest))
	r.out.WriteString(r.rest[:n])
	r.rest = r.rest[n:]
}

func (r *respeller) replace(prefix, with string) (found bool) {
	r.rest, found = strings.CutPrefix(r.rest, prefix)
	if found {
		r.out.WriteString(with)
	}
	return found
}

func (r *respeller) refuse(what string, length int) {
	r.err = fmt.Errorf("%s, as in `%s`, is not supported", what, r.rest[:min(length, len(r.rest))])
}

func (r *respeller) escape() {
	inClass := r.classDepth > 0
	switch {
	case inClass && r.replace(`\h`, "[:xdigit:]"), inClass && r.replace(`\H`, "[:^xdigit:]"):
	case r.replace(`\h`, "[[:xdigit:]]"), r.replace(`\H`, "[[:^xdigit:]]"):
	case r.replace(`\e`, `\x1B`), r.replace(`\u{`, `\x{`):
	case !inClass && r.replace(`\Z`, `(?:\n?\z)`):
	case r.replace(`\u`, `\x{`):
		r.copy(4)
		r.out.WriteByte('}')
	case !inClass && len(r.rest) > 1 && strings.IndexByte("123456789kg", r.rest[1]) >= 0:
		r.refuse("a reference to a group", 2)
	case strings.HasPrefix(r.rest, `\Q`):
		r.refuse("quoting", 2)
	default:
		r.copy(2)
	}
}

// class handles one item within brackets. Ruby nests classes, and they are flattened here.
func (r *respeller) class() {
	switch c := r.rest[0]; {
	case c == '[' && r.classDepth == 0:
		r.classDepth++
		r.copy(1)
		r.replace("^", "^")
		r.replace("]", `\]`)
	case strings.HasPrefix(r.rest, "[:") && strings.Contains(r.rest, ":]"):
		r.copy(strings.Index(r.rest, ":]") + 2)
	case strings.HasPrefix(r.rest, "[^"), strings.HasPrefix(r.rest, "&&"):
		r.refuse("subtracting from a character class", 2)
	case c == '[':
		r.classDepth++
		r.rest = r.rest[1:]
	case c == ']' && r.classDepth > 1:
		r.classDepth--
		r.rest = r.rest[1:]
	case c == ']':
		r.classDepth--
		r.copy(1)
	default:
		r.copy(1)
	}
}

func (r *respeller) open() {
	switch {
	case !strings.HasPrefix(r.rest, "(?"):
		r.copy(1)
		r.groups = append(r.groups, group{})
	case r.replace("(?=", "("):
		r.groups = append(r.groups, group{look: true})
	case r.replace("(?!", "("):
		r.groups = append(r.groups, group{look: true, negated: true})
	case r.replace("(?<=", "("):
		r.groups = append(r.groups, group{look: true, behind: true})
	case r.replace("(?<!", "("):
		r.groups = append(r.groups, group{look: true, behind: true, negated: true})
	case r.replace("(?<", "("), r.replace("(?P<", "("):
		r.named(">")
	case r.replace("(?'", "("):
		r.named("'")
	case r.replace("(?#", ""):
		_, r.rest, _ = strings.Cut(r.rest, ")")
	case strings.HasPrefix(r.rest, "(?>"):
		r.err = errors.New("an atomic group, as in `(?>`, is not supported: `(?:` nearly always does the same")
	default:
		r.copy(2)
		for r.replace("m", "s") || r.replace("i", "i") || r.replace("-", "-") { // Ruby's m is Go's s
		}
	}
}

func (r *respeller) named(closer string) {
	name, rest, closed := strings.Cut(r.rest, closer)
	if !closed || name == "" {
		r.err = errors.New("a group's name is missing or not closed: write (?<name>...)")
	}
	r.rest, r.groups = rest, append(r.groups, group{name: name})
}
