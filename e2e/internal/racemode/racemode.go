// Package racemode tells end-to-end tests whether their daemons are built for the race detector.
package racemode

import "os"

// Enabled reports whether PIPELINE_TEST_RACE is set, as `make test-race` does. Every daemon then runs
// under the race detector, and its memory and CPU time say nothing about the real one's.
func Enabled() bool { return os.Getenv("PIPELINE_TEST_RACE") != "" }
