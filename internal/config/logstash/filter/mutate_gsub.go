package filter

import (
	"slices"
	"strings"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/lang/field"
	"github.com/pipeline/pipeline/internal/lang/regex"
)

// gsubGrowth is so large that in practice the event's room is the limit, as Logstash has none.
const gsubGrowth = 1 << 16

func (m *mutations) gsub() {
	items := m.o.List("gsub")
	if len(items)%3 != 0 {
		m.o.Fail("gsub", "takes three items for each change: a field, a pattern and a replacement")
		return
	}
	for change := range slices.Chunk(items, 3) {
		target := m.o.ParseField("gsub", change[0].String())
		pattern := m.o.ParseTemplate("gsub", change[1].String())
		replacement := m.parseReplacement(change[2].String())
		var fixed *edit.Substitution
		if pattern.IsLiteral() {
			var err error
			fixed, err = replacement.substitution(pattern.String())
			if err != nil {
				m.o.FailAt(change[1].Position, "gsub", "the pattern %q: %v", change[1].Text, err)
				continue
			}
			m.assets = append(m.assets, fixed.Pattern.Asset())
		}
		m.add("gsub", target, func(e *event.Event, s *edit.Scratch) bool {
			v := target.Get(e)
			if v.Kind() != event.String && v.Kind() != event.Array {
				return true
			}
			if fixed != nil {
				return target.Set(e, fixed.Apply(e, v, s))
			}
			g, err := replacement.substitution(pattern.Value(e, s).String())
			return err == nil && target.Set(e, g.Apply(e, v, s))
		})
	}
}

// gsubReplacement is a replacement that has been cut at its references to the match. That is done once,
// so that a backslash in an event is just text.
type gsubReplacement []gsubPart

type gsubPart struct {
	template field.Template
	group    int
	name     string // of the group, if it is not given by number
}

// parseReplacement reads Ruby's \0 to \9, \&, \k<name>, \`, \' and \\. Any other backslash is text.
func (m *mutations) parseReplacement(source string) gsubReplacement {
	var parts gsubReplacement
	var text strings.Builder
	endPart := func(group int, name string) {
		parts = append(parts, gsubPart{m.o.ParseTemplate("gsub", text.String()), group, name})
		text.Reset()
	}
	for {
		before, after, found := strings.Cut(source, `\`)
		text.WriteString(before)
		if !found {
			endPart(edit.NoGroup, "")
			return parts
		}
		name, _, named := strings.Cut(after, ">")
		length := 1
		switch {
		case after == "":
			text.WriteByte('\\')
			length = 0
		case after[0]-'0' <= 9:
			endPart(int(after[0]-'0'), "")
		case after[0] == '&':
			endPart(0, "")
		case after[0] == '`':
			endPart(edit.BeforeMatch, "")
		case after[0] == '\'':
			endPart(edit.AfterMatch, "")
		case after[0] == '\\':
			text.WriteByte('\\')
		case named && strings.HasPrefix(name, "k<"):
			endPart(edit.NoGroup, name[len("k<"):])
			length = len(name) + len(">")
		default:
			text.WriteByte('\\')
			length = 0
		}
		source = after[length:]
	}
}

// substitution compiles a pattern for the replacement. A group that the pattern lacks is empty.
func (r gsubReplacement) substitution(pattern string) (*edit.Substitution, error) {
	re, err := regex.CompileRuby(pattern, regex.Options{})
	if err != nil {
		return nil, err
	}
	g := &edit.Substitution{Pattern: re, MaxGrowth: gsubGrowth}
	for _, part := range r {
		group := part.group
		if i := slices.Index(re.Names(), part.name); part.name != "" && i >= 0 {
			group = i
		}
		if group >= len(re.Names()) {
			group = edit.NoGroup
		}
		g.Parts = append(g.Parts, edit.Replacement{Template: part.template, Group: group})
	}
	return g, nil
}
