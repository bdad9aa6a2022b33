package input

import (
	"sync"
	"time"

	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/lang/grok"
	"github.com/pipeline/pipeline/internal/lang/regex"
)

// longSilence ends the last event of a multiline codec without auto_flush_interval. Logstash would hold
// it for as long as the stream stays open.
const longSilence = time.Hour

// matchTimeout is short, since lines are joined on event loops that pipelines share. Past it, a line does
// not match.
const matchTimeout = 50 * time.Millisecond

// readMultiline has the native input join the lines, by a grok pattern.
func (in *Input) readMultiline(o *plugin.Options, c *codec) {
	o.Require("pattern", "what")
	c.framing.MultilineTag = o.String("multiline_tag", "multiline")
	in.Set("codec", "codec", "multiline")
	in.Set("max_event_size", "codec", o.Bytes("max_bytes", o.MaxEventSize))
	in.Set("multiline.pattern", "codec", o.String("pattern", ""))
	in.Set("multiline.negate", "codec", o.Bool("negate", false))
	in.Set("multiline.what", "codec", o.Enum("what", "previous", "previous", "next"))
	// Logstash ends an event once it has more lines than max_lines.
	in.Set("multiline.max_lines", "codec", o.Int("max_lines", 500)+1)
	in.Set("multiline.flush_after", "codec", max(o.Duration("auto_flush_interval", time.Second, longSilence), time.Millisecond).String())

	library := grok.NewLibrary(o.ECS())
	library.Timeout = matchTimeout
	for _, folder := range o.PatternFolders() {
		o.Check("patterns_dir", library.Read(folder, "*"))
	}
	if o.Failed() {
		return
	}
	pattern, err := library.Compile(o.String("pattern", ""))
	if err != nil {
		o.Fail("pattern", "%v", err)
		return
	}
	in.assets = append(in.assets, pattern.Regexp.Asset())
	matchers := sync.Pool{New: func() any { return new(regex.Matcher) }}
	c.framing.Match = func(line []byte) bool {
		m := matchers.Get().(*regex.Matcher)
		defer matchers.Put(m)
		return m.Find(pattern.Regexp, line, 0) != nil
	}
}
