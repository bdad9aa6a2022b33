package useragent

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp/syntax"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/pipeline/pipeline/filters/internal/filtertest"
)

const (
	chrome = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/122.0.6261.95 Safari/537.36"
	iPhone = "Mozilla/5.0 (iPhone; CPU iPhone OS 17_3_1 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/17.3 Mobile/15E148 Safari/604.1"
	pixel  = "Mozilla/5.0 (Linux; Android 14; Pixel 7) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/121.0.0.0 Mobile Safari/537.36"
	only   = "field = 'message'\nremove = ['message']\n"
	curl   = `"name":"curl","version":"8.5.0","device":{"name":"Other"},"os":{"name":"Other","full":"Other"}`
)

func TestDescribe(t *testing.T) {
	filtertest.CheckRows(t, Spec(), []filtertest.Row{
		{"ECS", only, chrome, `{"user_agent":{"name":"Chrome","version":"122.0.6261.95","device":{"name":"Other"},"os":{"name":"Windows","full":"Windows 10","version":"10"}}}`},
		{"legacy", only + "names = 'legacy'\nprefix = 'u'", iPhone, `{"uname":"Mobile Safari","uversion":"17.3","umajor":"17","uminor":"3","udevice":"iPhone",` +
			`"uos_name":"iOS","uos":"iOS","uos_full":"iOS 17.3.1","uos_version":"17.3.1","uos_major":"17","uos_minor":"3","uos_patch":"1"}`},
		{"beside the original", `field = "user_agent.original"`, `{"user_agent":{"original":["curl/8.5.0"]}}`, `{"user_agent":{"original":["curl/8.5.0"],` + curl + `}}`},
		{"in place", `field = "user_agent"`, `{"user_agent":"curl/8.5.0"}`, `{"user_agent":{` + curl + `}}`},
		{"a long text", only, "curl/8.5.0 " + strings.Repeat("x", 1<<20), `{"user_agent":{` + curl + `}}`},
		{"empty", only, `{"message":""}`, `{"message":""}`},
		{"text in the way", only, `{"message":"curl","user_agent":"x"}`, `{"message":"curl","user_agent":"x","tags":["_useragentfailure"]}`},
	})
	filtertest.CheckNoAllocations(t, Spec(), `field = "message"`, pixel)
}

func TestRulesOfOnesOwn(t *testing.T) {
	settings := func(rules string) string {
		path := filepath.Join(t.TempDir(), "regexes.yaml")
		if err := os.WriteFile(path, []byte(rules), 0o600); err != nil {
			t.Fatal(err)
		}
		return fmt.Sprintf("%sregexes = %q", only, path)
	}
	const rules = "\uFEFFuser_agent_parsers:\r\n  - regex: '(till)/(\\d+)'\r\n    family_replacement: 'Shop $1'\r\n    v2_replacement: 0\r\n" +
		"device_parsers:\r\n  - regex: 'KIOSK'\r\n    regex_flag: 'i'\r\n    device_replacement: 'Kiosk'"
	filtertest.CheckRows(t, Spec(), []filtertest.Row{{"as Windows saves them", settings(rules), "till/4 kiosk",
		`{"user_agent":{"name":"Shop till","version":"4.0","device":{"name":"Kiosk"},"os":{"name":"Other","full":"Other"}}}`}})
	filtertest.CheckRefusals(t, Spec(), map[string]string{
		settings("os_parsers:\n  - regex: '('"): `the regex "("`,
		settings("os_parsers:\n  - a: b"):       "os rule 1 has no regex",
		settings("a: b"):                        "it has no user_agent_parsers",
		only + `prefix = "ua_"`:                 `needs names = "legacy"`,
	})
}

// The rules are read afresh, so that all can be compiled and weighed.
func TestThePrefilterLetsEveryMatchThroughAndTheRulesFitTheirPlan(t *testing.T) {
	before := heapSize()
	set, err := parseRules(stockText())
	if err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	rules := slices.Concat(set.agents, set.systems, set.devices)
	matched := 0
	for _, r := range rules {
		parsed, _ := syntax.Parse(r.expression().String(), syntax.Perl)
		for range 3 {
			text := appendSample(nil, parsed, random)
			var g grams
			g.add(text)
			if r.expression().Match(text) {
				matched++
				if !g.meets(&r.requirement) {
					t.Errorf("%s matches %q, which the prefilter holds back", r.expression(), text)
				}
			}
		}
	}
	if matched < len(rules) {
		t.Errorf("only %d samples matched their rule", matched)
	}
	if size := heapSize() - before; size > set.size || size < set.size/2 {
		t.Errorf("the rules take %d bytes, and the plan has %d", size, set.size)
	}
	runtime.KeepAlive(set)
}

func heapSize() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // which empties the pools
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// appendSample appends a text that the expression matches, unless an assertion or a bound is in the way.
func appendSample(dst []byte, re *syntax.Regexp, random *rand.Rand) []byte {
	switch re.Op {
	case syntax.OpLiteral:
		if re.Flags&syntax.FoldCase != 0 && random.IntN(2) == 0 {
			return append(dst, strings.ToLower(string(re.Rune))...)
		}
		return append(dst, string(re.Rune)...)
	case syntax.OpCharClass:
		return append(dst, string(re.Rune[random.IntN(min(len(re.Rune), 3))])...)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return append(dst, '~')
	case syntax.OpAlternate:
		return appendSample(dst, re.Sub[random.IntN(len(re.Sub))], random)
	case syntax.OpRepeat, syntax.OpQuest, syntax.OpStar, syntax.OpPlus:
		least := map[syntax.Op]int{syntax.OpRepeat: re.Min, syntax.OpPlus: 1}[re.Op]
		for range least + random.IntN(2)*random.IntN(4) {
			dst = appendSample(dst, re.Sub[0], random)
		}
	case syntax.OpConcat, syntax.OpCapture:
		for _, part := range re.Sub {
			dst = appendSample(dst, part, random)
		}
	}
	return dst
}

func BenchmarkCached(b *testing.B) {
	filtertest.Benchmark(b, Spec(), `field = "message"`, chrome, iPhone, pixel)
}

func BenchmarkUncached(b *testing.B) {
	set, _ := stockRules()
	texts := [][]byte{[]byte(chrome), []byte(iPhone), []byte(pixel)}
	for i := 0; b.Loop(); i++ {
		set.results(texts[i%len(texts)])
	}
}
