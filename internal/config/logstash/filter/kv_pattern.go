package filter

import (
	"fmt"
	"strings"
	"time"

	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/edit/pairs"
	"github.com/pipeline/pipeline/internal/lang/regex"
)

// kvSeparator is what comes between pairs, or between a key and its value.
type kvSeparator struct {
	characters string // as within the brackets of a regular expression
	pattern    string
	isPattern  bool // the characters do not apply
}

func readKVSeparator(o *plugin.Options, option, fallback string) kvSeparator {
	s := kvSeparator{characters: o.String(option, fallback), isPattern: o.Has(option + "_pattern")}
	pattern := o.String(option+"_pattern", "["+s.characters+"]")
	if s.isPattern {
		option += "_pattern"
	}
	if pattern == "" {
		o.Fail(option, "cannot be empty")
	} else if err := regex.CheckRuby(pattern); err != nil {
		o.Fail(option, "%v", err)
		pattern = " "
	}
	s.pattern = "(?:" + pattern + ")"
	return s
}

// kvPairPattern returns the expression of one pair and the separator after it, or nil after a fault. Its
// first group is the key, and each later one is a way to write the value.
func kvPairPattern(o *plugin.Options) *regex.Regexp {
	between := readKVSeparator(o, "field_split", " ")
	within := readKVSeparator(o, "value_split", "=")
	if o.Enum("whitespace", "lenient", "lenient", "strict") == "lenient" {
		within.pattern = " *" + within.pattern + " *"
	}
	key := runWithout(within.characters + between.characters)
	if between.isPattern || within.isPattern {
		key = runUntil(within.pattern + "|" + between.pattern)
	}
	wrappers := []string{`""`, `''`}
	if o.Bool("include_brackets", true) {
		wrappers = append(wrappers, "()", "[]", "<>")
	}
	var value strings.Builder
	for _, w := range wrappers {
		closing := regex.Quote(w[1:])
		fmt.Fprintf(&value, "%s(?<value>%s)?%s|", regex.Quote(w[:1]), runWithout(closing), closing)
	}
	bare := runWithout(between.characters)
	if between.isPattern {
		bare = runUntil(between.pattern)
	}
	source := fmt.Sprintf("(?<key>%s)%s(?:%s(?<value>%s))?(?:%s|$)", key, within.pattern, &value, bare, between.pattern)
	timeout := o.Duration("timeout_millis", time.Millisecond, 0)
	re, err := regex.CompileRuby(source, regex.Options{Timeout: max(timeout, 0)})
	if err != nil && !o.Failed() {
		o.Fail("", "the separators do not make a regular expression: %v", err)
	}
	return re
}

// runWithout matches text that has none of some characters, unless a backslash comes before them.
func runWithout(characters string) string { return `(?:\\.|[^` + characters + `])+` }

// runUntil matches text up to the next match of a pattern that no backslash comes before.
func runUntil(pattern string) string { return `(?:(?!` + pattern + `)(?:\\.|.))+` }

// kvGroups returns the key and the value in a match of [kvPairPattern].
func kvGroups(text []byte, match []int) (key, value []byte) {
	key = text[match[2]:match[3]]
	for i := 4; i < len(match); i += 2 {
		if match[i] >= 0 {
			return key, text[match[i]:match[i+1]]
		}
	}
	return key, nil
}

// kvCleaner reads the options for a "key" or a "value".
func kvCleaner(o *plugin.Options, part string) pairs.Cleaner {
	return pairs.Cleaner{
		Trim:   kvCharacters(o, "trim_"+part),
		Remove: kvCharacters(o, "remove_char_"+part),
		Case:   edit.Case(o.Enum("transform_"+part, "", "lowercase", "uppercase", "capitalize")),
	}
}

func kvCharacters(o *plugin.Options, option string) *pairs.Characters {
	set := o.String(option, "")
	if set == "" {
		return nil
	}
	re, err := regex.CompileRuby("["+set+"]", regex.Options{})
	if err != nil {
		o.Fail(option, `%q is not a set of characters: put a backslash before [, ], \ and -`, set)
		return nil
	}
	return pairs.NewCharacters(func(character string) bool {
		matched, _ := edit.Matches(re, []byte(character)) // one character takes no time
		return matched
	})
}
