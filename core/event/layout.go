package event

import (
	"cmp"
	"slices"
)

// Layout adds a fixed set of fields to events at far less cost than a [Event.Set] for each: all
// that share a top-level key are written as one piece of JSON. It is safe for concurrent use.
type Layout struct {
	branches []branch
	overhead int // the most memory that the fields take beside their text
}

// branch is a top-level key, and the fields at or under it in the order of their JSON.
type branch struct {
	key    string
	leaves []leaf
}

type leaf struct {
	index int // of its path and value
	// openings[n] leads to the value from within n objects of its path: `,"b":{"c":` for 1 and a.b.c.
	openings []string
	shared   int // how many objects of its path the leaf before it is in too
}

// NewLayout returns the layout of the given fields.
func NewLayout(paths []Path) *Layout {
	// Sorting by where each prefix first occurs brings an object's fields together, in their order.
	first := map[string]int{}
	ranks, order := make([][]int, len(paths)), make([]int, 0, len(paths))
	for i, path := range paths {
		prefix := ""
		for _, key := range path.keys {
			prefix += key + `"`
			first[prefix] = cmp.Or(first[prefix], i+1)
			ranks[i] = append(ranks[i], first[prefix])
		}
		if !path.IsZero() && !path.under(metadataKey) && !path.under(timestampKey) {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return slices.Compare(ranks[a], ranks[b]) })

	l, clashing := new(Layout), map[string]bool{}
	var previous []string
	for _, i := range order {
		keys := paths[i].keys
		added := newLeaf(i, keys, previous)
		l.overhead += pathSize(keys)
		if added.shared == 0 {
			l.branches = append(l.branches, branch{key: keys[0]})
		} else if added.shared == len(previous) {
			clashing[keys[0]] = true
		}
		last := &l.branches[len(l.branches)-1]
		last.leaves, previous = append(last.leaves, added), keys
	}
	l.branches = slices.DeleteFunc(l.branches, func(b branch) bool { return clashing[b.key] })
	return l
}

func newLeaf(index int, keys, previous []string) leaf {
	l := leaf{index: index, openings: make([]string, len(keys))}
	for l.shared < min(len(keys), len(previous)) && keys[l.shared] == previous[l.shared] {
		l.shared++
	}
	rest := ""
	for n := len(keys) - 1; n >= 0; n-- {
		l.openings[n] = `,"` + keys[n] + `":` + rest
		rest = "{" + l.openings[n][1:]
	}
	return l
}

// Add sets fields from values, which has one for each path, and makes those that it has set Missing.
// It leaves to the caller the fields whose top-level key the event has already, or begins a path
// that is or leads to another, or is "@timestamp" or "@metadata". It sets none unless there is
// room for all: see [Event.Reserve].
func (l *Layout) Add(e *Event, values []Value) {
	if !l.reserve(e, values) {
		return
	}
	t, root := &e.group.tree, e.fields()
	for i := range l.branches {
		b := &l.branches[i]
		if e.find(root, b.key) != 0 {
			continue
		}
		start := t.size()
		t.bytes = b.append(t.bytes, values)
		if t.size() > start {
			e.noteMember(root, b.key, t.linkWritten(root, start, len(b.key)))
			e.changed = true
		}
	}
}

func (l *Layout) reserve(e *Event, values []Value) bool {
	size, text := l.overhead+e.loadSize(), 0
	for i := range values {
		text += len(values[i].text)
	}
	if !e.refused && e.group.tree.hasAtHand(size+mostEscaped*text) {
		return true
	}
	for _, v := range values {
		size += v.JSONSize()
	}
	return e.Reserve(size)
}

// append appends a comma and the branch as a member, or nothing if it has no values.
func (b *branch) append(dst []byte, values []Value) []byte {
	open, shared := 0, 0 // how many objects are open, and how many of those the next value is in
	for i := range b.leaves {
		leaf := &b.leaves[i]
		shared = min(shared, leaf.shared)
		v := &values[leaf.index]
		if v.kind == Missing {
			continue
		}
		for ; open > shared; open-- {
			dst = append(dst, '}')
		}
		dst = append(dst, leaf.openings[shared]...)
		if v.form == formText {
			dst = appendQuoted(dst, v.bytes())
		} else {
			dst = v.AppendJSON(dst)
		}
		open, shared = len(leaf.openings)-1, len(leaf.openings)-1
		*v = Value{}
	}
	for ; open > 0; open-- {
		dst = append(dst, '}')
	}
	return dst
}
