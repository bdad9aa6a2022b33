package translate

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/filters/internal/edit"
	"github.com/pipeline/pipeline/internal/lang/regex"
)

// dictionary never changes once it is in use.
type dictionary struct {
	regex    bool
	exact    map[string]event.Value
	patterns []patternEntry
}

type patternEntry struct {
	pattern *regex.Regexp
	value   event.Value
}

func (d *dictionary) find(key []byte, m *regex.Matcher) event.Value {
	for _, entry := range d.patterns {
		if m.Find(entry.pattern, key, 0) != nil {
			return entry.value
		}
	}
	return d.exact[string(key)]
}

func (d *dictionary) add(key string, value event.Value) error {
	if !d.regex {
		d.exact[key] = value
		return nil
	}
	pattern, err := regex.Compile(key)
	if err != nil {
		return fmt.Errorf("the key %q: %w", key, err)
	}
	d.patterns = append(d.patterns, patternEntry{pattern, value})
	return nil
}

func (d *dictionary) addAny(key string, value any) error {
	v, err := event.ValueOf(value)
	if err != nil {
		return fmt.Errorf("the value of %q: %w", key, err)
	}
	return d.add(key, v)
}

func (d *dictionary) readFile(path string) error {
	read := map[string]func([]byte) error{".csv": d.readCSV, ".json": d.readJSON, ".yaml": d.readYAML, ".yml": d.readYAML}[strings.ToLower(filepath.Ext(path))]
	if read == nil {
		return fmt.Errorf("%s: the name must end in .yaml, .yml, .json or .csv", path)
	}
	text, err := edit.ReadFile(path)
	if err != nil {
		return err
	}
	if err := read(text); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (d *dictionary) readCSV(text []byte) error {
	reader := csv.NewReader(bytes.NewReader(text))
	reader.FieldsPerRecord = 2
	for {
		row, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("%w; write a key, a comma and a value on each line", err)
		}
		if err := d.add(row[0], event.Text(row[1])); err != nil {
			return err
		}
	}
}

func (d *dictionary) readJSON(text []byte) error {
	object := event.ParseJSON(text)
	if object.Kind() != event.Object {
		if fault, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(struct{}))); ok {
			return fmt.Errorf("line %d: %w", 1+bytes.Count(text[:fault.Offset], []byte("\n")), fault)
		}
		return errors.New("it must hold one JSON object")
	}
	for key, value := range object.Members() {
		if err := d.add(string(key), value); err != nil {
			return err
		}
	}
	return nil
}

// readYAML walks the nodes, to keep the keys in order and as they are spelt: 010 is not 8.
func (d *dictionary) readYAML(text []byte) error {
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil || len(document.Content) == 0 {
		return err
	}
	if document.Content[0].Kind != yaml.MappingNode {
		return errors.New("it must hold lines of the form key: value")
	}
	for nodes := document.Content[0].Content; len(nodes) > 1; nodes = nodes[2:] {
		var value any
		err := nodes[1].Decode(&value)
		if err == nil {
			err = d.addAny(nodes[0].Value, value)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", nodes[0].Line, err)
		}
	}
	return nil
}
