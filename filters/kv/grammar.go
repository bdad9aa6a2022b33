package kv

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"unicode/utf8"

	"github.com/pipeline/pipeline/internal/lang/regex"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// characters is a set, written as within the brackets of a regular expression.
type characters struct {
	class *regexp.Regexp // nil if none was given
	ascii [utf8.RuneSelf]bool
}

// UnmarshalText lets a set be a setting.
func (c *characters) UnmarshalText(text []byte) (err error) {
	source := "[" + string(text) + "]"
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil || tree.Op != syntax.OpCharClass && len(tree.Rune) != 1 {
		return fmt.Errorf(`%q is not a set of characters: put a backslash before [, ], \ and -`, text)
	}
	if c.class, err = regexp.Compile(source); err != nil {
		return err
	}
	for r := range c.ascii {
		c.ascii[r] = c.class.MatchString(string(rune(r)))
	}
	return nil
}

func (c *characters) has(r rune) bool {
	if r < utf8.RuneSelf {
		return c.ascii[r]
	}
	return c.class.MatchString(string(r))
}

// grammar matches, wherever it is applied, a stray separator, a pair, or a word without a value.
// Group 1 is the key, and each later group is one way to write the value.
type grammar struct{ item *regex.Regexp }

func newGrammar(c *config) (grammar, error) {
	between, err := separator("field_split", c.FieldSplit, c.FieldSplitPattern)
	within, fault := separator("value_split", c.ValueSplit, c.ValueSplitPattern)
	if err = errors.Join(err, fault); err != nil {
		return grammar{}, err
	}
	if c.Whitespace == "lenient" {
		within = " *" + within + " *"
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
	item, err := regex.Compile(between + `|` + within + `|(?<key>` + character + `+?)(?:` + within + `(?:` + value + `)|` + end + `)`)
	return grammar{item}, err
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

// next reads the item at pos, and says where it ends. The value is nil unless it is a pair.
func (g grammar) next(m *regex.Matcher, text []byte, pos int) (key, value []byte, end int) {
	found := m.Find(g.item, text, pos)
	if found == nil {
		return nil, nil, len(text)
	}
	for i := 4; i < len(found); i += 2 {
		if found[i] >= 0 {
			return text[found[2]:found[3]], text[found[i]:found[i+1]], found[1]
		}
	}
	return nil, nil, max(found[1], pos+1)
}
