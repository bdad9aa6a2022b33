package lines

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/inputs/internal/codec"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type failer interface{ Fatalf(string, ...any) }

func newCodec(t failer, limit int, rule *codec.Multiline) *codec.Format {
	settings := codec.StreamSettings{Settings: codec.Settings{MaxEventSize: sdk.Size(limit)}, Multiline: rule}
	if rule != nil {
		settings.Codec = "multiline"
	}
	c, err := settings.Format()
	if err != nil {
		t.Fatalf("%v", err)
	}
	return c
}

func drawRule(t *rapid.T) *codec.Multiline {
	if !rapid.Bool().Draw(t, "joins") {
		return nil
	}
	return &codec.Multiline{Pattern: "^a", Negate: rapid.Bool().Draw(t, "negate"), FlushAfter: time.Second,
		What: rapid.SampledFrom([]string{"previous", "next"}).Draw(t, "what"), MaxLines: rapid.IntRange(2, 5).Draw(t, "max_lines")}
}

// follow cuts a file that grows by the given steps, and then ends. Only the cursor is kept in between, and
// refuse says when there is no room.
func follow(f *Format, file string, step func() int, refuse func() bool) (events []Event) {
	var cursor Cursor
	order := f.codec.ByteOrder([]byte(file))
	for size := 0; cursor.Offset < int64(len(file)); {
		size = min(size+step(), len(file))
		end := min(size, int(cursor.Offset)+f.LargestWindow(order))
		data := []byte(file[cursor.Offset:end])
		w := Window{Data: data, Order: order, Full: len(data) == f.LargestWindow(order), Final: end == len(file)}
		f.Cut(&w, &cursor, func(e *Event) bool {
			if refuse() {
				return false
			}
			events = append(events, *e)
			events[len(events)-1].Text = slices.Clone(e.Text)
			return true
		})
	}
	return events
}

func followAtRandom(t *rapid.T, f *Format, file string) []Event {
	return follow(f, file, func() int { return rapid.IntRange(1, 60).Draw(t, "step") },
		func() bool { return rapid.IntRange(0, 4).Draw(t, "room") == 4 })
}

type heapTarget struct{ batch *event.Batch }

func (h heapTarget) Room(int) *event.Batch { return h.batch }

// streamed returns the messages that the codec makes of the same bytes on a connection.
func streamed(c *codec.Format, text string) (messages []string) {
	target := heapTarget{event.NewHeapBatch(0)}
	decoder := c.NewDecoder(target, nil)
	decoder.Decode([]byte(text))
	decoder.Finish()
	for e := range event.Events(target.batch.Span()) {
		messages = append(messages, e.Message().String())
	}
	return messages
}

func textsOf(events []Event, stream Stream) (texts []string) {
	for _, e := range events {
		if e.Stream == stream {
			texts = append(texts, string(e.Text))
		}
	}
	return texts
}

func TestAFileGivesTheEventsOfAStreamHoweverItIsRead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := newCodec(t, 24, drawRule(t))
		file := strings.Join(rapid.SliceOf(rapid.StringMatching(`[ab]{0,9}\r?`)).Draw(t, "lines"), "\n")
		if got, want := textsOf(followAtRandom(t, NewFormat(c, Plain), file), NoStream), streamed(c, file); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestEachStreamOfAContainerIsJoinedAsIfAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := newCodec(t, 1000, drawRule(t))
		container := rapid.SampledFrom([]Container{CRI, Docker}).Draw(t, "format")
		var file string
		var written [streams]string
		write := func(stream Stream, text, flag, newline string) {
			written[stream] += text + newline
			if container == CRI {
				file += fmt.Sprintf("2026-01-05T12:00:00.1Z %v %s %s\n", stream, flag, text)
			} else {
				file += fmt.Sprintf(`{"log":%q,"stream":"%v","time":"2026-01-05T12:00:00.1Z"}`+"\n", text+newline, stream)
			}
		}
		for _, text := range rapid.SliceOf(rapid.StringMatching(`[ab ]{0,4}`)).Draw(t, "texts") {
			stream := rapid.SampledFrom([]Stream{Stdout, Stderr}).Draw(t, "stream")
			if rapid.Bool().Draw(t, "partial") {
				write(stream, text, "P", "")
			} else {
				write(stream, text, "F", "\n")
			}
		}
		write(Stdout, "", "F", "\n")
		write(Stderr, "", "F", "\n")
		events := followAtRandom(t, NewFormat(c, container), file)
		for _, stream := range []Stream{Stdout, Stderr} {
			if got, want := textsOf(events, stream), streamed(c, written[stream]); !slices.Equal(got, want) {
				t.Fatalf("%v: got %q, want %q", stream, got, want)
			}
		}
	})
}

func TestWhatIsTooLongIsCutAndItsRestSkipped(t *testing.T) {
	const prefix = "2026-01-05T12:00:00.1Z stdout "
	long := strings.Repeat("x", 50<<10)
	for file, container := range map[string]Container{
		long + "\nnext\n": Plain,
		"\xff\xfe" + strings.Repeat("x\x00", 50<<10) + "\n\x00n\x00e\x00x\x00t\x00\n\x00": Plain,
		prefix + "F " + long + "\n" + prefix + "F next\n":                                 CRI,
		prefix + "P " + long + "\n" + prefix + "F x\n" + prefix + "F next\n":              CRI,
		strings.Repeat(prefix+"P xxx\n", 5000) + prefix + "F x\n" + prefix + "F next\n":   CRI,
	} {
		events := follow(NewFormat(newCodec(t, 8, nil), container), file, func() int { return 7 << 10 }, func() bool { return false })
		if len(events) != 2 || string(events[0].Text) != long[:8] || !events[0].Shortened || string(events[1].Text) != "next" {
			t.Errorf("%.60q gave %.300s", file, fmt.Sprintf("%+v", events))
		}
	}
}

func TestABusyStreamDoesNotWaitBehindAQuietOne(t *testing.T) {
	rule := &codec.Multiline{Pattern: "^ ", What: "previous", MaxLines: 9, FlushAfter: time.Hour}
	file := "t stderr F quiet\n" + strings.Repeat("t stdout F busy\n", 5000)
	events := 0
	NewFormat(newCodec(t, 1<<20, rule), CRI).Cut(&Window{Data: []byte(file)}, new(Cursor), func(*Event) bool { events++; return true })
	if events != 5000 {
		t.Errorf("got %d events, want all but the last", events)
	}
}

func FuzzCutEndsOnAnyFile(f *testing.F) {
	f.Add("t stdout P a\nt stderr F b\n{\"log\":\"c\",\"stream\":\"stdout\"}\n a", uint8(3))
	rule := &codec.Multiline{Pattern: "^ ", What: "previous", MaxLines: 3, FlushAfter: time.Hour}
	f.Fuzz(func(t *testing.T, file string, step uint8) {
		for _, container := range []Container{Plain, CRI, Docker} {
			for _, e := range follow(NewFormat(newCodec(t, 16, rule), container), file, func() int { return 1 + int(step) }, func() bool { return false }) {
				if len(e.Text) > 16 {
					t.Fatalf("%q is longer than the limit", e.Text)
				}
			}
		}
	})
}
