package ruby

import (
	"math"
	"strings"

	"go.yaml.in/yaml/v3"
)

// yamlReader turns the nodes of a document into values.
type yamlReader struct {
	*machine
	symbolize bool
	anchored  map[*yaml.Node]value
}

func (m *machine) parseYAML(text string, c call) value {
	// The parser makes all its nodes at once. Each needs a line or some punctuation of its own.
	const nodeSize, nodeSteps = 256, 20
	nodes := 1
	for _, mark := range []string{"\n", ",", ":", "[", "{", "- ", "? "} {
		nodes += strings.Count(text, mark)
	}
	m.step(nodes * nodeSteps)
	m.scanRunes(len(text))
	m.charge(nodes*nodeSize + 2*len(text))
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		m.raise("Psych::SyntaxError", "%v", err)
	}
	if len(document.Content) == 0 {
		return false
	}
	_, options := c.options()
	r := yamlReader{m, truthy(options.get(m, "symbolize_names")), map[*yaml.Node]value{}}
	return r.value(document.Content[0])
}

func (r *yamlReader) value(n *yaml.Node) (v value) {
	r.enter()
	defer r.leave()
	switch n.Kind {
	case yaml.AliasNode:
		return r.anchored[n.Alias]
	case yaml.SequenceNode:
		v = mapped(r.machine, n.Content, r.value)
	case yaml.MappingNode:
		v = r.mapping(n)
	default:
		v = r.scalar(n)
	}
	if n.Anchor != "" {
		r.anchored[n] = v
	}
	return v
}

func (r *yamlReader) mapping(n *yaml.Node) *hash {
	h := r.newHash()
	for i := 0; i+1 < len(n.Content); i += 2 {
		key, v := r.value(n.Content[i]), r.value(n.Content[i+1])
		if n.Content[i].Tag == "!!merge" {
			for _, other := range r.flatten(r.array(), r.array(v), 1).items {
				h.merge(r.machine, other, nil)
			}
			continue
		}
		if s, ok := key.(*str); ok && r.symbolize {
			key = r.symbol(s.s)
		}
		h.set(r.machine, key, v)
	}
	return h
}

// scalar follows YAML 1.1, as Ruby does: yes and off are booleans.
func (r *yamlReader) scalar(n *yaml.Node) value {
	text := n.Value
	if n.Style != 0 && (n.Style&yaml.TaggedStyle == 0 || n.Tag == "!!str") {
		return r.str(text)
	}
	switch strings.ToLower(text) {
	case "", "~", "null":
		return nil
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
		return false
	case ".inf":
		return math.Inf(1)
	case "-.inf":
		return math.Inf(-1)
	}
	if integer, whole := r.parseInteger(text, 0); whole {
		return integer
	}
	if f, whole := r.parseFloat(text); whole && strings.Contains(text, ".") {
		return f
	}
	if name, ok := strings.CutPrefix(text, ":"); ok && name != "" && !strings.HasPrefix(name, ":") {
		return r.symbol(name)
	}
	return r.str(text)
}

func (l *library) addYAML() {
	l.functions("Psych", []def[value]{
		{"load safe_load unsafe_load", 1, many, reads, func(m *machine, _ value, c call) value { return m.parseYAML(m.contents(c.args[0]), c) }},
		{"load_file safe_load_file unsafe_load_file", 1, 2, readsFiles, func(m *machine, _ value, c call) value {
			return m.parseYAML(m.readFile(c.args[0]), c)
		}},
	})
	l.setConstant("YAML", l.classes["Psych"])
}
