package event

import (
	"reflect"
	"testing"

	"pgregory.net/rapid"
)

func TestALayoutSetsWhatSetWould(t *testing.T) {
	keys := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c", `q"`, "taken", "@metadata"}), 1, 3)
	values := rapid.SampledFrom([]Value{{}, Text(""), Text("x\"\n"), Int(7), ParseJSON([]byte(`{"a":[1]}`))})
	rapid.Check(t, func(t *rapid.T) {
		var paths []Path
		var left []Value
		got, want := New(), New()
		for _, e := range []*Event{got, want} {
			e.Set(PathOf("@timestamp"), Nil())
			e.Set(PathOf("taken", "a"), Int(1))
		}
		for i, keys := range rapid.SliceOfN(keys, 0, 8).Draw(t, "paths") {
			paths, left = append(paths, PathOf(keys...)), append(left, values.Draw(t, "value"))
			want.Set(paths[i], left[i])
		}
		NewLayout(paths).Add(got, left)
		for i, path := range paths {
			got.Set(path, left[i])
		}
		if a, b := got.AppendJSON(nil), want.AppendJSON(nil); len(a) != len(b) || !reflect.DeepEqual(ParseJSON(a).Any(), ParseJSON(b).Any()) {
			t.Fatalf("got %s, want %s", a, b)
		}
		for _, path := range paths {
			if a, b := got.Get(path), want.Get(path); !reflect.DeepEqual(a.Any(), b.Any()) {
				t.Fatalf("%s is %s, want %s", path, a, b)
			}
		}
	})
}
