package event

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMergingAnObjectSetsWhatSetWould(t *testing.T) {
	objects := rapid.Custom(func(t *rapid.T) []byte {
		var members []string
		for range rapid.SampledFrom([]int{0, 1, 5, 3 * wide}).Draw(t, "members") {
			value := rapid.SampledFrom([]string{`1`, ` "a\n"`, `{"b": [ ]}`}).Draw(t, "value")
			members = append(members, fmt.Sprintf(`"k%d":%s`, rapid.IntRange(0, 4*wide).Draw(t, "key"), value))
		}
		return []byte(" {" + strings.Join(members, ",") + "}")
	})
	rapid.Check(t, func(t *rapid.T) {
		got, want := New(), New()
		for _, text := range rapid.SliceOfN(objects, 1, 3).Draw(t, "objects") {
			if _, _, ok := got.MergeJSON(text); !ok {
				t.Fatalf("%s is refused", text)
			}
			for key, v := range ParseJSON(text).Members() {
				want.SetMember(Path{}, key, v)
			}
		}
		if a, b := got.object(), want.object(); !reflect.DeepEqual(ParseJSON(a).Any(), ParseJSON(b).Any()) {
			t.Fatalf("got %s, want %s", a, b)
		}
	})
}

func TestALargeEventIsPackedWhetherOrNotItFitsInPlace(t *testing.T) {
	text := strings.Repeat("a", 2*large)
	for _, room := range []int{0, 2*large + 100, 4 * large} {
		lines, packed := NewBatch(nil), NewBatch(nil)
		lines.AppendLine([]byte(text), 0)
		packed.reserve(room)
		for e := range Events(lines.Span()) {
			e.MergeJSON([]byte(`{"b":1}`))
			packed.Append(e)
		}
		if want := `{"message":"` + text + `","b":1}`; !strings.HasSuffix(string(packed.Span().Records), want) {
			t.Errorf("with room for %d bytes, the event is not in the batch", room)
		}
	}
}
