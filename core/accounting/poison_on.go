//go:build poison

package accounting

// poison overwrites a freed slab, so that a use after free shows in tests as altered events.
func poison(bytes []byte) {
	bytes[0] = 0xDB
	for filled := 1; filled < len(bytes); filled *= 2 {
		copy(bytes[filled:], bytes[:filled])
	}
}
