package conformance

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"strings"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/plugin/wire"
	"github.com/pipeline/pipeline/internal/plugin/wire/pb"
)

const configAdvice = "If it needs other settings, give them with --config."

// complete returns the table with a value made up for each required setting that it lacks.
func complete(table map[string]any, declared []*pb.Setting, scratch string) map[string]any {
	completed := map[string]any{}
	maps.Copy(completed, table)
	for _, s := range declared {
		given, ok := table[s.GetKey()]
		inner, isTable := given.(map[string]any)
		switch {
		case s.GetType() == pb.Setting_TYPE_TABLE && (isTable || !ok && !s.GetOptional()):
			completed[s.GetKey()] = complete(inner, s.GetMembers(), scratch)
		case !ok && s.GetRequired():
			completed[s.GetKey()] = makeUp(s, scratch)
		}
	}
	return completed
}

func makeUp(s *pb.Setting, scratch string) any {
	if choices := s.GetChoices(); len(choices) > 0 {
		return choices[0]
	}
	switch s.GetType() {
	case pb.Setting_TYPE_BOOLEAN:
		return true
	case pb.Setting_TYPE_INTEGER, pb.Setting_TYPE_NUMBER:
		return cmp.Or(s.GetMin(), s.GetMax(), "1")
	case pb.Setting_TYPE_DURATION:
		return cmp.Or(s.GetMin(), s.GetMax(), "1s")
	case pb.Setting_TYPE_SIZE:
		return cmp.Or(s.GetMin(), s.GetMax(), "1MiB")
	case pb.Setting_TYPE_PATH:
		dir, _ := os.MkdirTemp(scratch, "")
		return cmp.Or(dir, scratch) + "/check"
	case pb.Setting_TYPE_LIST:
		return []any{makeUp(s.GetElement(), scratch)}
	case pb.Setting_TYPE_MAP:
		return map[string]any{"check": makeUp(s.GetElement(), scratch)}
	case pb.Setting_TYPE_TABLE:
		return complete(nil, s.GetMembers(), scratch)
	default:
		return "check"
	}
}

// sample is a batch for a filter or an output, and the size of the pieces that it is sent in.
type sample struct {
	what      string
	pieceSize int
	fill      func(*event.Batch)
}

func samples() []sample {
	return []sample{
		{"every kind of record", wire.MaxPieceSize, variety},
		{"pieces that end within records", 7, variety},
		{"4,096 events", 64 << 10, func(b *event.Batch) {
			for i := range 4096 {
				b.AppendLine(fmt.Appendf(nil, "line %d of many", i), 0)
			}
		}},
		{"an event of 1MiB", wire.MaxPieceSize, func(b *event.Batch) {
			b.AppendLine([]byte(strings.Repeat("a large event...", 1<<16)), 0)
		}},
	}
}

func variety(b *event.Batch) {
	b.AppendLine([]byte("a plain line"), 0)
	b.AppendLine([]byte("\"quotes\", a \\, a tab\t, a NUL \x00 and é😀"), 0)
	b.AppendLine([]byte("not UTF-8: \xff\xc3"), event.BadCharset)
	b.AppendLine([]byte("cut sho"), event.Truncated)
	b.AppendLine(nil, 0)
	b.SetContext(time.Date(2026, 1, 2, 3, 4, 6, 0, time.UTC), []byte(`{"peer":"192.0.2.1"}`))
	b.AppendJSON([]byte(`{"@timestamp":"2001-02-03T04:05:06Z","message":"an object","a":{"b":[1,2.5,null,true]}}`))
	b.AppendJSON([]byte(`{"id":123456789012345678901234567890,"text":"not UTF-8: ` + "\xff" + `"}`))
	b.AppendJSON([]byte(`{}`))
}

// span returns the events as they are past the input, with no text left to decode.
func (s sample) span() event.Span {
	raw, decoded := event.NewBatch(nil), event.NewBatch(nil)
	raw.SetContext(time.Date(2026, 1, 2, 3, 4, 5, 678e6, time.UTC), nil)
	s.fill(raw)
	for e := range event.Events(raw.Span()) {
		decoded.Append(e)
	}
	return decoded.Span()
}
