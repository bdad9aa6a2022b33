//go:build soak

package soak

import (
	"maps"
	"slices"

	"github.com/pipeline/pipeline/e2e/harness"
)

// gaplessKinds are the senders that write to a TCP connection and are never acknowledged. A kill may
// lose the end of what they sent, but nothing may be lost before an event that arrived.
var gaplessKinds = []string{"tcp", "tls", "gelf"}

// checkUnexpectedEvents judges the events that the daemon never promised to deliver: datagrams, those of
// requests that failed, and those of TCP connections to a daemon that was later killed. It runs after
// the last stop, since they may arrive after every expected event.
func (s *soak) checkUnexpectedEvents() {
	if report := s.oracle.Report(); report.Altered > 0 || report.Reordered > 0 {
		s.t.Errorf("after the last stop: %v", report)
	}
	totals := map[string]harness.StreamReport{}
	refusals := 0
	for stream, report := range s.oracle.Streams() {
		kind := s.kindOf(stream)
		if report.Skipped > 0 && slices.Contains(gaplessKinds, kind) {
			s.t.Errorf("%d events were lost from the middle of stream %d, of a %s sender", report.Skipped, stream, kind)
		}
		if first, refused := s.refused.Load(stream); refused {
			refusals++
			if report.Highest >= first.(int) {
				s.t.Errorf("event %d of stream %d, of a %s sender, was delivered although it got 429", report.Highest, stream, kind)
			}
		}
		total := totals[kind]
		total.Expected += report.Expected
		total.Unexpected += report.Unexpected
		totals[kind] = total
	}
	for _, kind := range slices.Sorted(maps.Keys(totals)) {
		total := totals[kind]
		s.t.Logf("%s senders: %d events expected, %d more delivered", kind, total.Expected, total.Unexpected)
	}
	s.t.Logf("%d requests got 429", refusals)
}
