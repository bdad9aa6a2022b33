package vfs

import (
	"maps"
	"math/rand/v2"
	"slices"
)

// PowerCut returns a new filesystem with what a power cut would leave now: all that was synced,
// and a random part of the blocks, sizes and names that were not. With a nil random, none of those
// survive. The receiver is unchanged, and the result has no hook.
func (m *Mem) PowerCut(random *rand.Rand) *Mem {
	if random == nil {
		return m.survivors(func() bool { return false })
	}
	// Losing one block in many finds other bugs than losing half of them.
	odds := []float64{0, 0.5, 0.5, 0.9, 1}[random.IntN(5)]
	return m.survivors(func() bool { return random.Float64() < odds })
}

// Kill returns a new filesystem as the death of the process would leave it: nothing is lost yet,
// but what was unsynced still is. The receiver is unchanged, and the result has no hook.
func (m *Mem) Kill() *Mem {
	m.mu.Lock()
	defer m.mu.Unlock()
	after := m.withoutFiles()
	clones := map[*inode]*inode{nil: nil}
	clone := func(n *inode) *inode {
		if _, ok := clones[n]; !ok {
			clones[n] = &inode{slices.Clone(n.data), slices.Clone(n.disk), maps.Clone(n.dirty), n.modified}
		}
		return clones[n]
	}
	for name, node := range m.files {
		after.files[name] = clone(node)
	}
	for name, node := range m.durable {
		after.durable[name] = clone(node)
	}
	for _, change := range m.changes {
		change.node = clone(change.node)
		after.changes = append(after.changes, change)
	}
	return after
}

func (m *Mem) withoutFiles() *Mem {
	after := NewMem()
	after.capacity = m.capacity
	after.dirs = maps.Clone(m.dirs)
	return after
}

func (m *Mem) survivors(survives func() bool) *Mem {
	m.mu.Lock()
	defer m.mu.Unlock()
	names := maps.Clone(m.durable)
	for _, change := range m.changes {
		if survives() {
			change.apply(names)
		}
	}
	after := m.withoutFiles()
	for _, name := range slices.Sorted(maps.Keys(names)) {
		node := names[name]
		disk := slices.Clone(node.disk)
		if survives() {
			disk = resized(disk, len(node.data))
		}
		for _, block := range slices.Sorted(maps.Keys(node.dirty)) {
			if survives() {
				node.writeBack(disk, block)
			}
		}
		after.files[name] = &inode{slices.Clone(disk), disk, map[int]bool{}, node.modified}
	}
	after.durable = maps.Clone(after.files)
	return after
}
