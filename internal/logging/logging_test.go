package logging

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestWarningsAreLimitedByReasonAndSayHowManyWereHeldBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		log := New(&out, false, slog.LevelInfo)
		for range 100 {
			log.Warn("refused", "reason", "A")
			log.Warn("refused", "reason", "B")
			log.Info("news")
		}
		time.Sleep(window)
		log.Warn("refused", "reason", "A")
		log.WarnContext(Unlimited(), "refused", "reason", "A")
		for text, want := range map[string]int{"reason=A": 3, "reason=B": 1, "news": 100, "reason=A held_back=99\n": 1} {
			if got := strings.Count(out.String(), text); got != want {
				t.Errorf("%q was logged %d times, want %d", text, got, want)
			}
		}
	})
}

func TestThousandPipelinesDoNotFloodTheLog(t *testing.T) {
	var out bytes.Buffer
	log := New(&out, true, slog.LevelInfo)
	for pipeline := range 1000 {
		log.With("pipeline", pipeline).Warn("stuck")
	}
	if got := strings.Count(out.String(), `"msg":"stuck"`); got != sourcesPerWindow {
		t.Errorf("got %d warnings, want %d", got, sourcesPerWindow)
	}
}

func TestLongWarningsAreLoggedWholeButNotKept(t *testing.T) {
	var out bytes.Buffer
	log, long := New(&out, false, slog.LevelInfo), strings.Repeat("x", 8<<10)
	log.Warn(long, "reason", long)
	if got := strings.Count(out.String(), long); got != 2 {
		t.Errorf("the text was logged whole %d times, want 2", got)
	}
	for k := range log.Handler().(*limited).history.kinds {
		if kept := len(k.message) + len(k.reason); kept > 2*maxKindText {
			t.Errorf("%d bytes are kept", kept)
		}
	}
}
