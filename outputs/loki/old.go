package loki

import (
	"encoding/json"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/pipeline/pipeline/outputs/internal/httpclient"
)

// Loki answers 400 if it has discarded any entry of a request, and stores the others. Splitting finds
// the entries at fault whatever the reason, but takes two requests for each. Old entries come by the
// thousand, so those are picked out by the cutoff that Loki's answer gives.

var oldestAcceptable = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(timestamp too old|too far behind)[^\n]*?oldest acceptable timestamp is: (\d[\dT:.+Z-]+[\dZ])`)
})

// rejectOld makes dead letters of the events that a refusal calls too old, and reports whether there were
// any. The others are then sent again, since Loki names only some faults, and ignores an entry that it has.
func (r *round) rejectOld(t *tenant, part httpclient.Part, err error) (found bool) {
	refusal, _ := errors.AsType[*httpclient.StatusError](err)
	words := string(refusal.Body)
	match := oldestAcceptable().FindStringSubmatch(words)
	if match == nil {
		return false
	}
	cutoff, unreadable := time.Parse(time.RFC3339, match[2])
	if unreadable != nil {
		return false
	}
	reason := "Loki refuses the entry: " + match[1] + "; the oldest acceptable timestamp is " + match[2]
	for _, s := range t.streams {
		// A tenant has one limit on age, and each stream its own on being behind its newest entry.
		if match[1] == "too far behind" && !mentionsStream(words, s) {
			continue
		}
		for at, e := range r.unsettled(s, part) {
			if e.Time().Before(cutoff) {
				part.Reject(at, reason)
				found = true
			}
		}
	}
	return found
}

// mentionsStream reports whether Loki's words have every label of a stream. It may have added others.
func mentionsStream(words string, s stream) bool {
	var labels map[string]string
	_ = json.Unmarshal([]byte(s.labels), &labels) // we wrote it
	for name, value := range labels {
		pair := name + "=" + strconv.Quote(value)
		if !strings.Contains(words, "{"+pair) && !strings.Contains(words, " "+pair) {
			return false
		}
	}
	return true
}
