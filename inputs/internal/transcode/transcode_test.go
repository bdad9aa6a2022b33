package transcode

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/internal/inputtest"
	"github.com/pipeline/pipeline/inputs/internal/spool"
	"github.com/pipeline/pipeline/plugins/sdk"
)

func TestARecordIsTheSameEventHoweverItIsCutAndHoweverLittleRoomThereIs(t *testing.T) {
	to := inputtest.NewTarget(t)
	to.Stingy = true
	store := spool.New(sdk.Env{Memory: to.Memory, Dir: t.TempDir()})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Repeat(rapid.StringN(1, 20, -1).Draw(t, "text")+"\x01\"", rapid.IntRange(1, 300).Draw(t, "times"))
		const limit = 10_000
		r := NewRecord(store.NewFrame(), Writer{Limit: limit, Truncate: true})
		cut := rapid.IntRange(0, len(text)).Draw(t, "cut")
		r.Add([]byte(text[:cut]))
		r.End([]byte(text[cut:]))
		outcome := NoRoom
		for outcome == NoRoom {
			outcome, _ = r.Deliver(to, func(record []byte) error {
				r.Open('{')
				r.Key("message")
				r.String(record)
				r.Byte('}')
				return nil
			})
		}
		events := to.Events()
		got, whole := events[len(events)-1].Message().String(), `{"message":`+string(event.Text(text).AppendJSON(nil))+`}`
		switch {
		case len(whole) <= limit && (outcome != Taken || got != text):
			t.Fatalf("outcome %d, and %q", outcome, got)
		case len(whole) > limit && (outcome != Oversized || len(got) < limit-4 || len(got) > limit || !strings.HasPrefix(whole, got)):
			t.Fatalf("outcome %d, and %d bytes of an oversized event", outcome, len(got))
		}
	})
}

func TestATimeIsSpelledAsEventsSpellIt(t *testing.T) {
	w := Writer{room: make([]byte, 64)}
	for _, nanoseconds := range []int64{0, 1, 1e3, 1e6, 1e9 + 120e6, 1700000000123456789, 1700000000123456000} {
		w.size = 0
		w.Time(time.Unix(0, nanoseconds))
		if want := event.Timestamp(nil, time.Unix(0, nanoseconds)).AppendJSON(nil); string(w.Since(0)) != string(want) {
			t.Errorf("got %s, want %s", w.Since(0), want)
		}
	}
}

func TestAStringIsSpelledAsEventsSpellItWhateverFollowsItInMemory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		all := rapid.SliceOf(rapid.SampledFrom([]byte("aaaa !#[]\"\\\n\x00\x1f\x7f\xa2\xdc\xff"))).Draw(t, "bytes")
		text := all[:rapid.IntRange(0, len(all)).Draw(t, "length")]
		w := Writer{room: make([]byte, rapid.IntRange(0, 200).Draw(t, "room"))}
		w.String(text)
		want := event.TextBytes(text).AppendJSON(nil)
		if w.Len() != len(want) || string(w.Since(0)) != string(want[:min(len(want), len(w.room))]) {
			t.Fatalf("got %q of %d bytes, want %q", w.Since(0), w.Len(), want)
		}
	})
}

func FuzzObjects(f *testing.F) {
	f.Add(` { "a" : [1, {"}":"\"}"}] , "b":null}`, 3)
	f.Fuzz(func(t *testing.T, text string, cut int) {
		object := Trim([]byte(text))
		var want map[string]json.RawMessage
		if !IsObject(object) {
			return
		}
		if err := json.Unmarshal(object, &want); err != nil {
			t.Fatal(err)
		}
		got := map[string]json.RawMessage{}
		for key, value := range Members(object) {
			var name string
			_ = json.Unmarshal(slices.Concat([]byte(`"`), key, []byte(`"`)), &name)
			got[name] = value
		}
		for name := range want {
			if string(got[name]) != string(want[name]) || len(got) != len(want) {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
		var c Cutter
		cut = int(uint(cut) % uint(len(object)))
		if c.Cut(object[:cut]) != -1 || c.Cut(slices.Concat(object[cut:], []byte("{}"))) != len(object)-cut {
			t.Fatalf("the end of %s was not found", object)
		}
	})
}
