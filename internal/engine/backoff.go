package engine

import (
	"context"
	"math/rand/v2"
	"time"
)

const (
	firstBackoff   = 20 * time.Millisecond
	longestBackoff = 5 * time.Second
)

// backoff returns the wait after the given number of failures in a row. It is jittered, so that
// those who failed together do not return together.
func backoff(failures int) time.Duration {
	full := min(firstBackoff<<min(failures-1, 16), longestBackoff)
	return full/2 + rand.N(full/2)
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

// await reports whether done closed before ctx ended.
func await(ctx context.Context, done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-ctx.Done():
		return isClosed(done)
	}
}

// awaitFor reports whether done closed within d.
func awaitFor(d time.Duration, done <-chan struct{}) bool {
	ctx, cancel := context.WithTimeout(context.Background(), d)
	defer cancel()
	return await(ctx, done)
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// background runs f, and closes the channel that it returns when f has.
func background(f func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	return done
}
