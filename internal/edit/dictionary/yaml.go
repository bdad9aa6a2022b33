package dictionary

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/pipeline/pipeline/core/event"
)

const (
	// The YAML library builds a tree of nodeFactor times the text's size, so it gets a piece at a time.
	nodeFactor = 35
	pieceSize  = 16 << 10
)

// yamlReader reads a mapping in pieces that each begin at one of its keys.
type yamlReader struct {
	*Dictionary
	anchors map[string]*yaml.Node // of the earlier pieces
	lines   int                   // before this piece
}

func readYAML(d *Dictionary, text []byte) error {
	if object := event.ParseJSON(text); object.Kind() == event.Object {
		return d.addMembers(object)
	}
	r := yamlReader{Dictionary: d, anchors: map[string]*yaml.Node{}}
	indent := firstIndent(text)
	for size := pieceSize; len(text) > 0; {
		piece := text[:nextKey(text, size, indent)]
		documents, err := r.parse(piece)
		if err != nil && len(piece) < len(text) {
			size = 2 * len(piece) // the cut may have fallen within quotes or brackets
			continue
		}
		if err != nil {
			return r.relocate(err)
		}
		for _, document := range documents {
			if err := r.addDocument(document); err != nil {
				return err
			}
		}
		d.reading = max(d.reading, nodeFactor*len(piece))
		r.lines += bytes.Count(piece, []byte("\n"))
		text = text[len(piece):]
		size = pieceSize
	}
	return nil
}

// firstIndent returns the indentation of the first line that has content.
func firstIndent(text []byte) int {
	for line := range bytes.Lines(text) {
		content := bytes.TrimSpace(line)
		if len(content) > 0 && content[0] != '#' && content[0] != '%' && !bytes.HasPrefix(line, []byte("---")) {
			return indentOf(line)
		}
	}
	return 0
}

func indentOf(line []byte) int { return len(line) - len(bytes.TrimLeft(line, " ")) }

// nextKey returns the start of the first line past from that may begin a key of the outermost mapping,
// or the end of the text.
func nextKey(text []byte, from, indent int) int {
	at := min(from, len(text))
	whole := false
	for line := range bytes.Lines(text[at:]) {
		if whole && indentOf(line) == indent && beginsKey(line[indent:]) {
			break
		}
		at += len(line)
		whole = true
	}
	return at
}

// beginsKey rules out blank lines, comments, and what belongs to the key before: the elements of its
// list, and the colon of one that is written with a question mark.
func beginsKey(content []byte) bool {
	const space = " \t\r\n"
	if len(content) < 2 || strings.IndexByte(space+"#", content[0]) >= 0 {
		return false
	}
	return content[0] != '-' && content[0] != ':' || strings.IndexByte(space, content[1]) < 0
}

// parse returns a piece's documents. The anchors of earlier pieces that it uses are declared in a
// document of one line before it, and then given their values.
func (r *yamlReader) parse(piece []byte) (documents []*yaml.Node, err error) {
	var declared []string
	for _, after := range bytes.Split(piece, []byte("*"))[1:] {
		name := after[:len(after)-len(bytes.TrimLeftFunc(after, inAnchorName))]
		if r.anchors[string(name)] != nil {
			declared = append(declared, "&"+string(name)+" 0")
		}
	}
	preamble := "\n\n"
	if r.lines > 0 {
		preamble = "[" + strings.Join(declared, ", ") + "]\n---\n"
	}
	decoder := yaml.NewDecoder(io.MultiReader(strings.NewReader(preamble), bytes.NewReader(piece)))
	for {
		document := new(yaml.Node)
		err := decoder.Decode(document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		documents = append(documents, document.Content[0])
	}
	if r.lines == 0 {
		return documents, nil
	}
	for _, placeholder := range documents[0].Content {
		*placeholder = *r.anchors[placeholder.Anchor]
	}
	return documents[1:], nil
}

func inAnchorName(r rune) bool {
	return r == '_' || r == '-' || r >= '0' && r <= '9' || r|0x20 >= 'a' && r|0x20 <= 'z'
}

// lineOf turns the number of a line that the library saw into that of the file.
func (r *yamlReader) lineOf(seen int) int {
	const preambleLines = 2
	return r.lines + seen - preambleLines
}

// relocate corrects the lines that one of the library's errors names.
func (r *yamlReader) relocate(err error) error {
	return errors.New(regexp.MustCompile(`\bline \d+`).ReplaceAllStringFunc(err.Error(), func(place string) string {
		seen, _ := strconv.Atoi(strings.TrimPrefix(place, "line "))
		return "line " + strconv.Itoa(max(r.lineOf(seen), 1))
	}))
}

// addDocument walks the nodes, to keep the keys in order and as they are spelt: 010 is not 8.
func (r *yamlReader) addDocument(mapping *yaml.Node) error {
	if mapping.Tag == "!!null" {
		return nil
	}
	if mapping.Kind != yaml.MappingNode {
		return errors.New("it must hold lines of the form key: value")
	}
	r.prepare(mapping)
	for nodes := mapping.Content; len(nodes) > 1; nodes = nodes[2:] {
		if r.Dialect != Native && !isLogstashText(nodes[0], r.Dialect) {
			r.Unreachable++
			continue
		}
		var value any
		if err := nodes[1].Decode(&value); err != nil {
			return fmt.Errorf("line %d: %w", r.lineOf(nodes[0].Line), r.relocate(err))
		}
		if err := r.AddAny(nodes[0].Value, value); err != nil {
			return fmt.Errorf("line %d: %w", r.lineOf(nodes[0].Line), err)
		}
	}
	return nil
}

// prepare notes a tree's anchors, and has its keys and dates read as the text that they are.
func (r *yamlReader) prepare(node *yaml.Node) {
	if node.Anchor != "" {
		r.anchors[node.Anchor] = node
	}
	for i, child := range node.Content {
		isKey := node.Kind == yaml.MappingNode && i%2 == 0 && child.Tag != "!!merge"
		if child.Kind == yaml.ScalarNode && (isKey || child.Tag == "!!timestamp") {
			child.Tag = "!!str"
		}
		if r.Dialect != Native && !isKey && isPlainScalar(child) && child.Tag != "!!merge" {
			child.Tag, child.Value = logstashScalar(child.Value, r.Dialect)
		}
		r.prepare(child)
	}
}
