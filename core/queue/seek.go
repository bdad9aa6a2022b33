package queue

import (
	"errors"
	"time"
)

// Target is where to seek: the earliest entry, the end, a time if that is not zero, or an offset.
type Target struct {
	Earliest, Latest bool
	Time             time.Time
	Offset           uint64
}

// Seek moves the queue in the WAL, and returns the offset that it goes on from.
func (q *Queue) Seek(Target) (uint64, error) {
	return 0, errors.New(`a memory queue keeps nothing to seek in: set queue = "wal"`)
}
