package syntax

import (
	"errors"
	"strings"
	"testing"
)

func TestFaultsHaveTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"a = 1\nif a\n  b\n":                        "line 4: syntax error: unexpected end of the script, where `end` should be",
		"a = 1\nb = (2 +\n)":                        "line 3: syntax error: unexpected `)`",
		"x = <<~A\n  #{1 +}\nA":                     "line 2: syntax error: unexpected `}`",
		"x = <<~A\n  text\nA\n1 1":                  "line 4: syntax error: unexpected value",
		"=begin\n\n=end\n'open":                     "line 4: this string or regular expression has no closing '",
		"\n`date`":                                  "line 2: scripts cannot start processes",
		"case a\nin [b] then 1\nend":                "line 2: pattern matching",
		"1 = 2":                                     "line 1: syntax error: unexpected `=`",
		strings.Repeat("[", 100_000):                "nest at most",
		strings.Repeat("!", 100_000) + "a":          "nest at most",
		strings.Repeat(`"#{`, 100_000):              "nest at most",
		"1" + strings.Repeat("+1", 10_000):          "nest at most",
		"a" + strings.Repeat(" if a", 10_000):       "nest at most",
		"a { |" + strings.Repeat("(", 100_000):      "nest at most",
		"if a\n" + strings.Repeat("elsif a\n", 999): "nest at most",
		strings.Repeat(" ", MaxSize+1):              "at most 1024 KiB",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q\n got %v\nwant %s", text, err, want)
		}
	}
}

func FuzzParseGivesATreeOrAFault(f *testing.F) {
	f.Add("def a(b, c = 1, *d, e:, &f) = b ? c : d\nx, (y, *z) = a 1, e: <<~T do |(g, h), i| g&.j[1..] end\n  #{%w[a b]} \\u00e9\nT\n")
	f.Add("class A < B; def self.c=(v) @@d ||= /(?<e>#{v})/x =~ ?a rescue $1 end end; case 1 when *:f then -> { _1 } else yield end")
	f.Fuzz(func(t *testing.T, text string) {
		tree, err := Parse(text, "event")
		if fault, ok := errors.AsType[*Error](err); ok == (tree != nil) || ok && (fault.Line < 1 || fault.Line > strings.Count(text, "\n")+2) {
			t.Fatalf("tree %v, error %v", tree, err)
		}
	})
}
