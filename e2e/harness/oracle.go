package harness

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"sync"
)

// Oracle numbers events, and reports those that are missing, repeated, altered or out of order.
// Events belong to streams, such as connections, within which order must be kept. It is safe for
// concurrent use.
type Oracle struct {
	mu      sync.Mutex
	streams map[int]*stream
	report  Report
}

type stream struct {
	issued, highest int
	marks           []mark
}

type mark uint8

const (
	expected mark = 1 << iota
	seen
)

// Report counts what an oracle has seen.
type Report struct {
	// Expected events must arrive. Delivered counts each event once, whether or not it was expected.
	Expected, Delivered int
	// Missing events are expected and not delivered, and Unexpected ones the reverse.
	Missing, Unexpected int
	// Altered lines hold no event as it was issued. Reordered events first came after a later one.
	Repeated, Altered, Reordered int

	examples []string // the first few faults
}

// NewOracle returns an oracle that has issued nothing.
func NewOracle() *Oracle { return &Oracle{streams: map[int]*stream{}} }

const (
	opening = "~ev~"
	closing = '~'
	filler  = "abcdefghijklmnopqrstuvwxyz0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

// appendEvent spells an event with characters that need no escape in JSON. Its filler depends on
// its numbers, so that bytes from another event show.
func appendEvent(dst []byte, stream, number, size int) []byte {
	start := len(dst)
	dst = append(dst, opening...)
	for _, n := range []int{stream, number, size} {
		dst = append(strconv.AppendInt(dst, int64(n), 10), '.')
	}
	for at := (stream*31 + number) % len(filler); len(dst)-start < size-1; at = 0 {
		dst = append(dst, filler[at:min(len(filler), at+size-1-(len(dst)-start))]...)
	}
	return append(dst, closing)
}

// Issue appends the text of a stream's next event, size bytes long or a little more if that is
// under 30, with no newline. It need not arrive until [Oracle.Expect] says so.
func (o *Oracle) Issue(dst []byte, streamID, size int) (text []byte, number int) {
	o.mu.Lock()
	s := o.streams[streamID]
	if s == nil {
		s = &stream{highest: -1}
		o.streams[streamID] = s
	}
	number, s.issued, s.marks = s.issued, s.issued+1, append(s.marks, 0)
	o.mu.Unlock()
	return appendEvent(dst, streamID, number, size), number
}

// Expect says that count events of a stream, from the given number on, must arrive: they were
// acknowledged, or written whole.
func (o *Oracle) Expect(streamID, first, count int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	marks := o.streams[streamID].marks[first : first+count]
	for i, m := range marks {
		marks[i] |= expected
		switch m {
		case 0:
			o.report.Expected++
			o.report.Missing++
		case seen:
			o.report.Expected++
			o.report.Unexpected--
		}
	}
}

// Lines issues count events as lines, and returns them with the function that expects them.
func (o *Oracle) Lines(streamID, count, size int) (lines []byte, expect func()) {
	lines, last := make([]byte, 0, count*(size+1)), 0
	for range count {
		lines, last = o.Issue(lines, streamID, size)
		lines = append(lines, '\n')
	}
	return lines, func() { o.Expect(streamID, last+1-count, count) }
}

// Observe takes a delivered line, which holds one event's text, alone or inside JSON.
func (o *Oracle) Observe(line []byte) {
	streamID, number, intact := parseEvent(line)
	o.mu.Lock()
	defer o.mu.Unlock()
	r, s := &o.report, o.streams[streamID]
	switch {
	case !intact || s == nil || number >= s.issued:
		r.note(&r.Altered, "altered: %.200q", line)
		return
	case s.marks[number]&seen != 0:
		r.note(&r.Repeated, "repeated: event %d of stream %d", number, streamID)
		return
	case number < s.highest:
		r.note(&r.Reordered, "out of order: event %d of stream %d came after %d", number, streamID, s.highest)
	}
	r.Delivered++
	if s.marks[number] == expected {
		r.Missing--
	} else {
		r.Unexpected++
	}
	s.marks[number] |= seen
	s.highest = max(s.highest, number)
}

// ObserveLines observes each line of a text.
func (o *Oracle) ObserveLines(text []byte) {
	for line := range bytes.Lines(text) {
		o.Observe(line)
	}
}

func parseEvent(line []byte) (stream, number int, intact bool) {
	start := bytes.Index(line, []byte(opening))
	if start < 0 {
		return 0, 0, false
	}
	var numbers [3]int
	rest := line[start+len(opening):]
	for i := range numbers {
		digits, after, _ := bytes.Cut(rest, []byte("."))
		n, err := strconv.ParseUint(string(digits), 10, 31)
		if err != nil {
			return 0, 0, false
		}
		numbers[i], rest = int(n), after
	}
	if numbers[2] > len(line) {
		return 0, 0, false
	}
	var space [1024]byte
	want := appendEvent(space[:0], numbers[0], numbers[1], numbers[2])
	// A second event on the line means that a line was split and joined to another.
	intact = bytes.HasPrefix(line[start:], want) && !bytes.Contains(line[start+len(want):], []byte(opening))
	return numbers[0], numbers[1], intact
}

func (r *Report) note(count *int, format string, args ...any) {
	*count++
	if *count <= 3 {
		r.examples = append(r.examples, fmt.Sprintf(format, args...))
	}
}

// StreamReport counts what an oracle has seen of one stream.
type StreamReport struct {
	// These are as in a [Report].
	Expected, Missing, Unexpected int
	// Skipped events have not arrived although a later one has, whether or not they were expected.
	Skipped int
	// Highest is the highest number that has arrived, or -1.
	Highest int
}

// Streams returns the counts so far for each stream.
func (o *Oracle) Streams() map[int]StreamReport {
	o.mu.Lock()
	defer o.mu.Unlock()
	reports := map[int]StreamReport{}
	for id, s := range o.streams {
		reports[id] = s.report()
	}
	return reports
}

func (s *stream) report() StreamReport {
	r := StreamReport{Highest: s.highest}
	for number, m := range s.marks {
		switch m {
		case expected | seen:
			r.Expected++
		case expected:
			r.Expected++
			r.Missing++
		case seen:
			r.Unexpected++
		}
		if m&seen == 0 && number < s.highest {
			r.Skipped++
		}
	}
	return r
}

// Report returns the counts so far.
func (o *Oracle) Report() Report {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.report
}

func (r Report) String() string {
	return fmt.Sprintf("%d expected, %d delivered: %d missing, %d unexpected, %d repeated, %d altered, %d out of order %s",
		r.Expected, r.Delivered, r.Missing, r.Unexpected, r.Repeated, r.Altered, r.Reordered, strings.Join(r.examples, "; "))
}

// AtLeastOnce waits for every expected event, and fails the test if there were none, or if any was
// altered or first came out of order.
func (o *Oracle) AtLeastOnce(t T) Report {
	t.Helper()
	defer func() { t.Logf("oracle: %v", o.Report()) }()
	Eventually(t, "every expected event", func() bool { r := o.Report(); return r.Missing == 0 || r.Altered > 0 })
	r := o.Report()
	if r.Expected == 0 || r.Altered > 0 || r.Reordered > 0 {
		t.Fatalf("events must arrive whole and in order")
	}
	return r
}

// ExactlyOnce is [Oracle.AtLeastOnce], and also fails on a repeat or an event that was not expected.
func (o *Oracle) ExactlyOnce(t T) Report {
	t.Helper()
	r := o.AtLeastOnce(t)
	if r.Repeated > 0 || r.Unexpected > 0 {
		t.Fatalf("events must arrive once, and only if they were taken")
	}
	return r
}
