package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/internal/admin"
)

// previewReplay only reads, so even a daemon that knows no dry run changes nothing.
func previewReplay(ctx context.Context, client *admin.Client, pipeline, output string, refilter bool) error {
	lines, err := client.DeadLetters(ctx, pipeline, url.Values{"output": {output}, "refilter": {strconv.FormatBool(refilter)}})
	if err != nil {
		return err
	}
	totals := &dryRunTotals{refilter: refilter, queued: map[string]int64{}}
	if err := lines.Print(io.MultiWriter(os.Stdout, totals), 0); err != nil {
		return err
	}
	fmt.Fprint(os.Stderr, totals.describe())
	return nil
}

// dryRunTotals adds up the lines of a dry run.
type dryRunTotals struct {
	refilter    bool
	deadLetters int64
	queued      map[string]int64 // events, by output
	failed      int64
	dropped     int64
	kept        int64
	warned      int64
}

// Write takes one whole line, as [admin.Lines.Print] writes them.
func (t *dryRunTotals) Write(text []byte) (int, error) {
	var line struct {
		Output       string
		Results      []struct{ Outputs []string }
		Failures     []struct{}
		Warnings     []string
		Kept, Repeat bool
	}
	if err := json.Unmarshal(text, &line); err != nil {
		return 0, fmt.Errorf("cannot read the daemon's answer: %w", err)
	}
	t.deadLetters++
	switch {
	case !t.refilter:
		t.queued[line.Output]++
	case line.Repeat:
	case line.Kept:
		t.kept++
	case len(line.Results) == 0:
		t.dropped++
	case len(line.Failures) > 0:
		t.failed++
	}
	if len(line.Warnings) > 0 {
		t.warned++
	}
	for _, result := range line.Results {
		for _, output := range result.Outputs {
			t.queued[output]++
		}
	}
	return len(text), nil
}

func (t *dryRunTotals) describe() string {
	var text strings.Builder
	fmt.Fprintf(&text, "This was a dry run of %s: nothing was sent or deleted.\n", admin.Count(t.deadLetters, "dead letter"))
	for _, output := range slices.Sorted(maps.Keys(t.queued)) {
		fmt.Fprintf(&text, "  A replay would queue %s for output %q.\n", admin.Count(t.queued[output], "event"), output)
	}
	report := func(format string, deadLetters int64) {
		if deadLetters > 0 {
			fmt.Fprintf(&text, format, admin.Count(deadLetters, "dead letter"))
		}
	}
	report("  A filter would still fail on %s. See \"failures\" in the lines above.\n", t.failed)
	report("  The filters would drop %s.\n", t.dropped)
	report("  It would keep %s, marked \"kept\" in the lines above.\n", t.kept)
	report("  There are \"warnings\" for %s in the lines above.\n", t.warned)
	return text.String()
}
