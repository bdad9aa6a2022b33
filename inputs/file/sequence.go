package file

import (
	"slices"
	"time"
)

// longestOverlap is how long a writer is taken to go on with a rotated file after the last write to the next one. A
// file that was last written longer before that is a leftover, whatever its name.
const longestOverlap = time.Minute

// isLaterByName reports whether the names of two siblings show that one is a later rotation than the other, and
// nothing else speaks against it. Either may be the zero value. Times alone do not always show the order: the last
// writes to two files can fall in one tick of the clock, and compressing a file loses its time of birth.
func isLaterByName(later, earlier sibling, siblings []sibling) bool {
	switch {
	case !followsOn(later, earlier) || later.modified < earlier.modified-int64(longestOverlap):
		return false
	case !later.name.counted:
		// A count can follow the date, and then only names of one length sort as text.
		sortable := earlier.name.date != "" && len(later.name.digits) == len(earlier.name.digits)
		return sortable && later.name.date > earlier.name.date
	case !hasLowerCount(later, earlier):
		return false
	case !isGzipName(earlier.path) && later.bornBefore(earlier.born):
		return false
	}
	// Some programs count upwards, so a lower count needs more evidence.
	onlyEarlierIsCompressed := isGzipName(earlier.path) && !isGzipName(later.path)
	if onlyEarlierIsCompressed || later.modified == earlier.modified {
		return true
	}
	// If any lower count was written later, the counts run downwards.
	return slices.ContainsFunc(siblings, func(other sibling) bool {
		return other.written > earlier.modified && hasLowerCount(other, earlier)
	})
}

// previousByName returns the rotation that the names put just before another, or the zero value.
func previousByName(next sibling, siblings []sibling) sibling {
	var previous sibling
	for _, other := range siblings {
		if isLaterByName(next, other, siblings) && (previous.path == "" || newestNameFirst(&other, &previous) < 0) {
			previous = other
		}
	}
	return previous
}

func hasLowerCount(a, b sibling) bool {
	return a.name.counted && a.name.scheme == b.name.scheme && newestNameFirst(&a, &b) < 0
}
