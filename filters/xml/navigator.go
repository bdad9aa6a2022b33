package xml

import (
	"strings"

	"github.com/antchfx/xpath"
)

// defaultPrefix names a document's default namespace in an expression, as it does in Logstash.
const defaultPrefix = "xmlns"

// search is one expression's way through a document.
type search struct {
	document
	withoutNamespaces bool
	// truePrefixes is for an expression that calls name(), which must not see defaultPrefix.
	truePrefixes bool
	// steps is the work that is left. Some expressions take time in the square of a document's size.
	steps int
}

// steps returns the work that a search may do, which is enough to read the document several times.
func (d document) steps() int {
	const least, forEachNode = 1 << 18, 64
	steps := least
	for i := range d {
		steps += forEachNode + len(d[i].text)
	}
	return steps
}

// outOfSteps is the panic that ends a search.
type outOfSteps struct{}

func (s *search) spend(steps int) {
	s.steps -= steps
	if s.steps < 0 {
		panic(outOfSteps{})
	}
}

// navigator implements xpath.NodeNavigator.
type navigator struct {
	*search
	at int32
}

func (n *navigator) node() *node { return &n.document[n.at] }

func (n *navigator) NodeType() xpath.NodeType {
	switch n.node().kind {
	case rootNode:
		return xpath.RootNode
	case elementNode:
		return xpath.ElementNode
	case attributeNode, declarationNode:
		return xpath.AttributeNode
	case commentNode:
		return xpath.CommentNode
	}
	return xpath.TextNode
}

func (n *navigator) LocalName() string { return n.node().name }

func (n *navigator) Identity() uint64 { return uint64(n.at) }

func (n *navigator) Prefix() string {
	switch node := n.node(); {
	case n.withoutNamespaces:
		return ""
	case node.prefix == "" && node.space != "" && !n.truePrefixes:
		return defaultPrefix // so that a name without a prefix does not match, as XPath has it
	default:
		return node.prefix
	}
}

func (n *navigator) NamespaceURL() string {
	if n.withoutNamespaces {
		return ""
	}
	return n.node().space
}

func (n *navigator) Value() string {
	const bytesInStep = 8
	if n.node().kind > elementNode {
		n.spend(len(n.node().text) / bytesInStep)
		return n.node().text
	}
	var text strings.Builder
	for i := n.at; i < n.node().end; i++ {
		if n.document[i].isText() {
			text.WriteString(n.document[i].text)
		}
	}
	n.spend(int(n.node().end-n.at) + text.Len()/bytesInStep)
	return text.String()
}

func (n *navigator) Copy() xpath.NodeNavigator { return new(*n) }

func (n *navigator) MoveToRoot() { n.at = 0 }

func (n *navigator) MoveToParent() bool {
	n.spend(1)
	moves := n.at != 0
	n.at = n.node().parent
	return moves
}

func (n *navigator) MoveToNextAttribute() bool {
	owner := n.at
	if n.node().kind == attributeNode {
		owner = n.node().parent
	}
	for next := n.at + 1; next <= owner+n.document[owner].attributes; next++ {
		n.spend(1)
		if n.document[next].kind == attributeNode {
			return n.move(next)
		}
	}
	return false
}

func (n *navigator) MoveToChild() bool { return n.move(n.node().first) }

func (n *navigator) MoveToFirst() bool {
	return n.node().previous != 0 && n.move(n.document[n.node().parent].first)
}

func (n *navigator) MoveToNext() bool { return n.move(n.node().next) }

func (n *navigator) MoveToPrevious() bool { return n.move(n.node().previous) }

func (n *navigator) MoveTo(other xpath.NodeNavigator) bool {
	n.at = other.(*navigator).at
	return true
}

func (n *navigator) move(to int32) bool {
	n.spend(1)
	if to != 0 {
		n.at = to
	}
	return to != 0
}
