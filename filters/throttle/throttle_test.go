package throttle

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/pipeline/pipeline/plugins/sdk/sdktest"
)

// passed gives the filter an event for each word, such as a@30 for the key a at second 30, and returns the
// words of those that it lets through.
func passed(t *testing.T, settings, words string) string {
	t.Helper()
	var events, kept []string
	for word := range strings.FieldsSeq(words) {
		key, at, _ := strings.Cut(word, "@")
		offset, _ := time.ParseDuration(at + "s")
		stamp := time.Unix(1_700_000_000, 0).Add(offset).Format(time.RFC3339)
		events = append(events, fmt.Sprintf(`{"@timestamp":%q,"k":%q,"message":%q}`, stamp, key, word))
	}
	results, err := sdktest.OpenFilter(t, Spec(), "key = '%{k}'\ndrop = true\n"+settings).Apply(events...)
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range results {
		kept = append(kept, e.Message().String())
	}
	return strings.Join(kept, " ")
}

func TestCounts(t *testing.T) {
	long := strings.Repeat("x", 100)
	for _, c := range []struct{ name, settings, in, want string }{
		{"each key has its own count", `after_count = 1`, "a@0 b@1 a@2 b@3", "a@0 b@1"},
		{"a range", "before_count = 2\nafter_count = 3", "a@1 a@2 a@3 a@4", "a@2 a@3"},
		{"periods begin at the key's first event", `after_count = 1`, "a@7 a@66 a@67 a@126 a@127", "a@7 a@67 a@127"},
		{"a late event counts in its own period", `after_count = 1`, "a@0 a@60 a@59 a@-1 a@-60 a@61", "a@0 a@60 a@-1"},
		{"none may pass", `after_count = 0`, "a@0", ""},
		{"long keys", `after_count = 1`, long + "a@0 " + long + "b@0 " + long + "a@1", long + "a@0 " + long + "b@0"},
		{"the idlest key is forgotten", "after_count = 1\nmax_counters = 2", "a@0 b@1 a@2 c@3 a@4 b@5", "a@0 b@1 c@3 b@5"},
		{"old counts expire", "after_count = 1\nperiod = '24h'\nmax_age = '1m'", "a@0 " + strings.Repeat("b@100 ", sweepEvery) + "a@101", "a@0 b@100 a@101"},
	} {
		if got := passed(t, c.settings, c.in); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
	if err := sdktest.Check(t, Spec(), "key = 'a'\nperiod = '1.5s'"); err == nil {
		t.Error("a period of 1.5s was accepted")
	}
}
