package mutate

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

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

// A substitution fails rather than let a sender choose how much memory or time it takes. The limits
// are multiples of the field's size plus slack.
const (
	maxGrowth = 8
	maxPasses = 256
	slack     = 128
)

type substitution struct {
	field   event.Path
	pattern *regex.Regexp
	parts   []replacementPart
}

// replacementPart is a template, then a group of the match unless that is negative.
type replacementPart struct {
	template event.Template
	group    int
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
		p.operations = append(p.operations, (&substitution{c.Field, pattern, parts}).apply)
	}
}

// parseReplacement finds the references to groups once, so that a backslash in an event is just text.
func parseReplacement(source string, groups []string) (parts []replacementPart, err error) {
	var text strings.Builder
	endPart := func(group int) {
		template, fault := event.ParseTemplate(text.String())
		parts, err = append(parts, replacementPart{template, group}), errors.Join(err, fault)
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
	endPart(-1)
	return parts, err
}

func (g *substitution) apply(e *event.Event, s *edit.Scratch) bool {
	v := e.Get(g.field)
	if v.Kind() != event.String && v.Kind() != event.Array {
		return true
	}
	size := len(v.Bytes()) + slack
	room, maxRead := maxGrowth*size, s.Matcher.Read+maxPasses*size
	return s.Map(e, g.field, v, func(e *event.Event, v event.Value, s *edit.Scratch) event.Value {
		if v.Kind() != event.String {
			return v
		}
		if !g.replace(e, v.Bytes(), s, room, maxRead) {
			return event.Value{}
		}
		room -= len(s.Text)
		return event.TextBytes(s.Text)
	})
}

// replace leaves its result in s.Text, unless that would pass a limit.
func (g *substitution) replace(e *event.Event, text []byte, s *edit.Scratch, room, maxRead int) bool {
	s.Text = s.Text[:0]
	copied := 0
	for from := 0; from <= len(text); {
		found := s.Matcher.Find(g.pattern, text, from)
		if found == nil {
			break
		}
		s.Text = append(s.Text, text[copied:found[0]]...)
		for _, part := range g.parts {
			s.Text = part.template.Append(s.Text, e)
			if part.group >= 0 && found[2*part.group] >= 0 {
				s.Text = append(s.Text, text[found[2*part.group]:found[2*part.group+1]]...)
			}
			if !edit.Fits(e, s.Text) {
				return false
			}
		}
		if len(s.Text) > room || s.Matcher.Read > maxRead {
			return false
		}
		copied = found[1]
		from = found[1]
		if found[0] == found[1] {
			_, width := utf8.DecodeRune(text[from:])
			from += max(width, 1)
		}
	}
	s.Text = append(s.Text, text[copied:]...)
	return len(s.Text) <= room
}
