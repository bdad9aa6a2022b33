package event

// openPlainMembers is a short cut for [tree.open]. From the key at i on, it makes nodes of members for as long
// as they are of the commonest form: no whitespace, no escapes, no nesting and no exponent. It returns the index
// of the first key that it left, or of the closing brace.
func (t *tree) openPlainMembers(data []byte, i int, sketch *keySketch) int {
	if cap(data)-len(data) < membersSlack {
		return i
	}
	i, nodes := membersByVectors(data, i, t.nodes, sketch)
	t.nodes = t.nodes[:nodes]
	return i
}

// membersByVectors appends to nodes within their capacity, and returns their new length. It loads up to
// membersSlack bytes past the end of data, but takes no member that does not end within it.
//
//go:noescape
func membersByVectors(data []byte, i int, nodes []node, sketch *keySketch) (next, length int)
