package mutate

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/lang/regex"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type gsubConfig struct {
	Field       event.Path `toml:"field" required:"true" help:"The field: text, or a list of texts."`
	Pattern     string     `toml:"pattern" required:"true" help:"The regular expression."`
	Replacement string     `toml:"replacement" help:"A template, in which \\1 and \\k<name> are groups of the match and \\\\ is a backslash."`
}

// maxGrowth is how many times larger a substitution may make a field.
const maxGrowth = 8

type substitution struct {
	edit.Substitution
	field event.Path
}

func (p *plan) gsub(configs []gsubConfig) {
	for i, c := range configs {
		key := "gsub." + strconv.Itoa(i)
		pattern, err := regex.Compile(c.Pattern)
		if err == nil && strings.Contains(c.Pattern, "%{") {
			err = errors.New(`it cannot be a template; write %\{ for those characters`)
		}
		if err != nil {
			p.errs = append(p.errs, sdk.Invalid(key+".pattern", "%w", err))
			continue
		}
		parts, err := parseReplacement(c.Replacement, pattern.Names())
		if err != nil {
			p.errs = append(p.errs, sdk.Invalid(key+".replacement", "%w", err))
		}
		p.assets = append(p.assets, pattern.Asset())
		g := &substitution{edit.Substitution{Pattern: pattern, Parts: parts, MaxGrowth: maxGrowth}, c.Field}
		p.add("gsub", c.Field, g.apply)
	}
}

// parseReplacement finds the references to groups once, so that a backslash in an event is just text.
func parseReplacement(source string, groups []string) (parts []edit.Replacement, err error) {
	var text strings.Builder
	endPart := func(group int) {
		template, fault := event.ParseTemplate(text.String())
		parts = append(parts, edit.Replacement{Template: template, Group: group})
		err = errors.Join(err, fault)
		text.Reset()
	}
	for source != "" {
		var group int
		length := 2
		switch {
		case len(source) > 1 && source[0] == '\\' && source[1]-'0' <= 9:
			group = int(source[1] - '0')
		case strings.HasPrefix(source, `\k<`) && strings.Contains(source, ">"):
			length = strings.Index(source, ">") + 1
			group = slices.Index(groups, source[3:length-1])
		default:
			if strings.HasPrefix(source, `\\`) {
				source = source[1:]
			}
			text.WriteByte(source[0])
			source = source[1:]
			continue
		}
		if group < 0 || group >= len(groups) {
			return nil, fmt.Errorf("the pattern has no group %s", source[:length])
		}
		endPart(group)
		source = source[length:]
	}
	endPart(edit.NoGroup)
	return parts, err
}

func (g *substitution) apply(e *event.Event, s *edit.Scratch) bool {
	v := e.Get(g.field)
	if v.Kind() != event.String && v.Kind() != event.Array {
		return true
	}
	return e.Set(g.field, g.Apply(e, v, s))
}
