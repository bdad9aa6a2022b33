package grok

import (
	"maps"
	"math/rand/v2"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/internal/lang/regex"
)

// Go's regexp has no lookaround, so that is left out on both sides. The regex package's tests hold
// it to a backtracking matcher.
func TestEveryStockPatternMatchesAsGosRegexpDoes(t *testing.T) {
	looks, names := regexp.MustCompile(`\(\?<?[=!](?:\[[^\]]*\]|\\.)\)`), regexp.MustCompile(`\(\?P?<[^>]*>`)
	random, m := rand.New(rand.NewPCG(1, 1)), new(regex.Matcher)
	for _, name := range slices.Sorted(maps.Keys(nativeStock())) {
		if _, err := NewNativeLibrary().Compile("%{" + name + "}"); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		x := expansion{library: NewNativeLibrary()}
		if err := x.refer(reference{name: name, capture: "all"}); err != nil {
			t.Fatal(err)
		}
		source := names.ReplaceAllString(looks.ReplaceAllString(string(x.text), ""), "(?<g>")
		source = strings.ReplaceAll(source, `\h`, `[0-9A-Fa-f]`)
		re, err := regex.Compile(source)
		tree, fault := syntax.Parse(source, syntax.Perl)
		if err != nil || fault != nil {
			t.Fatal(name, err, fault)
		}
		standard, matches := regexp.MustCompile("(?m)"+source), 0
		for i := 0; i < 8 || matches == 0 && i < 200; i++ {
			text := damage(appendSample(nil, tree, random), i%3, random)
			want := namedGroups(standard, text)
			if got := m.Find(re, text, 0); !slices.Equal(got, want) {
				t.Fatalf("%s in %q: found %v, but regexp finds %v", name, text, got, want)
			}
			matches += min(len(want), 1)
		}
		if matches == 0 {
			t.Errorf("%s matches none of its samples", name)
		}
	}
}

func namedGroups(re *regexp.Regexp, text []byte) (found []int) {
	all := re.FindSubmatchIndex(text)
	for i, name := range re.SubexpNames() {
		if all != nil && (i == 0 || name != "") {
			found = append(found, all[2*i:2*i+2]...)
		}
	}
	return found
}

// appendSample appends random text that an expression matches, if its assertions happen to hold.
func appendSample(dst []byte, re *syntax.Regexp, random *rand.Rand) []byte {
	subs, times := re.Sub, 1
	switch re.Op {
	case syntax.OpLiteral:
		return append(dst, string(re.Rune)...)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return append(dst, []string{"a", "1", " ", `"`, "é"}[random.IntN(5)]...)
	case syntax.OpCharClass:
		bounds := re.Rune[random.IntN(len(re.Rune)/2)*2:]
		return append(dst, string(bounds[0]+random.Int32N(min(bounds[1]-bounds[0]+1, 26)))...)
	case syntax.OpAlternate:
		subs = subs[random.IntN(len(subs)):][:1]
	case syntax.OpQuest:
		times = random.IntN(2)
	case syntax.OpStar, syntax.OpPlus:
		times = 1 + random.IntN(3)
	case syntax.OpRepeat:
		times = re.Min + random.IntN(3)
		if re.Max >= 0 {
			times = min(times, re.Max)
		}
	default:
	}
	for _, sub := range slices.Repeat(subs, times) {
		dst = appendSample(dst, sub, random)
	}
	return dst
}

func damage(text []byte, places int, random *rand.Rand) []byte {
	for range places {
		at := random.IntN(len(text) + 1)
		text = slices.Replace(text, at, min(at+random.IntN(2), len(text)), " 0a.\"\n\xff"[random.IntN(7)])
	}
	return text
}
