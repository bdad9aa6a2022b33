package grok

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/plugins/sdk"
)

// maxExpansion bounds a pattern with all that it refers to written out, which can be exponential.
const maxExpansion = 256 << 10

// reference is %{name}, or %{name:capture}, where the capture is a field and perhaps a type.
type reference struct {
	name, capture string
	definition    string // Logstash also takes %{name=definition}
}

// cutReference reads the reference that text begins with. ok is false if it is not well formed.
func (l *Library) cutReference(text string) (r reference, rest string, ok bool) {
	inside, opened := strings.CutPrefix(text, "%{")
	if !opened {
		return r, text, false
	}
	r.name = leadingName(inside)
	if l.logstash {
		return cutLogstashReference(r, inside[len(r.name):])
	}
	tail, rest, closed := strings.Cut(inside[len(r.name):], "}")
	r.capture = strings.TrimPrefix(tail, ":")
	return r, rest, closed && r.name != "" && (tail == "" || tail[0] == ':') && !strings.Contains(tail, "{")
}

// cutLogstashReference goes on from the name. A capture ends at the first character that cannot be part
// of one, and what follows up to the brace is ignored.
func cutLogstashReference(r reference, rest string) (reference, string, bool) {
	if after, found := strings.CutPrefix(rest, ":"); found {
		n := 0
		for n < len(after) && (isNameByte(after[n]) || strings.IndexByte("@[]:.-\\^`", after[n]) >= 0) {
			n++
		}
		r.capture, rest = after[:n], after[n:]
	}
	if after, found := strings.CutPrefix(rest, "="); found {
		n := lengthWithinBraces(after)
		r.definition, rest = after[:n], after[n:]
	}
	_, rest, closed := strings.Cut(rest, "}")
	return r, rest, closed && r.name != ""
}

func lengthWithinBraces(text string) int {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '{':
			depth++
		case '}':
			depth--
		}
		if depth < 0 {
			return i
		}
	}
	return len(text)
}

func isNameByte(c byte) bool { return c|0x20-'a' < 26 || c-'0' < 10 || c == '_' }

func leadingName(text string) string {
	n := 0
	for n < len(text) && isNameByte(text[n]) {
		n++
	}
	return text[:n]
}

// expansion writes a pattern out as one regular expression. Its groups are named field:type, or in a
// Logstash config NAME:field:type.
type expansion struct {
	library *Library
	inline  definitions // from %{name=definition}
	text    []byte
	within  []string // the names being written out
	written []span   // each after those that it refers to
}

type span struct {
	name       string
	start, end int
}

func (x *expansion) write(source string) error {
	for {
		literal, _, found := strings.Cut(source, "%{")
		x.text = append(x.text, literal...)
		source = source[len(literal):]
		if len(x.text)+len(source) > maxExpansion {
			return fmt.Errorf("written out, the pattern is longer than %s: split it", sdk.Size(maxExpansion))
		}
		if !found {
			return nil
		}
		r, rest, ok := x.library.cutReference(source)
		switch {
		case ok:
			if err := x.refer(r); err != nil {
				return err
			}
			source = rest
		case x.library.logstash:
			x.text = append(x.text, '%')
			source = source[1:]
		default:
			return fmt.Errorf("`%.32s` is not of the form %%{NAME}, %%{NAME:field} or %%{NAME:field:type}", source)
		}
	}
}

func (x *expansion) refer(r reference) error {
	if r.definition != "" {
		if x.inline == nil {
			x.inline = definitions{}
		}
		x.inline[r.name] = r.definition
	}
	definition, ok := x.inline[r.name]
	if !ok {
		definition, ok = x.library.lookup(r.name)
	}
	if !ok {
		return x.library.unknown(r.name)
	}
	if slices.Contains(x.within, r.name) {
		return fmt.Errorf("pattern %s refers to itself: %s > %[1]s", r.name, strings.Join(x.within, " > "))
	}
	x.open(r)
	start := len(x.text)
	x.within = append(x.within, r.name)
	err := x.write(definition)
	x.within = x.within[:len(x.within)-1]
	x.written = append(x.written, span{r.name, start, len(x.text)})
	x.text = append(x.text, ')')
	return err
}

func (x *expansion) open(r reference) {
	switch {
	case r.capture != "" && x.library.logstash:
		x.text = fmt.Appendf(x.text, "(?<%s:%s>", r.name, r.capture)
	case r.capture != "":
		x.text = fmt.Appendf(x.text, "(?<%s>", r.capture)
	case x.library.CaptureAll:
		x.text = fmt.Appendf(x.text, "(?<%s>", r.name)
	default:
		x.text = append(x.text, "(?:"...)
	}
}

// blame returns the fault of the innermost named pattern that has one, or else otherwise.
func (x *expansion) blame(otherwise error) error {
	for _, s := range x.written {
		if err := x.library.checkExpanded(string(x.text[s.start:s.end])); err != nil {
			return fmt.Errorf("pattern %s: %w", s.name, err)
		}
	}
	return otherwise
}
