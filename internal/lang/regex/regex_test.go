package regex

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func mustCompile(t failer, source string) *Regexp {
	t.Helper()
	re, err := Compile(source)
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	return re
}

// find searches both ways, with the DFA and without, and fails unless they agree.
func find(t failer, m *Matcher, re *Regexp, text string) []int {
	t.Helper()
	found := slices.Clone(m.Find(re, []byte(text), 0))
	for i := range m.captures {
		m.captures[i] = -1
	}
	var stepped []int
	if m.simulate(re.program, []byte(text), 0) {
		stepped = m.captures
	}
	if !slices.Equal(found, stepped) {
		t.Fatalf("in %.200q the DFA finds %v, and stepping %v", text, found, stepped)
	}
	return found
}

// agree holds both ways of searching to Go's regexp or, beyond its syntax, to a backtracker.
func agree(t failer, m *Matcher, source string, texts ...string) {
	t.Helper()
	re := mustCompile(t, source)
	respelled, _, _ := respell(source)
	standard := regexp.MustCompile(respelled)
	for _, text := range texts {
		found := find(t, m, re, text)
		want := standard.FindStringSubmatchIndex(text)
		if len(re.looks) > 0 || standard.NumSubexp() != len(re.names)-1 {
			want = referenceFind(re.program, text)
		}
		if !slices.Equal(found, want) {
			t.Fatalf("%s in %.200q: found %v, want %v", source, text, found, want)
		}
	}
}

func drawPattern(t *rapid.T, atoms []string, depth int) string {
	shape := rapid.IntRange(0, 7).Draw(t, "shape")
	if depth == 0 || shape == 0 {
		return rapid.SampledFrom(atoms).Draw(t, "atom")
	}
	inner := drawPattern(t, atoms, depth-1)
	switch shape {
	case 1, 2:
		return "(" + inner + ")"
	case 3:
		return "(?:" + inner + "|" + drawPattern(t, atoms, depth-1) + ")"
	case 4:
		return "(?:" + inner + ")" + rapid.SampledFrom(strings.Fields("* + ? *? +? ?? {2} {0,3} {1,2}?")).Draw(t, "repeat")
	}
	return inner + drawPattern(t, atoms, depth-1)
}

func checkRandomPatterns(t *testing.T, moreAtoms ...string) {
	atoms := append(strings.Fields(`a b 1 " é \x20 . .* .*? .+ (?m:.*) \S+ \w+ \d \s* [^"]* [^é]+ [ab] \pL (?i:K) (?i:É) \x{FFFD} \b \B ^ $ \A \z (?:)`), moreAtoms...)
	pieces := rapid.SampledFrom([]string{"a", "b", "1", `"`, " ", "\n", "\t", "é", "k", "\u212A", "日本", "\xff", "\xe6\x97", "\x00", "abababab1", "----------"})
	m := new(Matcher)
	rapid.Check(t, func(t *rapid.T) {
		for range 8 {
			texts := make([]string, 8)
			for i := range texts {
				texts[i] = strings.Join(rapid.SliceOfN(pieces, 0, 14).Draw(t, "text"), "")
			}
			agree(t, m, drawPattern(t, atoms, 4), texts...)
		}
	})
}

func TestMatchesAndCapturesAreThoseOfGosRegexp(t *testing.T) { checkRandomPatterns(t) }

func TestLookaroundIsThatOfABacktracker(t *testing.T) {
	checkRandomPatterns(t, `(?=a)`, `(?!\d)`, `(?<=é)`, `(?<![a"])`, `(?<=\s)`, `(?!.)`)
}

func TestRubysDialectIsUnderstood(t *testing.T) {
	for _, c := range []struct{ source, text, want string }{
		{`^b$`, "a\nb\nc", "b"},
		{`a.*`, "a\nb", "a"},
		{`(?m)a.*`, "a\nb", "a\nb"},
		{`(?mi:A.)b`, "a\nb", "a\nb"},
		{`\h+[\h-]`, "xyz0aF-", "0aF-"},
		{`[[[:alpha:]]_[0-2]]+`, "9a_29", "a_2"},
		{`[]a(]+`, "x](a", "](a"},
		{`\u00e9\e(?#note)x{,2}`, "é\x1bxxx", "é\x1bxx"},
		{`\d\Z`, "1 2", "2"},
		{`(?<![0-9])\d\d(?![0-9])`, "123 45", "45"},
		{`(?<=\$)\d+(?=\.)`, "1. $2 $34.", "34"},
		{`(?i)(?<![a-z])x`, "Ax X", "X"},
		{`(?<[a][b]>x)(y)(?'c'z)`, "xyz", "xyz"},
	} {
		found := find(t, new(Matcher), mustCompile(t, c.source), c.text)
		if found == nil || c.text[found[0]:found[1]] != c.want {
			t.Errorf("%s in %q: found %v, want %q", c.source, c.text, found, c.want)
		}
	}
	if names := mustCompile(t, `(?<[a][b]>x)(y)(?=z)(?'c'z)`).Names(); !slices.Equal(names, []string{"", "[a][b]", "c"}) {
		t.Errorf("names are %q", names)
	}
}

func TestWhatIsNotLinearIsRefusedByName(t *testing.T) {
	for source, want := range map[string]string{
		`(a)\1`:                        "reference to a group",
		`(?<a>.)\k<a>`:                 "reference to a group",
		`(?>a+)b`:                      "atomic group",
		`a++`:                          "possessive",
		`(?=ab)`:                       "one character only",
		`(?<!a|bc)`:                    "one character only",
		`[a-z&&[^b]]`:                  "subtracting",
		`(?<name`:                      "not closed",
		`(a`:                           "missing closing )",
		strings.Repeat(`\d{1000}`, 31): "instructions",
	} {
		if _, err := Compile(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30s: got %v, want %q", source, err, want)
		}
	}
}

// A backtracking engine would not finish these, nor would one that tried every start.
func TestHostileTextsTakeLinearTime(t *testing.T) {
	m, text := new(Matcher), []byte(strings.Repeat("a", 1<<20))
	for _, source := range []string{`(a*)*b`, `(a|aa)+(\w+)+!`, `(.*)(.*)(.*)=`} {
		if found := m.Find(mustCompile(t, source), text, 0); found != nil {
			t.Errorf("%s found %v", source, found)
		}
	}
}

func TestAScanWithTooManyNotesStillCaptures(t *testing.T) {
	for n := maxNotes - 3; n < maxNotes+3; n++ {
		agree(t, new(Matcher), `(x)(?:(a)|(b))*(y)`, "xb"+strings.Repeat("a", n)+"y")
	}
}

func TestAnExplodingDFAIsDroppedWhileOthersSearch(t *testing.T) {
	re := mustCompile(t, `([ab]*)a([ab]{19})c`)
	first := re.automaton()
	var wg sync.WaitGroup
	for seed := range uint64(3) {
		wg.Go(func() {
			random, m, text := rand.New(rand.NewPCG(seed, 1)), new(Matcher), make([]byte, 500)
			for range 25 {
				for i := range text {
					text[i] = "ab"[random.IntN(2)]
				}
				text[479], text[499] = 'a', 'c'
				if found := m.Find(re, text, 0); !slices.Equal(found, []int{0, 500, 0, 479, 480, 499}) {
					t.Errorf("found %v", found)
				}
			}
		})
	}
	wg.Wait()
	if re.dfa.Load() == first {
		t.Error("the DFA outgrew the cache and was kept")
	}
}

func FuzzFind(f *testing.F) {
	f.Add(`^(\S+) "(?:-|(.*?))"(?: (\d+))?$`, `a.b "x é y" 200`)
	f.Add(`(?<![0-9])(a*)+\b|(?i)k`, "1aa K")
	m := new(Matcher)
	f.Fuzz(func(t *testing.T, source, text string) {
		if _, err := Compile(source); err == nil {
			agree(t, m, source, text)
		}
	})
}
