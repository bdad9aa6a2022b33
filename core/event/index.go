package event

import "hash/maphash"

// An object of wide members or more is indexed once it has been searched so often that the searches
// have cost about as much as the index will.
const (
	wide            = 48
	searchesToIndex = 64
)

// index finds the members of a wide object, so that setting N fields is not quadratic. It is a hash
// table of nodes with linear probing, at most three quarters full.
type index struct {
	seed  maphash.Seed
	slots []int32
	free  int // how many more members it takes
}

// slot returns where the index has, or would have, a key.
func (x *index) slot(t *tree, key string) *int32 {
	i := int(maphash.String(x.seed, key) % uint64(len(x.slots)))
	for x.slots[i] != 0 && string(t.keyOf(&t.nodes[x.slots[i]])) != key {
		i = (i + 1) % len(x.slots)
	}
	return &x.slots[i]
}

// buildIndex gives an opened object an index, in place of any that it has.
func (t *tree) buildIndex(parent int32) {
	const slotSize = 4
	members := 0
	for id := t.nodes[parent].start; id != 0; id = t.nodes[id].next {
		members++
	}
	size := 2*members + wide
	if t.indexes == nil {
		t.indexes = map[int32]*index{}
	}
	if old := t.indexes[parent]; old != nil {
		t.other -= len(old.slots) * slotSize
	}
	t.other += size * slotSize
	t.indexes[parent] = &index{seed: maphash.MakeSeed(), slots: make([]int32, size), free: size / 4 * 3}
	t.nodes[parent].state = indexed
	for id := t.nodes[parent].start; id != 0; id = t.nodes[id].next {
		if t.nodes[id].state != removed {
			t.enterInIndex(parent, id)
		}
	}
}

// enterInIndex takes a node that is in its parent's list already.
func (t *tree) enterInIndex(parent, id int32) {
	x := t.indexes[parent]
	if x.free == 0 {
		t.buildIndex(parent)
		return
	}
	x.free--
	slot := x.slot(t, stringOf(t.keyOf(&t.nodes[id])))
	t.nodes[*slot].state = removed
	*slot = id
}
