package cli

import (
	"fmt"
	"testing"
)

func TestADryRunAddsUpEverySortOfLine(t *testing.T) {
	totals := &dryRunTotals{refilter: true, queued: map[string]int64{}}
	for _, line := range []string{
		`{"output":"a","results":[{"event":{},"outputs":["a","b"]},{"event":{},"outputs":["a"]}]}`,
		`{"output":"a","results":[{"event":{},"outputs":["a"]}],"failures":[{"filter":"grok"}],"warnings":["twice"]}`,
		`{"output":"a","results":[]}`,
		`{"output":"a","results":[{"event":{},"outputs":[]}],"kept":true}`,
		`{"output":"b","results":[],"repeat":true}`,
	} {
		if _, err := fmt.Fprintln(totals, line); err != nil {
			t.Fatal(err)
		}
	}
	const want = `This was a dry run of 5 dead letters: nothing was sent or deleted.
  A replay would queue 3 events for output "a".
  A replay would queue 1 event for output "b".
  A filter would still fail on 1 dead letter. See "failures" in the lines above.
  The filters would drop 1 dead letter.
  It would keep 1 dead letter, marked "kept" in the lines above.
  There are "warnings" for 1 dead letter in the lines above.
`
	if got := totals.describe(); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
