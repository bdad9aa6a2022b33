package codec

import (
	"bytes"
	"errors"
	"regexp"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/internal/spool"
	"github.com/pipeline/pipeline/internal/compat"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// The tags are Logstash's.
const (
	multilineTag = "multiline"
	maxLinesTag  = "multiline_codec_max_lines_reached"
	maxBytesTag  = "multiline_codec_max_bytes_reached"
)

// joinOverhead is what an object adds to joined lines, escapes aside.
const joinOverhead = 128

// Multiline is the table of the codec of that name.
type Multiline struct {
	Pattern    string        `toml:"pattern" required:"true" help:"A regular expression, in RE2 syntax, for the lines that are joined to the previous or the next line."`
	Negate     bool          `toml:"negate" help:"Whether to join the lines that do not match the pattern instead."`
	What       string        `toml:"what" default:"previous" enum:"previous,next" help:"Whether such a line is joined to the previous line or to the next."`
	MaxLines   int           `toml:"max_lines" default:"500" min:"1" help:"After this many lines, or max_event_size, the rest goes into another event."`
	FlushAfter time.Duration `toml:"flush_after" default:"1s" help:"An event is complete when its sender has been silent for this long."`
}

// joining is a Multiline, checked.
type joining struct {
	Multiline
	match func(line []byte) bool
	tag   string
}

var grokReference = regexp.MustCompile(`%\{[A-Za-z_][^}]*\}`)

func (m Multiline) compile(verbatim *compat.Framing) (*joining, error) {
	if verbatim != nil {
		return &joining{Multiline: m, match: verbatim.Match, tag: verbatim.MultilineTag}, nil
	}
	pattern, err := regexp.Compile(m.Pattern)
	if reference := grokReference.FindString(m.Pattern); reference != "" {
		err = sdk.Invalid("multiline.pattern", `grok patterns such as %s are not available here: write the expression out, as in '^\d{4}-\d\d-\d\d'`, reference)
	} else if err != nil {
		err = sdk.Invalid("multiline.pattern", "%w", err)
	}
	if m.FlushAfter <= 0 {
		err = errors.Join(err, sdk.Invalid("multiline.flush_after", "must be longer than 0s, or a last event would wait for ever"))
	}
	return &joining{Multiline: m, match: pattern.Match, tag: multilineTag}, err
}

// joiner gathers one stream's lines into events. Adding a line needs no room in a batch: the events
// that it completes, two at most, wait here and are delivered before the next line is added.
type joiner struct{ earlier, latest group }

// group is the lines of one event.
type group struct {
	text     spool.Frame
	lines    int
	faults   event.Fault
	limitTag string
	complete bool
}

func (g *group) reset() {
	g.text.Reset()
	*g = group{text: g.text}
}

func (j *joiner) add(line []byte, faults event.Fault, f *Format) {
	rule, g := f.joining, &j.latest
	belongs := rule.match(line) != rule.Negate
	follows := belongs || rule.What == "next"
	switch {
	case g.lines == 0 || !follows:
	case g.lines >= rule.MaxLines:
		g.limitTag = maxLinesTag
	case g.text.Len()+1+len(line) > f.limit:
		g.limitTag = maxBytesTag
	}
	if g.lines > 0 && (!follows || g.limitTag != "") {
		g.complete = true
		j.earlier, j.latest = j.latest, j.earlier
	}
	if g.lines == 0 && len(line) == 0 {
		return
	}
	if g.lines > 0 {
		g.text.Append([]byte("\n"))
	}
	g.text.Append(line)
	g.lines++
	g.faults |= faults
	g.complete = rule.What == "next" && !belongs
}

// deliverJoined delivers the events that are complete. It reports false if the target has no room.
func (d *Decoder) deliverJoined() bool {
	return d.joiner == nil || d.deliverGroup(&d.joiner.earlier) && d.deliverGroup(&d.joiner.latest)
}

func (d *Decoder) deliverGroup(g *group) bool {
	if !g.complete {
		return true
	}
	if !d.batchFor(d.format.objectSize(&g.text, nil) + min(g.lines*2, 512) + joinOverhead) {
		return false
	}
	defer g.reset()
	text := bytes.TrimRight(g.text.Bytes(), "\n")
	joined := g.lines-(g.text.Len()-len(text)) > 1
	if !joined && g.limitTag == "" {
		d.batch.AppendLine(text, g.faults)
		return true
	}
	s := borrow()
	defer s.giveBack()
	object := event.TextBytes(text).AppendJSON(append(s.startObject(d.format, d.batch, text), `"message":`...))
	s.finishObject(d.batch, object, tagIf(g.faults&event.Truncated != 0, truncatedTag), tagIf(joined, d.format.joining.tag), g.limitTag)
	return true
}
