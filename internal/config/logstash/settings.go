package logstash

import (
	"errors"

	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
)

type table struct{ config.Table }

type settingsReader struct {
	plugin.Context
	root table
}

type declaredPipeline struct {
	Pipeline
	settings table
	named    config.Position
}

func newSettingsReader(dir string, _ Purpose) *settingsReader {
	locate := func(string) config.Position { return config.Position{File: textName, Line: 1} }
	return &settingsReader{Context: plugin.Context{Dir: dir}, root: table{config.Table{Dir: dir, Locate: locate, Values: map[string]any{}}}}
}

func (r *settingsReader) read(s Source) ([]declaredPipeline, error) {
	if s.SettingsDir != "" {
		return nil, errors.New("--path.settings is not supported: give the config with -f")
	}
	if s.DataDir != "" {
		r.root.Values["data_dir"] = s.DataDir
	}
	settings := r.root
	settings.Values = map[string]any{"name": "main"}
	return []declaredPipeline{{Pipeline: Pipeline{Name: "main", Path: s.Path, Text: s.Text, Dir: r.Dir}, settings: settings}}, nil
}
