package logstash

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/config/logstash/syntax"
	"github.com/pipeline/pipeline/internal/settings"
)

// maxSettings bounds the keys of one mapping, which aliases could multiply without end.
const maxSettings = 10_000

// setting is a value of logstash.yml or pipelines.yml, with its variables replaced.
type setting struct {
	text string
	at   config.Position
}

// listedPipeline is an entry of pipelines.yml.
type listedPipeline struct {
	at     config.Position
	values map[string]setting
}

// readMapping returns a file's settings by their dotted names, however they are nested. It is never nil.
func (r *settingsReader) readMapping(name string) (map[string]setting, error) {
	root, err := r.parseYAML(name)
	if root == nil {
		return map[string]setting{}, err
	}
	return r.flatten(name, root), nil
}

func (r *settingsReader) readList(name string) ([]listedPipeline, error) {
	root, err := r.parseYAML(name)
	if root == nil {
		return nil, err
	}
	if root.Kind != yaml.SequenceNode {
		r.Fail(config.Position{File: name, Line: root.Line}, `must be a list, with "- pipeline.id: NAME" at the start of each pipeline`)
		return nil, nil
	}
	var all []listedPipeline
	for _, item := range root.Content {
		all = append(all, listedPipeline{at: config.Position{File: name, Line: item.Line}, values: r.flatten(name, item)})
	}
	return all, nil
}

// parseYAML returns nil for a file that holds nothing, or whose fault it has recorded.
func (r *settingsReader) parseYAML(name string) (*yaml.Node, error) {
	text, err := readText(name, syntax.MaxSize+1)
	if err != nil {
		return nil, err
	}
	if len(text) > syntax.MaxSize {
		return nil, fmt.Errorf("%s is larger than %d MiB", name, syntax.MaxSize>>20)
	}
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		at := config.Position{File: name, Line: 1}
		message := strings.TrimPrefix(err.Error(), "yaml: ")
		if _, err := fmt.Sscanf(message, "line %d:", &at.Line); err == nil {
			_, message, _ = strings.Cut(message, ": ")
		}
		r.Fail(at, "is not YAML: %s", message)
		return nil, nil
	}
	if len(document.Content) == 0 || document.Content[0].Tag == "!!null" {
		return nil, nil
	}
	return document.Content[0], nil
}

func (r *settingsReader) flatten(file string, root *yaml.Node) map[string]setting {
	values := map[string]setting{}
	visited := 0
	var visit func(key string, node *yaml.Node)
	visit = func(key string, node *yaml.Node) {
		at := config.Position{File: file, Line: node.Line}
		visited++
		switch {
		case visited > maxSettings || node.Tag == "!!null":
		case node.Kind == yaml.AliasNode:
			visit(key, node.Alias)
		case node.Kind == yaml.MappingNode:
			for pair := range slices.Chunk(node.Content, 2) {
				if pair[0].Value == "<<" {
					visit(key, pair[1])
				} else {
					visit(settings.Join(key, pair[0].Value), pair[1])
				}
			}
		case key == "":
			r.Fail(at, "must be settings, such as path.config: /etc/logstash/conf.d")
		case key == "config.string" || whyIgnored(key) != "" && !isUsed(key):
			values[key] = setting{text: node.Value, at: at} // its variables are replaced later, or never needed
		case node.Kind == yaml.SequenceNode:
			r.Fail(at, "%s: takes one value, and not a list", key)
		default:
			if text, resolved := r.ExpandText(at, node.Value); resolved || key == "path.config" {
				values[key] = setting{text: text, at: at}
			}
		}
	}
	visit("", root)
	if visited > maxSettings {
		r.Fail(config.Position{File: file, Line: root.Line}, "has more than %d settings", maxSettings)
		clear(values)
	}
	return values
}

func isUsed(key string) bool {
	return slices.Contains(pipelineKeys, key) || slices.Contains(daemonKeys, key)
}
