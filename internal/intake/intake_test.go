package intake

import (
	"log/slog"
	"strings"
	"testing"
)

func TestATruncatedEventIsNotLoggedAsDropped(t *testing.T) {
	for reason, want := range map[string]string{Truncated: "events were truncated", "MALFORMED": "input was dropped"} {
		var text strings.Builder
		LogDropped(slog.New(slog.NewTextHandler(&text, nil)), reason, 1)
		if !strings.Contains(text.String(), `msg="`+want) {
			t.Errorf("%s is logged as %s", reason, &text)
		}
	}
}
