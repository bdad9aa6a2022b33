package process

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	maxLineSize       = 8 << 10
	maxLinesPerSecond = 200
)

// printed takes what a plugin prints to the daemon's log.
type printed struct {
	logger *slog.Logger

	mu       sync.Mutex
	second   time.Time // when the current allowance of lines began
	lines    int
	last     string
	panicked bool // last is a Go panic's first line, which says more than the stack after it
}

func (p *printed) writer(stream string) *lineWriter { return &lineWriter{to: p, stream: stream} }

func (p *printed) line(stream string, line []byte) {
	if bytes.HasPrefix(line, []byte("panic: ")) || bytes.HasPrefix(line, []byte("fatal error: ")) {
		p.note(line, true)
	}
	if p.admit() && !p.structured(line) {
		p.note(line, false)
		p.logger.Info("the plugin printed", "stream", stream, "text", string(line))
	}
}

// admit reports whether another line may be logged.
func (p *printed) admit() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now := time.Now(); now.Sub(p.second) >= time.Second {
		p.second, p.lines = now, 0
	}
	p.lines++
	if p.lines == maxLinesPerSecond+1 {
		p.logger.Warn("the plugin prints too much, so some of its lines are left out", "lines_per_second", maxLinesPerSecond)
	}
	return p.lines <= maxLinesPerSecond
}

// note keeps a line that may explain the process's end.
func (p *printed) note(line []byte, panics bool) {
	const quoted = 300
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.panicked {
		p.last, p.panicked = string(line[:min(len(line), quoted)]), panics
	}
}

func (p *printed) lastWords() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.last == "" {
		return ""
	}
	return fmt.Sprintf(", having printed %q", p.last)
}

// structured logs a line in the form that slog's JSON handler writes, and reports whether it was.
func (p *printed) structured(line []byte) bool {
	var record map[string]any
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.UseNumber()
	if line[0] != '{' || decoder.Decode(&record) != nil {
		return false
	}
	message, ok := record["msg"].(string)
	if !ok {
		return false
	}
	name, _ := record["level"].(string)
	level := slog.LevelInfo
	_ = level.UnmarshalText([]byte(strings.Replace(strings.ToUpper(name), "WARNING", "WARN", 1)))
	// Last words reach warnings and the admin API, where a record that the log hides must not appear.
	if level >= slog.LevelError {
		p.note(line, false)
	}
	var attributes []slog.Attr
	for _, key := range slices.Sorted(maps.Keys(record)) {
		switch key {
		case "msg", "level", "time":
		case "pipeline", "input", "filter", "output", "plugin": // these say who is speaking
			attributes = append(attributes, slog.Any("_"+key, record[key]))
		default:
			attributes = append(attributes, slog.Any(key, record[key]))
		}
	}
	p.logger.LogAttrs(context.Background(), level, message, attributes...)
	return true
}

// lineWriter cuts one stream into lines, and drops what each has beyond maxLineSize.
type lineWriter struct {
	to      *printed
	stream  string
	claim   func(line []byte) bool // if not nil, takes the lines that are not for the log
	pending []byte
}

func (w *lineWriter) Write(data []byte) (int, error) {
	for rest, ended := data, true; ended; {
		var part []byte
		part, rest, ended = bytes.Cut(rest, []byte("\n"))
		w.pending = append(w.pending, part[:min(len(part), maxLineSize-len(w.pending))]...)
		if ended {
			w.flush()
		}
	}
	return len(data), nil
}

func (w *lineWriter) flush() {
	line := bytes.TrimRight(w.pending, " \t\r")
	w.pending = w.pending[:0]
	if len(line) > 0 && (w.claim == nil || !w.claim(line)) {
		w.to.line(w.stream, line)
	}
}
