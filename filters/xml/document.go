package xml

import (
	"encoding/xml"
	"io"
	"strings"
)

// maxDepth bounds the nesting of elements. Each level makes two levels of JSON.
const maxDepth = 200

type nodeKind uint8

const (
	rootNode nodeKind = iota
	elementNode
	attributeNode
	declarationNode // of a namespace, which is an attribute to JSON and none to XPath
	textNode
	cdataNode
	commentNode
)

// node is part of a document. Its links are indexes, and 0 is none.
type node struct {
	kind                   nodeKind
	prefix, name, space    string
	text                   string
	raw                    string // of a text node, with its references as they were written
	parent, previous, next int32
	first, last            int32 // children
	// attributes is how many nodes right after an element are its attributes and declarations, and end is
	// the index after its last descendant.
	attributes, end int32
}

// document is its nodes in order. The first is the root, above the outermost element.
type document []node

func (n *node) isText() bool { return n.kind == textNode || n.kind == cdataNode }

func (n *node) qualifiedName() string {
	if n.prefix == "" {
		return n.name
	}
	return n.prefix + ":" + n.name
}

func (d document) attributesOf(id int32) []node { return d[id+1 : id+1+d[id].attributes] }

// parser builds a document. It reads no DTD, so it fetches nothing, and knows only XML's own five entities:
// a reference to any other is an error, and so nothing can expand.
type parser struct {
	document
	open, outermost int32
	depth           int
	// spaces has the declarations of each prefix that are in force, the innermost last.
	spaces map[string][]string
}

// parse returns as much of a document as comes before its first fault. It has about so many nodes at most.
func parse(text string, nodes int) (d document, outermost int32, f fault) {
	rest := withoutDeclaration(text)
	skipped := len(text) - len(rest)
	decoder := xml.NewDecoder(strings.NewReader(rest))
	p := parser{document: make(document, 1, nodes), spaces: map[string][]string{"xml": {"http://www.w3.org/XML/1998/namespace"}}}
	for f.err == nil {
		start := int(decoder.InputOffset())
		token, err := decoder.RawToken()
		end := int(decoder.InputOffset())
		if err == nil {
			f = fault{err: p.take(token, rest[start:end]), offset: skipped + start}
		} else {
			f = fault{err: err, offset: skipped + end}
		}
	}
	if f.err == io.EOF {
		f.err = p.finish()
	}
	f.open = &p.document[p.open]
	for ; p.open != 0; p.open = p.document[p.open].parent {
		p.document[p.open].end = int32(len(p.document))
	}
	p.document[0].end = int32(len(p.document))
	return p.document, p.outermost, f
}

// finish checks the document at the end of the text.
func (p *parser) finish() error {
	if p.open != 0 {
		return errNotClosed
	}
	if p.outermost == 0 {
		return errNoElement
	}
	return nil
}

// withoutDeclaration drops <?xml ...?>. An event's text is UTF-8 by now, whatever that says.
func withoutDeclaration(text string) string {
	text = strings.TrimLeft(text, "\uFEFF \t\r\n")
	if strings.HasPrefix(text, "<?xml") {
		if _, rest, closed := strings.Cut(text, "?>"); closed {
			return rest
		}
	}
	return text
}

func (p *parser) take(token xml.Token, raw string) error {
	switch token := token.(type) {
	case xml.StartElement:
		return p.start(token)
	case xml.EndElement:
		return p.end(token.Name)
	case xml.Comment:
		p.addChild(node{kind: commentNode, text: string(token)})
	case xml.CharData:
		n := node{kind: textNode, text: raw, raw: raw}
		if string(token) != raw {
			n.text = string(token)
		}
		if strings.HasPrefix(raw, "<![CDATA[") {
			n.kind = cdataNode
			n.raw = n.text
		}
		if p.open != 0 {
			p.addChild(n)
		} else if !isBlank(n.text) {
			return errTextOutside
		}
	}
	return nil
}

func (p *parser) start(element xml.StartElement) error {
	if p.open == 0 && p.outermost != 0 {
		return errSecondRoot
	}
	if p.depth == maxDepth {
		return errTooDeep
	}
	id := p.addChild(node{kind: elementNode, prefix: element.Name.Space, name: element.Name.Local, attributes: int32(len(element.Attr))})
	for _, attribute := range element.Attr {
		n := node{kind: attributeNode, prefix: attribute.Name.Space, name: attribute.Name.Local, text: attribute.Value, parent: id}
		if prefix, declares := n.declaredPrefix(); declares {
			n.kind = declarationNode
			p.spaces[prefix] = append(p.spaces[prefix], n.text)
		}
		p.document = append(p.document, n)
	}
	for i := id; i < int32(len(p.document)); i++ {
		n := &p.document[i]
		if spaces := p.spaces[n.prefix]; len(spaces) > 0 && (i == id || n.prefix != "") {
			n.space = spaces[len(spaces)-1]
		}
	}
	if p.open == 0 {
		p.outermost = id
	}
	p.open = id
	p.depth++
	return nil
}

func (p *parser) end(name xml.Name) error {
	element := &p.document[p.open]
	if p.open == 0 {
		return errNotOpened
	}
	if name.Space != element.prefix || name.Local != element.name {
		return errNotClosed
	}
	for _, attribute := range p.attributesOf(p.open) {
		if prefix, declares := attribute.declaredPrefix(); declares {
			p.spaces[prefix] = p.spaces[prefix][:len(p.spaces[prefix])-1]
		}
	}
	element.end = int32(len(p.document))
	p.open = element.parent
	p.depth--
	return nil
}

// declaredPrefix returns the prefix that an attribute declares, which is empty for the default namespace.
func (n *node) declaredPrefix() (prefix string, declares bool) {
	if n.prefix == "xmlns" {
		return n.name, true
	}
	return "", n.prefix == "" && n.name == "xmlns"
}

func (p *parser) addChild(n node) int32 {
	id := int32(len(p.document))
	parent := &p.document[p.open]
	n.parent = p.open
	n.previous = parent.last
	if parent.last == 0 {
		parent.first = id
	} else {
		p.document[parent.last].next = id
	}
	parent.last = id
	p.document = append(p.document, n)
	return id
}

func isBlank(text string) bool { return strings.TrimLeft(text, " \t\r\n") == "" }
