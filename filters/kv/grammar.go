package kv

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"

	"github.com/pipeline/pipeline/internal/edit/pairs"
	"github.com/pipeline/pipeline/internal/lang/regex"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// characters is a set, written as within the brackets of a regular expression.
type characters struct {
	set *pairs.Characters // nil if none was given
}

// UnmarshalText lets a set be a setting.
func (c *characters) UnmarshalText(text []byte) (err error) {
	source := "[" + string(text) + "]"
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil || tree.Op != syntax.OpCharClass && len(tree.Rune) != 1 {
		return fmt.Errorf(`%q is not a set of characters: put a backslash before [, ], \ and -`, text)
	}
	class, err := regexp.Compile(source)
	if err != nil {
		return err
	}
	c.set = pairs.NewCharacters(class.MatchString)
	return nil
}

// grammar matches, wherever it is applied, a stray separator, a pair, or a word without a value.
// Group 1 is the key, and each later group is one way to write the value.
type grammar struct {
	item      *regex.Regexp
	lookahead *lookahead // if there is one, item reads text that it has marked
	// keepsEmpty says that `a= b=1` is two pairs, although spaces may also come before a value.
	keepsEmpty bool
	// between matches a field_split_pattern at the start of a text. It is nil unless spaces may come before a value.
	between *regex.Regexp
}

func newGrammar(c *config) (grammar, error) {
	g := grammar{lookahead: newLookahead(c.FieldSplitPattern), keepsEmpty: c.AllowEmptyValues && c.Whitespace == "lenient"}
	between, err := separator("field_split", c.FieldSplit, c.FieldSplitPattern)
	if g.lookahead != nil {
		between = markPattern
		err = nil
		if new(regex.Matcher).Find(g.lookahead.separator, nil, 0) != nil {
			err = sdk.Invalid("field_split_pattern", "must match at least one character")
		}
	}
	within, fault := separator("value_split", c.ValueSplit, c.ValueSplitPattern)
	if err := errors.Join(err, fault); err != nil {
		return grammar{}, err
	}
	if c.Whitespace == "lenient" {
		within = " *" + within + " *"
	}
	if c.Whitespace == "lenient" && c.FieldSplitPattern != "" && g.lookahead == nil {
		g.between, err = regex.Compile(`\A` + between)
		if err != nil {
			return grammar{}, err
		}
	}
	wrappers := []string{`""`, `''`}
	if c.IncludeBrackets {
		wrappers = append(wrappers, "()", "[]", "<>")
	}
	const character = `(?m:\\.|.)` // an escaped one separates nothing
	value := ""
	for _, w := range wrappers {
		value += fmt.Sprintf(`\%c(?<value>(?m:\\.|[^\%[2]c])*)\%[2]c(?:%s|$)|`, w[0], w[1], between)
	}
	end := `(?:` + between + `|\z)`
	value += `(?<value>` + character + `*?)` + end
	g.item, err = regex.Compile(between + `|` + within + `|(?<key>` + character + `+?)(?:` + within + `(?:` + value + `)|` + end + `)`)
	return g, err
}

// separator returns the expression of a setting, or of its twin that takes a pattern.
func separator(key, set, pattern string) (string, error) {
	if pattern == "" {
		if err := new(characters).UnmarshalText([]byte(set)); err != nil {
			return "", sdk.Invalid(key, "%w", err)
		}
		pattern = "[" + set + "]"
	} else {
		key += "_pattern"
	}
	re, err := regex.Compile(pattern)
	if err != nil {
		return "", sdk.Invalid(key, "%w", err)
	}
	if names := re.Names(); names[len(names)-1] != "" {
		return "", sdk.Invalid(key, "cannot have a named group")
	}
	if new(regex.Matcher).Find(re, nil, 0) != nil {
		return "", sdk.Invalid(key, "must match at least one character")
	}
	return "(?:" + pattern + ")", nil
}

// extent is the bounds of a part of a text.
type extent struct{ start, end int }

func (e extent) of(text []byte) []byte { return text[e.start:e.end] }

// item is a stray separator, a word without a value, or a pair.
type item struct {
	key, value extent
	isPair     bool
	isWrapped  bool // in quotes or brackets
	end        int
}

// next reads the item at pos.
func (g *grammar) next(it *item, m *regex.Matcher, text []byte, pos int) {
	g.find(it, m, text, pos)
	if end := g.separatorAtValue(it, m, text); end > 0 {
		it.end = end
		it.value.end = it.value.start
		return
	}
	if g.keepsEmpty && g.isNextPair(it, m, text) {
		it.end = it.value.start
		it.value.end = it.value.start
	}
}

// separatorAtValue returns the end of a separator that starts with the space before what was read as a
// value, as " | " does in `a= | b=1`. It returns 0 if there is none.
func (g *grammar) separatorAtValue(it *item, m *regex.Matcher, text []byte) int {
	space := it.value.start - 1
	if g.between == nil || !it.isPair || it.isWrapped || text[space] != ' ' {
		return 0
	}
	found := m.Find(g.between, text[space:], 0)
	if found == nil || found[1] == 1 {
		return 0
	}
	return space + found[1]
}

// isNextPair reports whether what was read as a value is the next pair: it is written as one, and a
// space that separates pairs comes only after the sign.
func (g *grammar) isNextPair(it *item, m *regex.Matcher, text []byte) bool {
	if !it.isPair || it.isWrapped || it.value.start == it.value.end || text[it.value.start-1] != ' ' || text[it.key.end] == ' ' {
		return false
	}
	if isValueWithSign(it.value.of(text), text[it.key.end]) {
		return false
	}
	var space, next item
	g.find(&space, m, text, it.value.start-1)
	if space.isPair || space.end > it.value.start {
		return false
	}
	g.find(&next, m, text, it.value.start)
	return next.isPair && next.key.end < it.value.end
}

// isValueWithSign reports whether a word is a common kind of value that has a pair's sign in it: a URL,
// base64, a time, an address or a Windows path.
func isValueWithSign(word []byte, sign byte) bool {
	before, after, _ := bytes.Cut(word, []byte{sign})
	switch {
	case bytes.Contains(before, []byte("://")), string(after) == "=":
		return true
	case sign == '=':
		return false
	case word[0]-'0' <= 9:
		return true
	case sign != ':' || len(after) == 0:
		return false
	}
	isPath := bytes.HasPrefix(after, []byte("//")) || len(before) == 1 && after[0] == '\\'
	isHexAddress := bytes.Contains(after, []byte(":")) && len(bytes.Trim(word, "0123456789abcdefABCDEF:")) == 0
	isHostAndPort := bytes.Contains(before, []byte(".")) && len(bytes.Trim(after, "0123456789")) == 0
	return isPath || isHexAddress || isHostAndPort
}

// find fills in an empty item.
func (g *grammar) find(it *item, m *regex.Matcher, text []byte, pos int) {
	found := m.Find(g.item, text, pos)
	if found == nil {
		it.end = len(text)
		return
	}
	it.end = max(found[1], pos+1)
	for i := 4; i < len(found); i += 2 {
		if found[i] >= 0 {
			it.key = extent{found[2], found[3]}
			it.value = extent{found[i], found[i+1]}
			it.isPair = true
			it.isWrapped = i+2 < len(found)
			return
		}
	}
}
