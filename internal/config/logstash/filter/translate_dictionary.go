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
		return edit.WithAssets(source.inline.Assets(), apply), nil
	}
	f := &dictionaryFile{dictionarySource: source}
	f.Func = func(e *event.Event, s *edit.Scratch) { translate(f.current.Load(), e, s) }
	return f, f.Reload()
}

// dictionaryFile is a translate filter that follows its file. After a fault the old dictionary stays.
type dictionaryFile struct {
	edit.Func
	dictionarySource
	current atomic.Pointer[dictionary.Dictionary]
	log     *slog.Logger

	mutex sync.Mutex
	read  os.FileInfo // of the file, when it was last read
	timer *time.Timer // nil unless it is running
}

// Assets implements sdk.AssetHolder.
func (f *dictionaryFile) Assets() []sdk.Asset {
	if d := f.current.Load(); d != nil {
		return d.Assets()
	}
	return nil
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
	if err := f.loadLocked(false); err != nil {
		return sdk.Invalid("dictionary_path", "%w", err)
	}
	return nil
}

func (f *dictionaryFile) refresh() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.timer == nil {
		return
	}
	defer f.timer.Reset(f.interval)
	now, err := os.Stat(f.path)
	if err == nil && os.SameFile(now, f.read) && now.ModTime().Equal(f.read.ModTime()) && now.Size() == f.read.Size() {
		return
	}
	if err := f.loadLocked(f.merges); err != nil {
		f.log.Warn("a dictionary could not be read again; the old one stays in use", "error", err)
	}
}

func (f *dictionaryFile) loadLocked(merge bool) error {
	info, err := os.Stat(f.path)
	if err != nil {
		return err
	}
	d, err := dictionary.Load(f.path, f.options)
	if err == nil && merge {
		d, err = d.Merged(f.current.Load())
	}
	if err != nil {
		return err
	}
	f.read = info
	f.current.Store(d)
	return nil
}
