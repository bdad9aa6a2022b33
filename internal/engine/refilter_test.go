package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/queue"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// refilterRig has a filter "parse" that fails until fixed is set, and outputs that accept everything but for
// "strict", which rejects events with tags.
type refilterRig struct {
	*rig
	fixed, down atomic.Bool
	delivered   *transcript // output:message
}

const strictOutput = `{ type = 'fake', name = 'strict', id = 'strict' }`

func refilterKeys(outputs string, filters ...string) string {
	keys := "input = [{ type = 'fake' }]\noutput = [" + outputs + "]\n"
	return keys + strings.TrimPrefix(withFilters(filters...), relay)
}

// startRefilterRig returns once the events "a" and "b" are dead letters.
func startRefilterRig(base *rig, outputs string) *refilterRig {
	r := &refilterRig{rig: base, delivered: new(transcript)}
	r.logLevel = slog.LevelError
	r.stateless("parse", func(_ context.Context, e *event.Event) error {
		if r.fixed.Load() {
			e.Set(event.PathOf("parsed"), event.Boolean(true))
		} else {
			e.Fail(nil, "_grokparsefailure")
		}
		return nil
	})
	r.write = func(_ context.Context, id string, d *sdk.Delivery) error {
		if r.down.Load() {
			return errors.New("down")
		}
		for e := range d.Events() {
			if id == "strict" && e.Get(event.PathOf("tags")).Exists() {
				return sdk.Permanent(errors.New("tagged"))
			}
			r.delivered.add(id + ":" + e.Message().String())
		}
		return nil
	}
	r.configure("", refilterKeys(outputs, "parse"))
	r.start()
	r.sink.Emit(r.line("a", "b"), nil)
	r.expectDeadLetters(2)
	r.delivered = new(transcript)
	r.fixed.Store(true)
	return r
}

func (r *refilterRig) expectDeadLetters(want int) {
	r.t.Helper()
	time.Sleep(time.Minute)
	synctest.Wait()
	held := 0
	files, _ := filepath.Glob(filepath.Join(r.dataDir, "dead-letters", "main", "*.dead"))
	err := r.DeadLetters("main", "", func(queue.DeadLetter) error {
		held++
		return nil
	})
	if err != nil || held != want || (len(files) == 0) != (want == 0) {
		r.t.Errorf("%d dead letters in %d files, want %d (%v)", held, len(files), want, err)
	}
}

func (r *refilterRig) refilter() RefilterCounts {
	r.t.Helper()
	counts, err := r.Refilter(r.t.Context(), "main", Refiltering{})
	if err != nil {
		r.t.Fatal(err)
	}
	return counts
}

func TestRefilteredEventsGoToEveryOutputThatWantsThem(t *testing.T) {
	output := func(name, when string) string {
		return `{ type = 'fake', name = '` + name + `', id = '` + name + `', ` + when + ` }`
	}
	archive := ", " + output("archive", "version = 1")
	for _, c := range []struct {
		name, before, after string
		want                string
		kept                int
	}{
		{"an output that may have had them", strictOutput + archive, "", "archive:a archive:b strict:a strict:b", 0},
		{"an output that declines replays", strictOutput + ", " + output("archive", "when = '@metadata.refiltered != true'"), "", "strict:a strict:b", 0},
		{"a condition that is met only now", strictOutput + ", " + output("good", "when = 'parsed == true'"), "",
			"good:a good:b strict:a strict:b", 0},
		{"a new output", strictOutput, strictOutput + ", " + output("new", "version = 1"), "new:a new:b strict:a strict:b", 0},
		{"the output is gone", strictOutput, output("renamed", "version = 1"), "renamed:a renamed:b", 0},
		{"a corrected condition", strictOutput + ", " + output("other", `when = 'message == "z"'`),
			strictOutput + ", " + output("other", `when = 'message == "a"'`), "other:a strict:a strict:b", 0},
		{"a changed condition", strictOutput + ", " + output("other", "when = 'false'"),
			output("strict", "when = 'false'") + ", " + output("other", "when = 'true'"), "other:a other:b", 0},
		{"a condition on a field that was not kept", output("strict", `when = 'message != nil', fields = ["tags"]`) + archive, "", "strict: strict:", 0},
		{"nobody wants one", strictOutput, output("strict", `when = 'message == "a"'`), "strict:a", 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, base *rig) {
				r := startRefilterRig(base, c.before)
				if c.after != "" {
					r.reload(refilterKeys(c.after, "parse"))
				}
				if counts := r.refilter(); counts.DeadLetters != 2 || counts.Kept != c.kept {
					t.Errorf("got %+v", counts)
				}
				r.expectDeadLetters(c.kept)
				if got := strings.Join(slices.Sorted(slices.Values(r.delivered.all())), " "); got != c.want {
					t.Errorf("got %q, want %q", got, c.want)
				}
				r.stopClean()
			})
		})
	}
}

func TestAnEventThatTwoOutputsRejectedIsReplayedOnce(t *testing.T) {
	inBubble(t, func(t *testing.T, base *rig) {
		r := startRefilterRig(base, strictOutput)
		r.fixed.Store(false)
		r.reload(refilterKeys(strictOutput+`, { type = 'fake', name = 'second', id = 'strict' },
			{ type = 'fake', name = 'good', id = 'good', when = 'parsed == true' }`, "parse"))
		r.sink.Emit(r.line("c", "c"), nil)
		r.expectDeadLetters(6)
		r.fixed.Store(true)
		if counts := r.refilter(); counts.Repeats != 2 || fmt.Sprint(counts.Queued) != "map[good:4 second:4 strict:4]" {
			t.Errorf("got %+v", counts)
		}
		r.expectDeadLetters(0)
		r.stopClean()
	})
}

func TestADeadLetterIsKeptWithItsReasonThoughTheStoreIsFull(t *testing.T) {
	inBubble(t, func(t *testing.T, base *rig) {
		r := startRefilterRig(base, strictOutput)
		r.fixed.Store(false)
		const small = "dead_letters.max_size = '1MiB'\n"
		r.reload(small + refilterKeys(strictOutput, "parse"))
		long := strings.Repeat("x", 32<<10)
		for range 32 {
			r.sink.Emit(r.line(long), nil)
			time.Sleep(time.Second)
		}
		r.reload(small + refilterKeys(`{ type = 'fake', name = 'strict', id = 'strict', when = 'false' }`, "parse"))
		if counts := r.refilter(); counts.Kept != 34 {
			t.Errorf("got %+v", counts)
		}
		r.expectDeadLetters(34)
		err := r.DeadLetters("main", "", func(deadLetter queue.DeadLetter) error {
			if deadLetter.Reason != "tagged" {
				return errors.New("the reason is " + deadLetter.Reason)
			}
			return nil
		})
		if err != nil {
			t.Error(err)
		}
		r.stopClean()
	})
}

func TestRefilteredDeadLettersStayOnDiskUntilTheyAreDelivered(t *testing.T) {
	inBubble(t, func(t *testing.T, base *rig) {
		r := startRefilterRig(base, strictOutput)
		r.down.Store(true)
		r.refilter()
		time.Sleep(time.Minute)
		if files, _ := filepath.Glob(filepath.Join(r.dataDir, "dead-letters", "main", "*.dead")); len(files) != 1 {
			t.Errorf("the files are %q", files)
		}
		r.down.Store(false)
		r.expectDeadLetters(0)
		r.delivered.expect(t, "strict:a", "strict:b")
		r.stopClean()
	})
}

func TestADryRunAndAFilterThatCannotWorkLeaveTheDeadLetters(t *testing.T) {
	inBubble(t, func(t *testing.T, base *rig) {
		r := startRefilterRig(base, strictOutput)
		seen := r.counter("count", 0)
		r.stateless("blocking", func(context.Context, *event.Event) error { return errors.New("no server") })
		r.reload(refilterKeys(strictOutput, "parse", "count", "blocking"))
		var previews []string
		_, err := r.Refilter(t.Context(), "main", Refiltering{Preview: func(p Preview) error {
			previews = append(previews, fmt.Sprint(p.Events[0].Get(event.PathOf("parsed")), p.Outputs, p.Skipped))
			return nil
		}})
		if want := "true [[strict]] [count blocking]"; err != nil || !slices.Equal(previews, []string{want, want}) {
			t.Errorf("got %q (%v)", previews, err)
		}
		seen.expect(t)
		r.expectCounts(0, 2, 2, 0)

		if _, err := r.Refilter(t.Context(), "main", Refiltering{}); err == nil || !strings.Contains(err.Error(), `filter "blocking" reported a temporary failure: no server`) {
			t.Errorf("got %v", err)
		}
		r.expectDeadLetters(2)
		r.delivered.expect(t)

		r.reload(refilterKeys(strictOutput, "parse", "count"))
		r.refilter()
		r.expectDeadLetters(0)
		r.expectCounts(0, 4, 2, 0)
		r.delivered.expect(t, "strict:a", "strict:b")
		r.stopClean()
	})
}
