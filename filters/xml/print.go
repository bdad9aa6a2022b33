package xml

import "strings"

// printer spells the nodes that an expression has found.
type printer struct {
	document
	*config
}

// appendResult appends an element's XML, and the text of anything else. Logstash gives text as XML too.
func (p printer) appendResult(dst []byte, id int32) []byte {
	if n := &p.document[id]; n.kind == attributeNode || n.kind > attributeNode && !p.FollowsLogstash() {
		return append(dst, n.text...)
	}
	return p.appendNode(dst, id, 0)
}

// appendNode indents elements that have no text among them, unless depth is negative.
func (p printer) appendNode(dst []byte, id int32, depth int) []byte {
	switch n := &p.document[id]; n.kind {
	case textNode:
		return appendEscaped(dst, n.text, "&<>")
	case cdataNode:
		return append(append(append(dst, "<![CDATA["...), n.text...), "]]>"...)
	case commentNode:
		return append(append(append(dst, "<!--"...), n.text...), "-->"...)
	case rootNode:
		for child := n.first; child != 0; child = p.document[child].next {
			dst = p.appendNode(dst, child, depth)
		}
		return dst
	}
	return p.appendElement(dst, id, depth)
}

func (p printer) appendElement(dst []byte, id int32, depth int) []byte {
	const deepestIndented = 16
	element := &p.document[id]
	dst = append(append(dst, '<'), p.name(element)...)
	for _, attribute := range p.attributesOf(id) {
		if attribute.kind == attributeNode || !p.RemoveNamespaces {
			dst = append(append(append(dst, ' '), p.name(&attribute)...), `="`...)
			dst = append(appendEscaped(dst, attribute.text, `&<>"`), '"')
		}
	}
	if element.first == 0 {
		return append(dst, "/>"...)
	}
	dst = append(dst, '>')
	inner := depth + 1
	if texts, _ := p.children(id); depth < 0 || depth == deepestIndented || len(texts) > 0 {
		depth = -1
		inner = -1
	}
	for child := element.first; child != 0; child = p.document[child].next {
		dst = p.appendNode(appendIndent(dst, inner), child, inner)
	}
	dst = append(appendIndent(dst, depth), "</"...)
	return append(append(dst, p.name(element)...), '>')
}

func (p printer) name(n *node) string {
	if p.RemoveNamespaces {
		return n.name
	}
	return n.qualifiedName()
}

func appendIndent(dst []byte, depth int) []byte {
	if depth < 0 {
		return dst
	}
	return append(append(dst, '\n'), strings.Repeat("  ", depth)...)
}

// appendEscaped writes the special characters in text as references. They are the first few of &<>".
func appendEscaped(dst []byte, text, special string) []byte {
	references := [...]string{"&amp;", "&lt;", "&gt;", "&quot;"}
	for _, c := range []byte(text) {
		if at := strings.IndexByte(special, c); at >= 0 {
			dst = append(dst, references[at]...)
		} else {
			dst = append(dst, c)
		}
	}
	return dst
}
