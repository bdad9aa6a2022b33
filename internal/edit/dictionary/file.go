package dictionary

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"sync"
	"weak"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// source is all that a file's dictionary depends on.
type source struct {
	digest    [sha256.Size]byte
	extension string
	options   Options
}

// loaded is global so that filters which name one file, and those on both sides of a reload, share its
// dictionary. Its lock is held during a load, so that one file's text is in memory at a time.
var loaded struct {
	sync.Mutex
	bySource map[source]weak.Pointer[Dictionary]
}

// maxLogstashFile is the size of the largest YAML file that Logstash reads by default.
const maxLogstashFile = 128 << 20

// Load returns the dictionary of a file as it now is.
func Load(path string, options Options) (*Dictionary, error) {
	extension := strings.ToLower(filepath.Ext(path))
	read := map[string]func(*Dictionary, []byte) error{".csv": readCSV, ".json": readJSON, ".yaml": readYAML, ".yml": readYAML}[extension]
	if read == nil {
		return nil, fmt.Errorf("%s: the name must end in .yaml, .yml, .json or .csv", path)
	}
	limit := edit.MaxFileSize
	if options.Dialect != Native {
		limit = maxLogstashFile
	}
	loaded.Lock()
	defer loaded.Unlock()
	text, err := edit.ReadFileUpTo(path, limit)
	if err != nil {
		return nil, err
	}
	from := source{sha256.Sum256(text), extension, options}
	if d := loaded.bySource[from].Value(); d != nil {
		return d, nil
	}
	// An entry takes about two bytes more than its line.
	size := len(text) + 2*bytes.Count(text, []byte("\n"))
	d := &Dictionary{Options: options, entries: make([]byte, 0, size)}
	if err := read(d, text); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	d.reading += len(text)
	d.Finish()
	if loaded.bySource == nil {
		loaded.bySource = map[source]weak.Pointer[Dictionary]{}
	}
	maps.DeleteFunc(loaded.bySource, func(_ source, d weak.Pointer[Dictionary]) bool { return d.Value() == nil })
	loaded.bySource[from] = weak.Make(d)
	return d, nil
}

// hiddenSpaces come along with text from web pages, and look like a space or like nothing.
const hiddenSpaces = "\u00A0\u202F\u200B\uFEFF"

// Warnings returns what is unlikely to be wanted in the dictionary of a file, as faults of the setting that names it.
func (d *Dictionary) Warnings(setting, path string) []error {
	if d.IsEmpty() {
		return []error{sdk.Invalid(setting, "%s has no entries, so no key will match", path)}
	}
	for _, key := range d.keys() {
		if bytes.ContainsAny(key, hiddenSpaces) {
			return []error{sdk.Invalid(setting, "%s: the key %s has a no-break or zero-width space, and matches only text that has it too: "+
				"retype the key if it was pasted", path, edit.Quote(key))}
		}
	}
	return nil
}

func readJSON(d *Dictionary, text []byte) error {
	if len(text) == 0 && d.Dialect != Native {
		return nil
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return errors.New("it is empty, and must hold one JSON object")
	}
	object := event.ParseJSON(text)
	if object.Kind() != event.Object {
		if fault, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(struct{}))); ok {
			return fmt.Errorf("line %d: %w", 1+bytes.Count(text[:fault.Offset], []byte("\n")), fault)
		}
		return errors.New("it must hold one JSON object")
	}
	return d.addMembers(object)
}

func (d *Dictionary) addMembers(object event.Value) error {
	d.reading = 2 * len(object.Bytes()) // a copy without white space, and the search for repeated keys
	for key, value := range object.Members() {
		if err := d.add(key, value); err != nil {
			return err
		}
	}
	return nil
}
