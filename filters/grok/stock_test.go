package grok

import (
	"maps"
	"math/rand/v2"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/filters/internal/filtertest"
	"github.com/pipeline/pipeline/internal/lang/regex"
)

func TestStockPatternsGiveTheFieldsOfLogstash8(t *testing.T) {
	var cases []filtertest.Case
	for _, c := range [][3]string{
		{
			"COMBINEDAPACHELOG", `127.0.0.1 - frank [10/Oct/2000:13:55:36 -0700] "GET /a.gif?b HTTP/1.0" 200 2326 "http://x/" "Mozilla/4.08 [en]"`,
			`{"source":{"address":"127.0.0.1"},"user":{"name":"frank"},"timestamp":"10/Oct/2000:13:55:36 -0700",` +
				`"http":{"request":{"method":"GET","referrer":"http://x/"},"version":"1.0","response":{"status_code":200,"body":{"bytes":2326}}},` +
				`"url":{"original":"/a.gif?b"},"user_agent":{"original":"Mozilla/4.08 [en]"}}`,
		},
		{
			"COMBINEDAPACHELOG", `2001:db8::1 - - [10/Oct/2000:13:55:36 +0000] "\x16\x03" 400 - "-" "-"`,
			`{"source":{"address":"2001:db8::1"},"timestamp":"10/Oct/2000:13:55:36 +0000","http":{"response":{"status_code":400}}}`,
		},
		{
			"SYSLOGBASE", `Mar  7 04:02:16 web-1 sshd[812]:`,
			`{"timestamp":"Mar  7 04:02:16","host":{"hostname":"web-1"},"process":{"name":"sshd","pid":812}}`,
		},
		{
			"CISCOFW106023", `Deny tcp src out:192.0.2.1/80 dst in:db/22 by access-group "acl" [0x0, 0x0]`,
			`{"cisco":{"asa":{"outcome":"Deny","network":{"transport":"tcp"},"rule_name":"acl"}},` +
				`"observer":{"ingress":{"interface":{"name":"out"}},"egress":{"interface":{"name":"in"}}},` +
				`"source":{"ip":"192.0.2.1","port":80},"destination":{"address":"db","port":22}}`,
		},
		{
			"CISCOFW602303_602304", `IPSEC: An inbound VPN SA (SPI= 0x1F) between 192.0.2.1 and 192.0.2.2 (user= ann) has been deleted.`,
			`{"cisco":{"asa":{"network":{"type":"IPSEC","direction":"inbound"},"ipsec":{"tunnel_type":"VPN","spi":"0x1F"},"outcome":"deleted"}},` +
				`"source":{"ip":"192.0.2.1","user":{"name":"ann"}},"destination":{"ip":"192.0.2.2"}}`,
		},
		{"IPV4:ip", `1234.1.1.1 10.0.0.256 10.0.0.25`, `{"ip":"10.0.0.25"}`},
		{"QS:q", `say "a \"b\"" c`, `{"q":"\"a \\\"b\\\"\""}`},
		{"URIPATHPARAM:p", `GET /?a=1`, `{"p":"/?a=1"}`},
	} {
		cases = append(cases, filtertest.Case{Name: c[0], Settings: "remove = 'message'\nmatch = '%{" + c[0] + "}'", In: c[1], Want: c[2]})
	}
	filtertest.Check(t, Spec(), cases)
}

func TestEveryAmendmentApplies(t *testing.T) {
	for _, a := range amendments() {
		if definition := stock()[a.name]; !strings.Contains(definition, a.new) {
			t.Errorf("%s lacks %s: %s", a.name, a.new, definition)
		}
	}
}

// Go's regexp has no lookaround, so that is left out on both sides. The regex package's tests hold
// it to a backtracking matcher.
func TestEveryStockPatternMatchesAsGosRegexpDoes(t *testing.T) {
	looks, names := regexp.MustCompile(`\(\?<?[=!](?:\[[^\]]*\]|\\.)\)`), regexp.MustCompile(`\(\?P?<[^>]*>`)
	random, m := rand.New(rand.NewPCG(1, 1)), new(regex.Matcher)
	for _, name := range slices.Sorted(maps.Keys(stock())) {
		if _, err := newPattern("%{"+name+"}", nil, new(config)); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		x := new(expansion)
		if err := x.refer(name, "all"); err != nil {
			t.Fatal(err)
		}
		source := names.ReplaceAllString(looks.ReplaceAllString(string(x.text), ""), "(?<g>")
		source = strings.ReplaceAll(source, `\h`, `[0-9A-Fa-f]`)
		re, err := regex.Compile(source)
		tree, fault := syntax.Parse(source, syntax.Perl)
		if err != nil || fault != nil {
			t.Fatal(name, err, fault)
		}
		reference, matches := regexp.MustCompile("(?m)"+source), 0
		for i := 0; i < 8 || matches == 0 && i < 200; i++ {
			text := damage(appendSample(nil, tree, random), i%3, random)
			want := namedGroups(reference, text)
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
