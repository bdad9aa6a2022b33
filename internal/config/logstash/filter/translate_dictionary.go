package filter

import (
	"context"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/edit/dictionary"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// dictionarySource is where a translate filter's entries are: in the config, or in a file.
type dictionarySource struct {
	inline   *dictionary.Dictionary
	path     string
	options  dictionary.Options
	interval time.Duration // between looks at the file; 0 for none
	merges   bool          // entries that leave the file stay in the dictionary
}

func readDictionarySource(o *plugin.Options, regex bool) dictionarySource {
	source := dictionarySource{
		path:     o.File("dictionary_path"),
		options:  dictionary.Options{Regex: regex, Dialect: dictionary.Logstash},
		interval: max(o.Duration("refresh_interval", time.Second, 300*time.Second), 0),
		merges:   o.Enum("refresh_behaviour", "merge", "merge", "replace") == "merge",
	}
	if o.Enum("yaml_load_strategy", "one_shot", "one_shot", "streaming") == "streaming" {
		source.options.Dialect = dictionary.LogstashStreaming
	}
	o.Ignore("a dictionary's file may be up to 128 MiB", "yaml_dictionary_code_point_limit")
	source.inline = &dictionary.Dictionary{Options: source.options}
	entries := o.Hash("dictionary")
	if len(entries) > 0 && source.path != "" {
		o.Fail("dictionary", "cannot be used with dictionary_path: remove one")
	}
	for _, entry := range entries {
		if err := source.inline.AddAny(entry.Key, entry.Value.Any()); err != nil {
			o.FailAt(entry.Position, "dictionary", "%v", err)
		}
	}
	source.inline.Finish()
	return source
}

// build returns a filter that gives each event to translate, with the dictionary as it then is.
func (source dictionarySource) build(translate func(*dictionary.Dictionary, *event.Event, *edit.Scratch)) (sdk.Filter, error) {
	if source.path == "" {
		apply := func(e *event.Event, s *edit.Scratch) { translate(source.inline, e, s) }
		if source.inline.IsEmpty() {
			return emptyDictionary{apply}, nil
		}
		return edit.WithAssets(source.inline.Assets(), apply), nil
	}
	f := &dictionaryFile{dictionarySource: source}
	f.Func = func(e *event.Event, s *edit.Scratch) { translate(f.current.Load(), e, s) }
	return f, f.Reload()
}

// emptyDictionary is a translate filter that has neither entries nor a file.
type emptyDictionary struct{ edit.Func }

// DataWarnings is for `pipeline check`, a start and a reload.
func (emptyDictionary) DataWarnings() []error {
	return []error{sdk.Invalid("dictionary", "has no entries, so no key will match")}
}

// dictionaryFile is a translate filter that follows its file. After a fault the old dictionary stays.
type dictionaryFile struct {
	edit.Func
	dictionarySource
	current atomic.Pointer[dictionary.Dictionary]
	log     *slog.Logger

	mutex sync.Mutex
	read  os.FileInfo // of the file, when it was last read
	empty os.FileInfo // of the file, when a refresh last found it empty and left the dictionary alone
	timer *time.Timer // nil unless it is running
}

// Assets implements sdk.AssetHolder.
func (f *dictionaryFile) Assets() []sdk.Asset {
	if d := f.current.Load(); d != nil {
		return d.Assets()
	}
	return nil
}

// DataWarnings is for `pipeline check`, a start and a reload.
func (f *dictionaryFile) DataWarnings() []error {
	return f.current.Load().Warnings("dictionary_path", f.path)
}

// Open implements sdk.Opener.
func (f *dictionaryFile) Open(_ context.Context, env sdk.Env) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.log = env.Log.With("file", f.path)
	if n := f.current.Load().Unreachable; n > 0 {
		f.log.Warn("as in Logstash, a dictionary's keys that YAML reads as numbers or booleans never match; put them in quotes", "keys", n)
	}
	if f.interval > 0 {
		f.timer = time.AfterFunc(f.interval, f.refresh)
	}
	return nil
}

// Close implements io.Closer.
func (f *dictionaryFile) Close() error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.timer != nil {
		f.timer.Stop()
		f.timer = nil
	}
	return nil
}

// Reload implements sdk.Reloader. Like a restart of Logstash, it keeps no entry that has left the file.
func (f *dictionaryFile) Reload() error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	d, info, err := f.load()
	if err != nil {
		return sdk.Invalid("dictionary_path", "%w", err)
	}
	f.read = info
	f.current.Store(d)
	return nil
}

func (f *dictionaryFile) refresh() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.timer == nil {
		return
	}
	defer f.timer.Reset(f.interval)
	if now, err := os.Stat(f.path); err == nil && isUnchanged(f.read, now) {
		return
	}
	if err := f.refreshLocked(); err != nil {
		f.log.Warn("a dictionary could not be read again; the old one stays in use", "error", err)
	}
}

// refreshLocked takes an empty file only when it finds it for the second time, since a program that saves
// a file empties it first.
func (f *dictionaryFile) refreshLocked() error {
	d, info, err := f.load()
	if err != nil {
		return err
	}
	if d.IsEmpty() && !isUnchanged(f.empty, info) {
		f.empty = info
		f.log.Warn("a dictionary's file has no entries, perhaps because it is being saved; the old ones stay in use for now")
		return nil
	}
	if f.merges {
		d, err = d.Merged(f.current.Load())
		if err != nil {
			return err
		}
	}
	if d.IsEmpty() {
		f.log.Warn("a dictionary's file still has no entries, so no key will match")
	}
	f.read = info
	f.empty = nil
	f.current.Store(d)
	return nil
}

// load returns the file's dictionary, and the state of the file just before it was read.
func (f *dictionaryFile) load() (*dictionary.Dictionary, os.FileInfo, error) {
	info, err := os.Stat(f.path)
	if err != nil {
		return nil, nil, err
	}
	d, err := dictionary.Load(f.path, f.options)
	return d, info, err
}

// isUnchanged reports false if before is nil.
func isUnchanged(before, now os.FileInfo) bool {
	return os.SameFile(before, now) && before.ModTime().Equal(now.ModTime()) && before.Size() == now.Size()
}
