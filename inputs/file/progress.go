package file

import (
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	progressGap = 250 * time.Millisecond
	clearLine   = "\r\x1b[K"
)

// progress shows on a terminal how far read mode has come. A nil one shows nothing.
type progress struct {
	terminal     io.Writer
	metrics      *metrics
	total        int64
	began, shown time.Duration
}

func (t *tracker) newProgress() *progress {
	if _, err := unix.IoctlGetWinsize(unix.Stderr, unix.TIOCGWINSZ); err != nil || t.config.endless() {
		return nil
	}
	now := t.clock.elapsed()
	return &progress{terminal: os.Stderr, metrics: t.metrics, total: t.metrics.behind.Load(), began: now, shown: now}
}

// show leaves the cursor at the start of the line, so that a line of the log takes its place.
func (p *progress) show(now time.Duration) {
	if p == nil || now-p.shown < progressGap {
		return
	}
	p.shown = now
	line, done := p.summary()
	if elapsed := now - p.began; done > 0 {
		rate := float64(done) / elapsed.Seconds()
		left := time.Duration(float64(p.total-done) / rate * float64(time.Second))
		line += fmt.Sprintf(", %v/s, about %v left", sdk.Size(rate), (left + time.Second).Truncate(time.Second))
	}
	_, _ = io.WriteString(p.terminal, clearLine+line+"\r")
}

func (p *progress) end() {
	if p != nil && p.total > 0 {
		line, _ := p.summary()
		_, _ = io.WriteString(p.terminal, clearLine+line+"\n")
	}
}

func (p *progress) summary() (line string, done int64) {
	done = max(p.total-p.metrics.behind.Load(), 0)
	return fmt.Sprintf("read %v of %v (%d%%)", sdk.Size(done), sdk.Size(p.total), 100*done/max(p.total, 1)), done
}
