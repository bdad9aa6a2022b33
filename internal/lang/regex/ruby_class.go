package regex

import "strings"

// knownClass is [rubyParser.class], but works out a plain class only once. Grok patterns repeat a few
// hundreds of times.
func (p *rubyParser) knownClass() charset {
	start := p.rest
	key := classKey{start[:strings.IndexByte(start, ']')+1], p.Options}
	if set, ok := p.classes[key]; ok {
		p.eat(key.source)
		return set
	}
	set := p.class()
	if len(start)-len(p.rest) == len(key.source) {
		p.classes[key] = set
	}
	return set
}

type classKey struct {
	source string
	Options
}

// class reads what follows an opening bracket.
func (p *rubyParser) class() charset {
	p.descend()
	negated := p.eat("^")
	set := p.classItems(true)
	for p.eat("&&") {
		set = set.intersect(p.classItems(false))
	}
	if !p.eat("]") {
		p.fail("missing closing ]")
	}
	p.depth--
	if negated {
		return set.negated()
	}
	return set
}

func (p *rubyParser) classItems(first bool) charset {
	var ranges charset
	var sets []charset
	for ; p.rest != "" && (first || p.rest[0] != ']') && !strings.HasPrefix(p.rest, "&&"); first = false {
		if set := p.classSet(); set != nil {
			sets = append(sets, set)
			if len(sets) > 16 {
				sets = []charset{union(sets...)} // each may be large
			}
			continue
		}
		for _, r := range p.classRunes() {
			ranges = append(ranges, r, r)
		}
		if p.atRange() {
			p.eat("-")
			low, high := ranges[len(ranges)-1], p.classRunes()[0]
			if high < low {
				p.fail("the range %c-%c is empty", low, high)
			}
			ranges[len(ranges)-1] = high
		}
	}
	if p.IgnoreCase {
		ranges = union(ranges).folded()
	}
	return union(append(sets, ranges)...)
}

// atRange reports whether a hyphen follows, and then a single character.
func (p *rubyParser) atRange() bool {
	end, found := strings.CutPrefix(p.rest, "-")
	if !found || end == "" || end[0] == ']' || end[0] == '[' || strings.HasPrefix(end, "&&") {
		return false
	}
	return len(end) < 2 || end[0] != '\\' || shorthand(end[1]) == nil
}

// classSet reads an item of a class that is a set itself, or returns nil.
func (p *rubyParser) classSet() charset {
	start := p.rest
	if p.eat(`\`) {
		set := p.escapedSet()
		if set == nil {
			p.rest = start
		}
		return set
	}
	if !p.eat("[") {
		return nil
	}
	if p.eat(":") {
		negated := p.eat("^")
		name, _, closed := strings.Cut(p.rest[:min(len(p.rest), len("xdigit:]"))], ":]")
		if closed && namedSet(name) != nil {
			p.eat(name + ":]")
			set := p.named(name, false)
			if p.characters == 'a' {
				set = set.intersect(namedSet("ascii"))
			}
			if negated {
				return set.negated()
			}
			return set
		}
		p.rest = start[1:]
	}
	return p.class()
}

func (p *rubyParser) classRunes() []rune {
	switch {
	case p.eat(`\b`):
		return []rune{'\b'}
	case p.eat(`\`):
		return p.escapedRunes()
	}
	return []rune{p.nextRune("missing closing ]")}
}
