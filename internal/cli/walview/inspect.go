package walview

import (
	"bytes"
	"fmt"
	"log/slog"
	"strconv"
	"text/tabwriter"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/wal"
)

// Report is what a WAL holds, with every checksum checked.
type Report struct {
	Dir      string `json:"dir"`
	Segments int    `json:"segments"`
	Bytes    int64  `json:"bytes"`
	// Entries and Events count what is sound.
	Entries     int    `json:"entries"`
	Events      uint64 `json:"events"`
	FirstOffset uint64 `json:"first_offset"`
	NextOffset  uint64 `json:"next_offset"`
	// Oldest and Newest are times of receipt.
	Oldest  time.Time `json:"oldest,omitzero"`
	Newest  time.Time `json:"newest,omitzero"`
	Outputs []Output  `json:"outputs"`
	Writers []Writer  `json:"writers"`
	Corrupt []Gap     `json:"corrupt"`
}

// Output is a saved cursor.
type Output struct {
	Name      string `json:"name"`
	Committed uint64 `json:"committed"`
	Lag       uint64 `json:"lag"`
}

// Writer is how far a writer has got. The local writer has no name.
type Writer struct {
	Name     string    `json:"name"`
	Epoch    uint64    `json:"epoch"`
	Sequence uint64    `json:"sequence"`
	Time     time.Time `json:"time,omitzero"`
	Frontier time.Time `json:"frontier,omitzero"`
}

func timeOf(nanoseconds int64) time.Time {
	if nanoseconds == 0 {
		return time.Time{}
	}
	return time.Unix(0, nanoseconds).UTC()
}

// Inspect reads all of a WAL. The logger is told what recovery would do about any damage.
func Inspect(dir string, logger *slog.Logger) (*Report, error) {
	log, err := open(dir, logger)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	status := log.Status()
	r := &Report{
		Dir: dir, Segments: status.Segments, Bytes: status.Size, FirstOffset: status.First.Offset, NextOffset: status.End.Offset,
		Outputs: []Output{}, Writers: []Writer{}, Corrupt: []Gap{},
	}
	for _, name := range log.CursorNames() {
		c, _ := log.Cursor(name)
		r.Outputs = append(r.Outputs, Output{name, c.Offset, r.NextOffset - min(max(c.Offset, r.FirstOffset), r.NextOffset)})
	}
	for _, w := range log.Writers() {
		r.Writers = append(r.Writers, Writer{w.Last.Writer, w.Last.Epoch, w.Last.Sequence, timeOf(w.Last.Time), timeOf(w.SafeTime)})
	}
	if status.Lost > 0 { // nothing has been read yet, so these are missing from the start
		r.Corrupt = append(r.Corrupt, Gap{First: r.FirstOffset - uint64(status.Lost), Next: r.FirstOffset})
	}
	gaps, err := walk(log, status.First, r.count)
	r.Corrupt = append(r.Corrupt, gaps...)
	return r, err
}

func (r *Report) count(e *wal.Entry, _ event.Span) error {
	if e.Count == 0 {
		return nil
	}
	received := timeOf(e.Stamp.Time)
	if r.Entries == 0 || received.Before(r.Oldest) {
		r.Oldest = received
	}
	if received.After(r.Newest) {
		r.Newest = received
	}
	r.Entries = r.Entries + 1
	r.Events = r.Events + uint64(e.Count)
	return nil
}

// String returns the report as text for a terminal.
func (r *Report) String() string {
	var text bytes.Buffer
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "wal\t%s\n", printable(r.Dir))
	fmt.Fprintf(w, "segments\t%d (%d bytes)\n", r.Segments, r.Bytes)
	fmt.Fprintf(w, "entries\t%d\nevents\t%d\n", r.Entries, r.Events)
	fmt.Fprintf(w, "offsets\tfirst %d, next %d\n", r.FirstOffset, r.NextOffset)
	if r.Events > 0 {
		fmt.Fprintf(w, "received\t%s to %s\n", clock(r.Oldest), clock(r.Newest))
	}
	if len(r.Corrupt) == 0 {
		fmt.Fprintln(w, "checksums\tok")
	}
	for _, gap := range r.Corrupt {
		fmt.Fprintf(w, "corrupt\toffsets %d to %d\n", gap.First, gap.Next-1)
	}
	if len(r.Outputs) > 0 {
		fmt.Fprintln(w, "\nOUTPUT\tCOMMITTED\tLAG")
	}
	for _, o := range r.Outputs {
		fmt.Fprintf(w, "%s\t%d\t%d\n", printable(o.Name), o.Committed, o.Lag)
	}
	if len(r.Writers) > 0 {
		fmt.Fprintln(w, "\nWRITER\tEPOCH\tSEQUENCE\tTIME\tFRONTIER")
	}
	for _, writer := range r.Writers {
		name := printable(writer.Name)
		if writer.Name == "" {
			name = "(local)"
		}
		fmt.Fprintf(w, "%s\t%d\t%d\t%s\t%s\n", name, writer.Epoch, writer.Sequence, clock(writer.Time), clock(writer.Frontier))
	}
	_ = w.Flush() // a buffer takes everything
	return text.String()
}

func clock(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.Format("2006-01-02T15:04:05.000Z")
}

// printable quotes a name that a terminal would act on. Senders choose the writers' names.
func printable(name string) string {
	if quoted := strconv.Quote(name); quoted[1:len(quoted)-1] != name {
		return quoted
	}
	return name
}
