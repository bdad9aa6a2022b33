package useragent

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"
	"sync"

	"github.com/ua-parser/uap-go/uaparser"
	"go.yaml.in/yaml/v3"

	"github.com/pipeline/pipeline/filters/internal/memo"
	"github.com/pipeline/pipeline/filters/internal/sharedfile"
	"github.com/pipeline/pipeline/internal/edit"
)

const (
	cacheSize    = 4 << 20
	typicalEntry = 512
)

// ruleSet is a regexes.yaml of the ua-parser project, and what it has made of recent texts.
type ruleSet struct {
	agents, systems, devices []rule
	cache                    *memo.Table[description]
	// size is the memory that the rules take once all are compiled, and loading what reading them takes.
	size, loading int
}

// rule is compiled when a text first meets its requirement. Most never are.
type rule struct {
	requirement requirement
	expression  func() *regexp.Regexp
	// parts are templates with $1 and so on, for a name and the four parts of a version.
	parts [5]string
}

var (
	stockRules = sync.OnceValues(func() (*ruleSet, error) { return parseRules(stockText()) })
	ruleFiles  sharedfile.Registry[ruleSet]
)

// stockText lifts the bounds such as {0,200} that the stock rules have to protect backtracking engines.
// This one takes linear time anyway, and the bounds would triple the rules' size.
func stockText() []byte {
	bounds := strings.NewReplacer("{0,100}", "*", "{0,200}", "*", "{0,300}", "*", "{1,100}", "+", "{1,200}", "+", "{1,300}", "+")
	return []byte(bounds.Replace(string(uaparser.DefinitionYaml)))
}

// loadRules returns the rules of a file, or without one those that are built in. keep is to be held for as
// long as others are to share them.
func loadRules(path string) (_ *ruleSet, keep any, _ error) {
	if path == "" {
		rules, err := stockRules()
		return rules, nil, err
	}
	file, err := ruleFiles.Open(path, "", func(path string) (*ruleSet, error) {
		text, err := edit.ReadFile(path)
		if err != nil {
			return nil, err
		}
		rules, err := parseRules(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		return rules, nil
	})
	if err != nil {
		return nil, nil, err
	}
	return file.Contents(), file, nil
}

func parseRules(text []byte) (*ruleSet, error) {
	var file struct {
		Agents  []map[string]string `yaml:"user_agent_parsers"`
		Systems []map[string]string `yaml:"os_parsers"`
		Devices []map[string]string `yaml:"device_parsers"`
	}
	if err := yaml.Unmarshal(text, &file); err != nil {
		return nil, err
	}
	if len(file.Agents)+len(file.Systems)+len(file.Devices) == 0 {
		return nil, errors.New("it has no user_agent_parsers, os_parsers or device_parsers")
	}
	const yamlGrowth = 20
	set := &ruleSet{cache: memo.New[description](cacheSize, typicalEntry), loading: yamlGrowth * len(text)}
	var errs [3]error
	set.agents, errs[0] = set.parseList(file.Agents, "family", "v1", "v2", "v3", "v4")
	set.systems, errs[1] = set.parseList(file.Systems, "os", "os_v1", "os_v2", "os_v3", "os_v4")
	set.devices, errs[2] = set.parseList(file.Devices, "device")
	return set, cmp.Or(errs[:]...)
}

// parseList reads rules whose parts have the given names. A part is its group unless the rule replaces it.
func (s *ruleSet) parseList(entries []map[string]string, parts ...string) ([]rule, error) {
	rules := make([]rule, len(entries))
	for i, entry := range entries {
		source := entry["regex"]
		if source == "" {
			return nil, fmt.Errorf("%s rule %d has no regex", parts[0], i+1)
		}
		if entry["regex_flag"] == "i" {
			source = "(?i)" + source
		}
		parsed, err := syntax.Parse(source, syntax.Perl)
		if err != nil {
			return nil, fmt.Errorf("the regex %q: %w", entry["regex"], err)
		}
		r := &rules[i]
		r.requirement.add(parsed, anyEnding())
		r.expression = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(source) })
		for n, name := range parts {
			r.parts[n] = cmp.Or(entry[name+"_replacement"], "$"+strconv.Itoa(n+1))
		}
		s.size += r.requirement.size() + compiledSize(parsed)
	}
	return rules, nil
}

// compiledSize returns a little more than the memory that a compiled expression and its rule take.
func compiledSize(re *syntax.Regexp) int {
	const ruleSize, instructionSize = 1024, 72
	return ruleSize + instructionSize*instructions(re)
}

func instructions(re *syntax.Regexp) int {
	n := 1
	if re.Op == syntax.OpLiteral {
		n = len(re.Rune)
	}
	for _, part := range re.Sub {
		n += instructions(part)
	}
	if re.Op == syntax.OpRepeat {
		n *= max(re.Min, re.Max, 1)
	}
	return n
}

// product is a name and the four parts of its version, of which any may be empty.
type product [5]string

// find returns what the first rule that matches makes of a text, whose grams are given.
func find(rules []rule, text string, g *grams) product {
	for i := range rules {
		r := &rules[i]
		if !g.meets(&r.requirement) {
			continue
		}
		groups := r.expression().FindStringSubmatch(text)
		if groups == nil {
			continue
		}
		var p product
		for n, part := range r.parts {
			p[n] = expand(part, groups)
		}
		if p[0] != "" {
			return p
		}
	}
	return product{"Other"}
}

func expand(template string, groups []string) string {
	var text strings.Builder
	for i := 0; i < len(template); i++ {
		if template[i] != '$' || i+1 == len(template) || template[i+1]-'0' > 9 {
			text.WriteByte(template[i])
			continue
		}
		i++
		if n := int(template[i] - '0'); n < len(groups) {
			text.WriteString(groups[n])
		}
	}
	return strings.TrimSpace(text.String())
}
