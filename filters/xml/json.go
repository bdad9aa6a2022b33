package xml

import (
	"strings"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/lang/field"
)

// contentKey holds the text of an element that has attributes or children too.
const contentKey = "content"

// converter turns elements into JSON, in the form that Logstash has from Ruby's XmlSimple.
type converter struct {
	document
	*config
}

// member is a key of an element's object. Its values are an attribute, text, or children of that name.
type member struct {
	key    string
	values []int32
	list   bool // even of one value
}

func (c converter) appendElement(dst []byte, id int32) []byte {
	element := &c.document[id]
	texts, hasElements := c.children(id)
	if !hasElements && len(texts) > 0 && element.attributes == 0 {
		text := c.join(texts)
		if isBlank(text) {
			return append(dst, "{}"...)
		}
		if !c.ForceContent {
			return event.Text(text).AppendJSON(dst)
		}
	}
	members := c.members(id, texts, hasElements)
	if len(members) == 0 && c.SuppressEmpty {
		return append(dst, "null"...)
	}
	dst = append(dst, '{')
	for _, m := range members {
		dst = field.AppendKey(dst, []byte(m.key))
		if !m.list && len(m.values) == 1 {
			dst = c.appendValue(dst, m.values[0], texts, hasElements)
			continue
		}
		dst = append(dst, '[')
		for _, value := range m.values {
			dst = c.appendValue(field.Separate(dst), value, texts, hasElements)
		}
		dst = append(dst, ']')
	}
	return append(dst, '}')
}

// appendValue appends one value of a member. In an element without others, one text stands for all of them.
func (c converter) appendValue(dst []byte, id int32, texts []int32, hasElements bool) []byte {
	switch n := &c.document[id]; {
	case n.kind == elementNode:
		return c.appendElement(dst, id)
	case n.isText() && !hasElements:
		return event.Text(c.join(texts)).AppendJSON(dst)
	case n.isText() && c.FollowsLogstash():
		return event.Text(n.raw).AppendJSON(dst)
	default:
		return event.Text(n.text).AppendJSON(dst)
	}
}

func (c converter) members(id int32, texts []int32, hasElements bool) []member {
	var members []member
	index := map[string]int{}
	add := func(key string, list bool, values ...int32) {
		i, known := index[key]
		if !known {
			i = len(members)
			index[key] = i
			members = append(members, member{key: key, list: list})
		}
		members[i].values = append(members[i].values, values...)
	}
	for i, attribute := range c.attributesOf(id) {
		add(attribute.qualifiedName(), false, id+1+int32(i))
	}
	skipsEmpty := c.SuppressEmpty && c.document[id].attributes == 0
	for child := c.document[id].first; child != 0; child = c.document[child].next {
		if n := &c.document[child]; n.kind == elementNode && (!skipsEmpty || !c.isEmpty(child)) {
			add(n.name, c.ForceArray && n.name != contentKey, child)
		}
	}
	switch {
	case !hasElements && len(texts) > 0:
		add(contentKey, false, texts[0])
	case !isBlank(c.join(texts)):
		add(contentKey, false, texts...)
	}
	return members
}

// isEmpty reports whether an element has no attribute and no text, at any depth.
func (c converter) isEmpty(id int32) bool {
	for i := id; i < c.document[id].end; i++ {
		if n := &c.document[i]; n.attributes > 0 || n.isText() && !isBlank(n.text) {
			return false
		}
	}
	return true
}

func (d document) children(id int32) (texts []int32, hasElements bool) {
	for child := d[id].first; child != 0; child = d[child].next {
		if d[child].isText() {
			texts = append(texts, child)
		}
		hasElements = hasElements || d[child].kind == elementNode
	}
	return texts, hasElements
}

func (d document) join(texts []int32) string {
	if len(texts) == 1 {
		return d[texts[0]].text
	}
	var text strings.Builder
	for _, id := range texts {
		text.WriteString(d[id].text)
	}
	return text.String()
}
