package elasticsearch

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"

	"github.com/pipeline/pipeline/internal/compat"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// templateSettings is the table `template`.
type templateSettings struct {
	Name      string       `toml:"name" required:"true" help:"The template's name in the cluster."`
	File      sdk.FilePath `toml:"file" required:"true" help:"Its JSON, as _index_template takes it, or the legacy _template."`
	Overwrite bool         `toml:"overwrite" help:"Replace a template of that name. Default: leave it as it is."`
}

// indexTemplate is a template to install.
type indexTemplate struct {
	name       string
	body       map[string]any
	composable bool
	overwrite  bool
}

// load returns nil for nil settings. api is as in compat.Template.
func (s *templateSettings) load(api string) (*indexTemplate, error) {
	if s == nil {
		return nil, nil
	}
	text, err := os.ReadFile(string(s.File))
	if err != nil {
		return nil, sdk.Invalid("template.file", "%w", err)
	}
	t := &indexTemplate{name: s.Name, overwrite: s.Overwrite}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte("\ufeff"))))
	decoder.UseNumber()
	err = decoder.Decode(&t.body)
	if err == nil && t.body == nil {
		err = errors.New("it is null")
	}
	if err != nil {
		return nil, sdk.Invalid("template.file", "%s is not a JSON object: %w", s.File, err)
	}
	_, nested := t.body["template"].(map[string]any)
	looksComposable := nested || t.body["composed_of"] != nil || t.body["data_stream"] != nil || t.body["priority"] != nil
	t.composable = api == "composable" || api == "" && looksComposable
	return t, nil
}

// defaultTemplate returns the one that stands in where the settings have none.
func defaultTemplate(wanted compat.Template, composable bool) *indexTemplate {
	t := &indexTemplate{name: wanted.Name, overwrite: wanted.Overwrite, composable: composable}
	t.body = map[string]any{"index_patterns": []string{wanted.Pattern}}
	t.contents()["mappings"] = json.RawMessage(wanted.Mappings)
	if composable {
		t.body["priority"] = 200 // as Logstash's has
	}
	return t
}

// contents returns the object that holds the settings and the mappings.
func (t *indexTemplate) contents() map[string]any {
	if t.composable {
		return child(t.body, "template")
	}
	return t.body
}

// child returns an object's member, after making it an object if it is none.
func child(object map[string]any, key string) map[string]any {
	if _, ok := object[key].(map[string]any); !ok {
		object[key] = map[string]any{}
	}
	return object[key].(map[string]any)
}

// manageBy makes the template that of the indices behind a rollover alias.
func (t *indexTemplate) manageBy(lifecycle *compat.Lifecycle) {
	if lifecycle.NamesTemplate {
		t.name = lifecycle.Alias
	}
	if !t.composable {
		delete(t.body, "template") // the pattern's oldest key
	}
	t.body["index_patterns"] = []string{lifecycle.Alias + "-*"}
	settings := child(t.contents(), "settings")
	if index, ok := settings["index"].(map[string]any); ok {
		delete(index, "lifecycle") // a server refuses a setting that is spelt twice
	}
	settings["index.lifecycle.name"] = lifecycle.Policy
	settings["index.lifecycle.rollover_alias"] = lifecycle.Alias
}

func (t *indexTemplate) path() []string {
	if t.composable {
		return []string{"_index_template", t.name}
	}
	return []string{"_template", t.name}
}
