// Package wait has backoffs, a sleep that a context ends, and waits for channels with a deadline.
package wait

import (
	"context"
	"math/rand/v2"
	"time"
)

const (
	firstBackoff = 20 * time.Millisecond
	// MaxBackoff is the longest that [Backoff] returns.
	MaxBackoff = 5 * time.Second
)

// Backoff returns the wait after the given number of failures in a row. It is jittered, so that
// those who failed together do not return together.
func Backoff(failures int) time.Duration {
	full := min(firstBackoff<<min(failures-1, 16), MaxBackoff)
	return full/2 + rand.N(full/2)
}

// Sleep reports whether d passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

// For reports whether done closed before ctx ended.
func For(ctx context.Context, done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-ctx.Done():
		return IsClosed(done)
	}
}

// Within reports whether done closed within d.
func Within(d time.Duration, done <-chan struct{}) bool {
	ctx, cancel := context.WithTimeout(context.Background(), d)
	defer cancel()
	return For(ctx, done)
}

// IsClosed reports whether c is closed.
func IsClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Go runs f in a goroutine, and closes the channel that it returns when f has.
func Go(f func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	return done
}

// All reports whether every channel closed within d, and before ctx ended.
func All(ctx context.Context, d time.Duration, channels []<-chan struct{}) bool {
	ctx, cancel := context.WithTimeout(ctx, d)
	defer cancel()
	for _, done := range channels {
		if !For(ctx, done) {
			return false
		}
	}
	return true
}
