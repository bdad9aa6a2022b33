package plugin

import (
	"cmp"
	"slices"
	"unicode/utf16"

	"github.com/pipeline/pipeline/internal/config/logstash/syntax"
)

// merge adds a repeat of an option to what it has so far. It changes lists and hashes in place, which
// is safe because [Context.Expand] has copied them.
func (o *Options) merge(earlier *option, repeat syntax.Entry) {
	old := &earlier.Value
	switch v := repeat.Value; {
	case old.Kind == syntax.Hash && v.Kind == syntax.Hash:
		*old = mergeHashes(*old, v)
	case old.Kind == syntax.Hash:
		o.Context.Note(repeat.Position, "%sis ignored, as in Logstash, since it repeats a hash and is not one", o.prefix(repeat.Key))
	case old.Kind == syntax.List:
		old.Items = append(old.Items, v.Elements()...)
	case old.String() != v.String():
		*old = syntax.Value{Position: old.Position, Kind: syntax.List, Items: []syntax.Value{*old, v}}
	}
}

// mergeHashes gives a key that both have the values of both, without repeats.
func mergeHashes(a, b syntax.Value) syntax.Value {
	added := map[string]syntax.Value{}
	for _, entry := range b.Entries {
		added[entry.Key] = entry.Value
	}
	for i := range a.Entries {
		old := &a.Entries[i]
		repeat, found := added[old.Key]
		switch {
		case !found:
			continue
		case old.Value.Kind == syntax.Hash && repeat.Kind == syntax.Hash:
			old.Value = mergeHashes(old.Value, repeat)
		case old.Value.String() != repeat.String():
			old.Value = union(old.Value, repeat)
		}
		delete(added, old.Key)
	}
	for _, entry := range b.Entries {
		if _, isNew := added[entry.Key]; isNew {
			a.Entries = append(a.Entries, entry)
		}
	}
	return a
}

func union(a, b syntax.Value) syntax.Value {
	list := syntax.Value{Position: a.Position, Kind: syntax.List}
	seen := map[string]bool{}
	for _, item := range slices.Concat(a.Elements(), b.Elements()) {
		if !seen[item.String()] {
			list.Items = append(list.Items, item)
		}
		seen[item.String()] = true
	}
	return list
}

// inRunOrder returns a hash's entries in the order that Logstash runs them, which is that of the
// java.util.HashMap that they pass through. It matters where one entry reads what another writes.
func inRunOrder(entries []syntax.Entry) []syntax.Entry {
	buckets := uint32(16)
	for len(entries) > int(buckets/4*3) {
		buckets *= 2
	}
	bucket := map[string]uint32{}
	for _, entry := range entries {
		var hash uint32
		for _, unit := range utf16.Encode([]rune(entry.Key)) {
			hash = 31*hash + uint32(unit)
		}
		bucket[entry.Key] = (hash ^ hash>>16) % buckets
	}
	return slices.SortedStableFunc(slices.Values(entries), func(a, b syntax.Entry) int {
		return cmp.Compare(bucket[a.Key], bucket[b.Key])
	})
}
