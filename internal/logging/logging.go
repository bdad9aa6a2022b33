// Package logging sets up the daemon's own log, in which warnings are rate-limited.
package logging

import (
	"context"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// window is how long a warning holds back its repeats.
	window = 10 * time.Second
	// sourcesPerWindow is how many components may each give the same warning in one window.
	sourcesPerWindow = 5
	// maxKinds bounds the table, since a plugin chooses its own messages.
	maxKinds = 1024
	// maxKindText is how much of a message or a reason tells it from others, and so bounds an entry.
	maxKindText = 256
)

// New returns a logger that writes text, or else JSON, from the given level up.
func New(w io.Writer, json bool, level slog.Leveler) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	var handler slog.Handler = slog.NewTextHandler(w, options)
	if json {
		handler = slog.NewJSONHandler(w, options)
	}
	return Limit(handler)
}

// Limit returns a logger that passes records to the handler, with warnings and errors rate-limited.
func Limit(handler slog.Handler) *slog.Logger {
	return slog.New(&limited{Handler: handler, history: &history{kinds: map[kind]*repeats{}}})
}

type unlimitedKey struct{}

// Unlimited returns a context whose warnings are all logged: for those that answer an operator.
func Unlimited() context.Context {
	return context.WithValue(context.Background(), unlimitedKey{}, true)
}

// limited passes on a warning or an error once a window for each message, reason and logger. The
// next one to pass says how many were held back.
type limited struct {
	slog.Handler
	history *history
	source  string
}

type kind struct{ message, reason string }

type repeats struct {
	since   time.Time
	sources []string
	held    int
}

type history struct {
	mu    sync.Mutex
	kinds map[kind]*repeats
}

func (l *limited) WithAttrs(attrs []slog.Attr) slog.Handler {
	source := l.source
	for _, attr := range attrs {
		source += " " + attr.String()
	}
	return &limited{l.Handler.WithAttrs(attrs), l.history, source}
}

func (l *limited) WithGroup(name string) slog.Handler {
	return &limited{l.Handler.WithGroup(name), l.history, l.source}
}

func (l *limited) Handle(ctx context.Context, record slog.Record) error {
	if record.Level >= slog.LevelWarn && ctx.Value(unlimitedKey{}) == nil {
		k := kind{message: record.Message}
		record.Attrs(func(attr slog.Attr) bool {
			if attr.Key == "reason" {
				k.reason = attr.Value.String()
			}
			return k.reason == ""
		})
		k = kind{clip(k.message), clip(k.reason)}
		held, ok := l.history.admit(k, l.source, record.Time)
		if !ok {
			return nil
		}
		if held > 0 {
			record = record.Clone()
			record.AddAttrs(slog.Int("held_back", held))
		}
	}
	return l.Handler.Handle(ctx, record)
}

func clip(text string) string {
	if len(text) <= maxKindText {
		return text
	}
	return strings.Clone(text[:maxKindText])
}

func (h *history) admit(k kind, source string, now time.Time) (held int, ok bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	r := h.kinds[k]
	if r == nil {
		if len(h.kinds) >= maxKinds {
			clear(h.kinds)
		}
		r = new(repeats)
		h.kinds[k] = r
	}
	if now.Sub(r.since) >= window {
		r.since, r.sources = now, nil
	}
	if len(r.sources) >= sourcesPerWindow || slices.Contains(r.sources, source) {
		r.held++
		return 0, false
	}
	held, r.held, r.sources = r.held, 0, append(r.sources, source)
	return held, true
}
