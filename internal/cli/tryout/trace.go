package tryout

import (
	"fmt"
	"io"
	"strings"

	"github.com/pipeline/pipeline/internal/admin"
	"github.com/pipeline/pipeline/internal/engine/chain"
)

// tracePrinter writes traces for a person to read. Only the lines of results begin with a brace, and they
// are the same as without a trace.
type tracePrinter struct {
	out    io.Writer
	events int
	text   strings.Builder
	// source is the line that the next trace begins with. It is nil for an event that a filter emits.
	source []byte
}

func (p *tracePrinter) print(trace *chain.Trace) error {
	p.text.Reset()
	p.events++
	if p.events > 1 {
		p.text.WriteByte('\n')
	}
	p.line(0, "event %d: %s", p.events, trace.Input)
	for _, explanation := range explainCodecTags(trace.Input, p.source) {
		p.line(1, "%s", explanation)
	}
	p.source = nil
	for _, step := range trace.Steps {
		p.step(step)
	}
	for _, result := range trace.Results {
		p.text.Write(result.Event)
		p.text.WriteByte('\n')
	}
	_, err := io.WriteString(p.out, p.text.String())
	return err
}

func (p *tracePrinter) step(s chain.TraceStep) {
	depth, copyOf := s.Depth+1, ""
	if s.Event > 0 {
		copyOf = fmt.Sprintf("[%d.%d] ", p.events, s.Event)
	}
	if s.Condition != "" {
		result := fmt.Sprint(s.Matched)
		if s.Failure != "" {
			result = "failed: " + s.Failure
		}
		keyword := "if"
		if s.Else {
			keyword = "else if"
		}
		p.line(depth, "%s%s %s: %s", copyOf, keyword, strings.NewReplacer("\r", "", "\n", " ", "\t", " ").Replace(s.Condition), result)
		return
	}
	if s.Else {
		p.line(depth, "%selse", copyOf)
		return
	}
	name := s.Filter
	if kind, _, _ := strings.Cut(name, "#"); kind != s.Type {
		name += " (" + s.Type + ")"
	}
	if s.Note != "" {
		name += " (" + s.Note + ")"
	}
	p.line(depth, "%s%s: %s", copyOf, name, outcome(s))
	for _, c := range s.Changes {
		switch {
		case c.Before == "":
			p.line(depth+1, "+ %s = %s", c.Field, c.After)
		case c.After == "":
			p.line(depth+1, "- %s (was %s)", c.Field, c.Before)
		default:
			p.line(depth+1, "~ %s = %s (was %s)", c.Field, c.After, c.Before)
		}
	}
}

func outcome(s chain.TraceStep) string {
	var parts []string
	if s.Skipped != "" {
		parts = append(parts, "skipped: "+s.Skipped)
	}
	if s.Dropped {
		parts = append(parts, "dropped the event")
	}
	if s.Added > 0 {
		parts = append(parts, "added "+admin.Count(int64(s.Added), "event"))
	}
	if s.Failure != "" {
		parts = append(parts, "failed: "+s.Failure)
	}
	switch {
	case len(parts) > 0:
		return strings.Join(parts, ", ")
	case len(s.Changes) > 0:
		return "changed " + admin.Count(int64(len(s.Changes)), "field")
	}
	return "no change"
}

// line escapes what would act on a terminal, since names, values and reasons come from events.
func (p *tracePrinter) line(depth int, format string, args ...any) {
	p.text.WriteString(strings.Repeat("  ", depth))
	p.text.WriteString(admin.Printable(fmt.Sprintf(format, args...)))
	p.text.WriteByte('\n')
}
