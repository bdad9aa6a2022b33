package toml

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/settings"
)

// topLevelKeys are those that each file has for itself.
var topLevelKeys = []string{"pipeline", "include"}

// topLevel joins the top-level settings of a config's files. Any file may have them, but each key is in
// one file only, so that the order of the files never matters.
type topLevel struct {
	values     map[string]any
	owners     map[string]*reader // by key; that of "" is the first file
	unresolved []string
}

func (t *topLevel) merge(r *reader) {
	if t.owners[""] == nil {
		t.owners[""] = r
	}
	own := maps.Clone(r.values)
	for _, key := range topLevelKeys {
		delete(own, key)
	}
	t.mergeTable(r, "", own, t.values)
	t.unresolved = append(t.unresolved, r.unresolved...)
}

func (t *topLevel) mergeTable(r *reader, parent string, from, into map[string]any) {
	for _, name := range slices.Sorted(maps.Keys(from)) {
		key := settings.Join(parent, name)
		table, isTable := from[name].(map[string]any)
		earlier, wasTable := into[name].(map[string]any)
		switch {
		case into[name] == nil:
			into[name] = from[name]
			t.owners[key] = r
		case isTable && wasTable:
			t.mergeTable(r, key, table, earlier)
		default:
			r.fail(section{}, key, fmt.Sprintf("is already set at %v: set it in one file only", t.locate(key)))
		}
	}
}

// owner returns the file that has a key or, if none has, the nearest table around it.
func (t *topLevel) owner(key string) *reader {
	for t.owners[key] == nil && key != "" {
		key = key[:max(strings.LastIndexByte(key, '.'), 0)]
	}
	return t.owners[key]
}

func (t *topLevel) locate(key string) config.Position { return t.owner(key).position(key) }

func (t *topLevel) table() config.Table {
	table := t.owner("").table(section{values: t.values}, topLevelKeys...)
	table.Locate = t.locate
	table.DirOf = func(key string) string { return t.owner(key).dir }
	table.Unresolved = t.unresolved
	return table
}
