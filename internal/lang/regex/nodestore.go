package regex

import (
	"regexp/syntax"
	"sync"
)

// nodeStore holds a tree in memory that the next one uses again. A grok pattern has over a thousand nodes.
// As garbage, they would take much of the start-up time of a config with thousands of patterns.
type nodeStore struct{ nodes []node }

var idleNodeStores = sync.Pool{New: func() any { return new(nodeStore) }}

func newNodeStore() *nodeStore { return idleNodeStores.Get().(*nodeStore) }

// free ends the life of the store's nodes, and of the slices within them.
func (s *nodeStore) free() {
	const mostKept = 8 << 10
	if cap(s.nodes) <= mostKept {
		clear(s.nodes)
		s.nodes = s.nodes[:0]
		idleNodeStores.Put(s)
	}
}

func (s *nodeStore) newNode(op syntax.Op, subs ...*node) *node {
	if len(s.nodes) == cap(s.nodes) {
		s.nodes = make([]node, 0, max(16, 2*cap(s.nodes))) // the earlier nodes stay where they are
	}
	s.nodes = s.nodes[:len(s.nodes)+1]
	n := &s.nodes[len(s.nodes)-1]
	n.Op = op
	n.Sub = append(n.Sub0[:0], subs...)
	return n
}

func (s *nodeStore) setNode(set charset) *node {
	n := s.newNode(syntax.OpCharClass)
	n.Rune = set
	return n
}
