package regex

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func mustCompileRuby(t failer, source string) *Regexp {
	t.Helper()
	re, err := CompileRuby(source, Options{})
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	return re
}

// rubyCases give the groups of the first match joined by |, with ~ for one that took no part.
var rubyCases = []struct {
	source, text, want string
	backtracks         bool
}{
	{`^$`, "a\n", "none", false},
	{`^$`, "", "", false},
	{`\b\w+\b`, "Zoë is", "is", false},
	{`[[:alpha:]]+[[:^alpha:]]`, "1 été!", "été!", false},
	{`(?a)[[:alpha:]]+`, "été", "t", false},
	{`(?a)\b\w\B.\b\pL`, "éZoë", "Zoë", false},
	{`(?u)\w+`, "été", "été", false},
	{`\p{Greek}+\P{L}\p{^alpha}`, "abγδ12", "γδ12", false},
	{`[a-z&&[^aeiou]]+`, "axyze", "xyz", false},
	{`[^[^a]b]+`, "baab", "aa", false},
	{`[]a-]+[\w-.]+`, "x]-a_.-", "]-a_.-", false},
	{`\s\h\e\x41\101\u00e9\u{61 62}\xC3\xA9\cA\y`, "\vf\x1bAAéabé\x01y", "\vf\x1bAAéabé\x01y", false},
	{`a(?i)b|c`, "C aC", "aC", false},
	{`(?i)[^k]é`, "KÉxÉ", "xÉ", false},
	{"(?x) a + # more\n \\  b (?#c\\))", "aa b", "aa b", false},
	{`a{2}?b{,2}c{1,2}+{x}`, "bbccc{x}", "bbccc{x}", false},
	{`a**b{,}`, "aab{,}", "aab{,}", false},
	{`a\R\Rb`, "a\r\nb a\r\n\rb", "a\r\n\rb", false},
	{`\d\Z`, "1 2\n", "2", false},
	{`(.*?)(?= took (\d))`, "job took 5", "job|job|5", false},
	{`(?<=\s|^)a(?=,|$)(?!b|c).`, "ba, a,", "a,", false},
	{`\d++5|(?>\d\d)x`, "125 12x", "12x", false},
	{`(?<p>\((?:[^()]|\g<p>)*\))`, "((a(b)) (", "(a(b))|(a(b))", false},
	{`(?<a>x)(y)(?<a>z)?`, "xy", "xy|x|~", false},
	{`(?>\d+|\d+x)(5|y)`, "125 12xy 12y", "12y|y", true},
	{`(é+) \1`, "é éé éé", "é é|é", true},
	{`(?i)(?<q>a)(?<q>b)\k<q>`, "abA", "abA|a|b", true},
	{`(?<=sid=|é=)(\w+)(x)?`, "id=1 é=2", "2|2|~", true},
	{`^(?=.*u=(\w))(?!.*skip).`, "u=1 skip\né u=2", "é|2", true},
	{`(<)?a(?(1)>|!)`, "<a a!", "a!|~", true},
	{`é\Kb`, "éb", "b", true},
	{`\Ga`, "ba", "none", true},
	{`\X`, "e\u0301x", "e\u0301", true},
	{`(?:x{1000}){100}|(y)`, "y", "y|y", true},
}

func describe(text string, found []int) string {
	if found == nil {
		return "none"
	}
	var groups []string
	for span := range slices.Chunk(found, 2) {
		if span[0] < 0 {
			groups = append(groups, "~")
		} else {
			groups = append(groups, text[span[0]:span[1]])
		}
	}
	return strings.Join(groups, "|")
}

func TestRubysExpressionsMatchAsInRuby(t *testing.T) {
	for _, c := range rubyCases {
		re := mustCompileRuby(t, c.source)
		found, err := new(Matcher).Search(re, []byte(c.text), 0)
		if got := describe(c.text, found); got != c.want || err != nil || re.Backtracks() != c.backtracks {
			t.Errorf("%s in %q: found %q (%v), want %q; backtracks: %v", c.source, c.text, got, err, c.want, re.Backtracks())
		}
	}
}

func TestFaultsInRubysSyntaxAreNamed(t *testing.T) {
	for source, want := range map[string]string{
		`(a`:                         "missing closing )",
		`a)`:                         "unexpected )",
		`[a`:                         "missing closing ]",
		`[b-a]`:                      "is empty",
		`*a`:                         "nothing to repeat",
		`a\`:                         "backslash",
		`\p{Klingon}`:                "Klingon",
		`(a)\2`:                      "group 2",
		`(a)\1(?<n>b)`:               "cannot be mixed",
		`\k<n>`:                      "named n",
		`(?s)a`:                      "not a kind of group",
		`a{100001}`:                  "above",
		`(\g<1>\g<1>\g<1>\g<1>|a)`:   "too large",
		strings.Repeat("(", 100_000): "levels deep",
		strings.Repeat("[", 100_000): "levels deep",
		strings.Repeat("a", 1<<20+1): "longer than",
	} {
		if _, err := CompileRuby(source, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30s: got %v, want %q", source, err, want)
		}
	}
}

func TestBothEnginesFindTheSame(t *testing.T) {
	// Each atom consumes a character or is not repeated: engines differ on repeats of nothing.
	atoms := strings.Fields(`a b é \x20 . \w \S [^a] (?i:É) [[:alpha:]] \R \ba a\b \Bé ^. .$ \d++ (?>ab) .(?=a|$) (?<!a|é). a(?=b1) .\Z`)
	pieces := rapid.SampledFrom([]string{"a", "b", "1", " ", "\n", "\r", "é", "日", "\xff", "ab1"})
	m := new(Matcher)
	rapid.Check(t, func(t *rapid.T) {
		var source string
		for range rapid.IntRange(1, 4).Draw(t, "items") {
			item := rapid.SampledFrom(atoms).Draw(t, "atom")
			other := rapid.SampledFrom(atoms).Draw(t, "other")
			shape := rapid.SampledFrom(strings.Fields(`X (X) (X|Y) (X)* (XY)+? (?:X|(Y)){1,2} (?>X|Y) (?!XY)`)).Draw(t, "shape")
			source += strings.NewReplacer("X", item, "Y", other).Replace(shape)
		}
		re := mustCompileRuby(t, source)
		tree, names, _ := parseRuby(source, Options{}, new(nodeStore))
		b, err := newBacktracker(tree, len(names), time.Minute)
		if err != nil {
			t.Fatalf("%s: %v", source, err)
		}
		for range 8 {
			text := []byte(strings.Join(rapid.SliceOfN(pieces, 0, 8).Draw(t, "text"), ""))
			want, _ := new(Matcher).backtrack(b, text, 0)
			if found := m.Find(re, text, 0); !slices.Equal(found, want) {
				t.Fatalf("%s in %q: found %v, and by backtracking alone %v", source, text, found, want)
			}
		}
	})
}

func TestNextGoesOnInTheSameText(t *testing.T) {
	m, re, text := new(Matcher), mustCompileRuby(t, `(.)\1`), []byte("éé a 日日\xffbb")
	var all []string
	for found, _ := m.Search(re, text, 0); found != nil; found, _ = m.Next(re, text, found[1]) {
		all = append(all, string(text[found[0]:found[1]]))
	}
	if !slices.Equal(all, []string{"éé", "日日", "bb"}) {
		t.Errorf("found %q", all)
	}
}

func TestBacktrackingIsBoundedInTimeAndMemory(t *testing.T) {
	for source, text := range map[string]string{
		`^(a|aa)+\1(?<!aa)b`: strings.Repeat("a", 80) + "b",
		`(?:(a)|b)*\1c`:      strings.Repeat("a", 500_000) + "c",
		`(a)\1`:              strings.Repeat("a", maxBacktrackText+1),
	} {
		re, err := CompileRuby(source, Options{Timeout: time.Millisecond})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := new(Matcher).Search(re, []byte(text), 0); !errors.Is(err, ErrTimeout) {
			t.Errorf("%s: got %v", source, err)
		}
	}
}

func TestATextThatCannotMatchIsNotBacktrackedOver(t *testing.T) {
	found, err := new(Matcher).Search(mustCompileRuby(t, `^(a|aa)+\1\d`), []byte(strings.Repeat("a", 2<<20)), 0)
	if found != nil || err != nil {
		t.Errorf("got %v, %v", found, err)
	}
}

func FuzzCompileRuby(f *testing.F) {
	for _, c := range rubyCases {
		f.Add(c.source, c.text)
	}
	f.Fuzz(func(t *testing.T, source, text string) {
		if quoted, err := CompileRuby(Quote(source), Options{Extended: true}); err != nil || new(Matcher).Find(quoted, []byte(source), 0) == nil {
			t.Fatalf("%q, quoted, does not match itself: %v", source, err)
		}
		re, err := CompileRuby(source, Options{Timeout: time.Millisecond})
		if err != nil {
			return
		}
		found := new(Matcher).Find(re, []byte(text), 0)
		if found != nil && (len(found) != 2*len(re.Names()) || found[0] < 0 || found[0] > found[1] || slices.Max(found) > len(text)) {
			t.Fatalf("%s in %q: found %v", source, text, found)
		}
	})
}
