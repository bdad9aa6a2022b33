package regex

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// charset is a set of characters, as the first and the last of each range. Functions return it in
// order and without overlaps, and never change one that they are given.
type charset []rune

func union(sets ...charset) charset {
	var ranges [][2]rune
	for _, set := range sets {
		for i := 0; i < len(set); i += 2 {
			ranges = append(ranges, [2]rune{set[i], set[i+1]})
		}
	}
	slices.SortFunc(ranges, func(a, b [2]rune) int { return cmp.Compare(a[0], b[0]) })
	merged := make(charset, 0, 2*len(ranges))
	for _, r := range ranges {
		if last := len(merged) - 1; last > 0 && r[0] <= merged[last]+1 {
			merged[last] = max(merged[last], r[1])
		} else {
			merged = append(merged, r[0], r[1])
		}
	}
	return merged
}

func (set charset) negated() charset {
	rest := make(charset, 0, len(set)+2)
	next := rune(0)
	for i := 0; i < len(set); i += 2 {
		if set[i] > next {
			rest = append(rest, next, set[i]-1)
		}
		next = set[i+1] + 1
	}
	if next <= unicode.MaxRune {
		rest = append(rest, next, unicode.MaxRune)
	}
	return rest
}

func (set charset) intersect(other charset) charset {
	return union(set.negated(), other.negated()).negated()
}

// folded adds the other cases of each letter.
func (set charset) folded() charset {
	lastCased := rune(unicode.CaseRanges[len(unicode.CaseRanges)-1].Hi)
	var others charset
	for i := 0; i < len(set); i += 2 {
		for r := set[i]; r <= min(set[i+1], lastCased); r++ {
			for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
				others = append(others, other, other)
			}
		}
	}
	return union(set, others)
}

func charsetOf(tables ...*unicode.RangeTable) charset {
	var set charset
	add := func(first, last, stride rune) {
		if stride == 1 {
			set = append(set, first, last)
			return
		}
		for r := first; r <= last; r += stride {
			set = append(set, r, r)
		}
	}
	for _, table := range tables {
		for _, r := range table.R16 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
		for _, r := range table.R32 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
	}
	return slices.Clone(union(set))
}

// shorthand returns the set of an escape such as \d, or nil. In Ruby these hold only ASCII.
func shorthand(letter byte) charset {
	switch letter {
	case 'd':
		return charset("09")
	case 'h':
		return charset("09AFaf")
	case 's':
		return charset("\t\r  ")
	case 'w':
		return charset("09AZ__az")
	case 'D', 'H', 'S', 'W':
		return shorthand(letter | 0x20).negated()
	}
	return nil
}

// isWord reports whether a character is part of a word to Ruby's \b, which unlike its \w knows Unicode.
func isWord(r rune) bool {
	return unicode.In(r, unicode.L, unicode.M, unicode.Nd, unicode.Nl, unicode.Pc, unicode.Other_Alphabetic)
}

// namedSets keeps the sets that have been asked for, which are large and slow to build.
var namedSets sync.Map

// namedSet returns the set of \p{name} or [[:name:]], or nil.
func namedSet(name string) charset {
	name = looseName(name)
	if set, ok := namedSets.Load(name); ok {
		return set.(charset)
	}
	set := posixSet(name)
	if set == nil {
		set = propertySet(name)
	}
	if set != nil {
		namedSets.Store(name, set)
	}
	return set
}

func looseName(name string) string {
	return strings.Map(func(r rune) rune {
		if r == ' ' || r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

func posixSet(name string) charset {
	switch name {
	case "alpha", "alphabetic":
		return charsetOf(unicode.L, unicode.Nl, unicode.Other_Alphabetic)
	case "alnum":
		return union(namedSet("alpha"), namedSet("digit"))
	case "any":
		return anyRune()
	case "ascii":
		return charset{0, unicode.MaxASCII}
	case "blank":
		return union(charsetOf(unicode.Zs), charset("\t\t"))
	case "cntrl":
		return charsetOf(unicode.Cc)
	case "digit":
		return charsetOf(unicode.Nd)
	case "graph":
		return namedSet("print").intersect(namedSet("space").negated())
	case "lower", "lowercase":
		return charsetOf(unicode.Ll, unicode.Other_Lowercase)
	case "print":
		return charsetOf(unicode.L, unicode.M, unicode.N, unicode.P, unicode.S, unicode.Z, unicode.Cf, unicode.Co)
	case "punct":
		return union(charsetOf(unicode.P), charset("$$++<>^^``||~~"))
	case "space":
		return charsetOf(unicode.White_Space)
	case "upper", "uppercase":
		return charsetOf(unicode.Lu, unicode.Other_Uppercase)
	case "word":
		return union(namedSet("alnum"), charsetOf(unicode.M, unicode.Pc))
	case "xdigit":
		return shorthand('h')
	}
	return nil
}

func propertySet(name string) charset {
	for alias, category := range unicode.CategoryAliases {
		if looseName(alias) == name {
			return charsetOf(unicode.Categories[category])
		}
	}
	for _, tables := range []map[string]*unicode.RangeTable{unicode.Categories, unicode.Scripts, unicode.Properties} {
		for known, table := range tables {
			if looseName(known) == name {
				return charsetOf(table)
			}
		}
	}
	return nil
}
