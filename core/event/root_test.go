package event

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestEveryFieldIsFoundHoweverItCameAndWent(t *testing.T) {
	keys := []string{"", "a", "b", "message", "tags", "a\nb", "é"}
	rapid.Check(t, func(t *rapid.T) {
		batch := NewBatch(nil)
		text := []byte(rapid.SampledFrom([]string{`{}`, `{"a":1,"":2}`, `{"\u0061":1,"é" :2}`, "\xff"}).Draw(t, "text"))
		switch rapid.IntRange(0, 2).Draw(t, "record") {
		case 0:
			batch.AppendLine(text, 0)
		case 1:
			batch.AppendJSON(text)
		default:
			batch.AppendObject(text, false)
		}
		reader := batch.Span().Reader()
		e := reader.Next(new(Group))
		for step := range 12 {
			key, v := rapid.SampledFrom(keys).Draw(t, "key"), Int(int64(step))
			path := PathOf(key)
			switch rapid.IntRange(0, 7).Draw(t, "change") {
			case 0:
				e.Set(path, v)
			case 1:
				e.Remove(path)
			case 2:
				e.Keep([]Path{path})
			case 3:
				e.MergeJSON(fmt.Appendf(nil, `{%s:%d}`, Text(key).AppendJSON(nil), step))
			case 4:
				NewLayout([]Path{path}).Add(e, []Value{v})
			case 5:
				e = e.Clone()
			}
			var want Value
			for name, member := range ParseJSON(e.AppendJSON(nil)).Members() {
				if string(name) == key {
					want = member
				}
			}
			if got := e.Get(path); got.Kind() != want.Kind() || got.Kind() == Number && got.String() != want.String() {
				t.Fatalf("%q is %s in %s", key, got, e.AppendJSON(nil))
			}
		}
	})
}

func TestTimestampsHaveThreeSixOrNineDigits(t *testing.T) {
	for nanoseconds, digits := range map[int]string{0: "000", 7e6: "007", 12e7: "120", 5e3: "000005", 1: "000000001", 999999999: "999999999"} {
		for year, spelled := range map[int]string{7: "0007", 2026: "2026", 12345: "12345", -1: "-0001"} {
			at := time.Date(year, 3, 4, 6, 6, 7, nanoseconds, time.FixedZone("", 3600))
			if got, want := Timestamp(nil, at).String(), spelled+"-03-04T05:06:07."+digits+"Z"; got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
	}
}

func TestNeighboursDoNotGetEachOthersMetadata(t *testing.T) {
	batch := NewBatch(nil)
	var want []string
	for _, c := range [][2]int{{1, 1}, {1, 1}, {1, 1}, {1, 2}, {2, 2}, {2, 2}, {1, 1}} {
		batch.SetContext(time.Now(), fmt.Appendf(nil, `{"peer":%d}`, c[0]))
		batch.AppendJSON(fmt.Appendf(nil, `{"@metadata":{"peer":0,"id":%d}}`, c[1]))
		want = append(want, fmt.Sprintf(`{"peer":%d,"id":%d}`, c[0], c[1]))
	}
	var g Group
	var events []*Event
	for reader := batch.Span().Reader(); len(events) < len(want); {
		events = append(events, reader.Next(&g))
	}
	for i, e := range events {
		if got := string(e.MetadataJSON()); got != want[i] {
			t.Errorf("event %d has %s, want %s", i, got, want[i])
		}
		e.Set(PathOf("@metadata", "id"), Nil())
	}
}
