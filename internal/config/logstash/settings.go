package logstash

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
	"github.com/pipeline/pipeline/internal/settings"
)

// table is native settings that are being put together from Logstash's.
type table struct {
	config.Table
	positions map[string]config.Position
}

func newTable(dir string, at config.Position) table {
	t := table{Table: config.Table{Dir: dir, Values: map[string]any{}}, positions: map[string]config.Position{}}
	t.Locate = func(key string) config.Position { return cmp.Or(t.positions[key], at) }
	return t
}

// set gives a key, which may be within a table, a setting's value.
func (t table) set(key string, s setting) {
	values := t.Values
	if name, inner, nested := strings.Cut(key, "."); nested {
		if values[name] == nil {
			values[name] = map[string]any{}
		}
		values[name].(map[string]any)[inner] = s.text
	} else {
		values[key] = s.text
	}
	t.positions[key] = s.at
}

// settingsReader reads logstash.yml and pipelines.yml.
type settingsReader struct {
	plugin.Context
	root          table
	lastAdminPort int
}

type declaredPipeline struct {
	Pipeline
	settings table
	// named is where a file of settings names the config. It is zero if the command line does.
	named config.Position
}

func newSettingsReader(dir string, purpose Purpose) *settingsReader {
	return &settingsReader{
		Context:       plugin.Context{Dir: dir, Assessing: purpose == Assessing},
		lastAdminPort: 9700, // as in Logstash, which may itself have 9600
		root:          newTable(dir, config.Position{File: textName, Line: 1}),
	}
}

// read returns the pipelines. As in Logstash, a config that the command line or logstash.yml names is the
// only one, and pipelines.yml is then not read.
func (r *settingsReader) read(s Source) ([]declaredPipeline, error) {
	shared, err := r.readShared(s)
	if err != nil {
		return nil, err
	}
	if s.DataDir != "" {
		r.root.Values["data_dir"] = s.DataDir
	}
	if s.ECS != "" {
		shared["pipeline.ecs_compatibility"] = setting{text: s.ECS}
	}
	if s.Path != "" || s.Text != "" || s.SettingsDir == "" {
		shared["path.config"] = setting{text: s.Path}
		shared["config.string"] = setting{text: s.Text}
		return []declaredPipeline{r.pipeline(shared, "")}, nil
	}
	if shared["path.config"].text != "" || shared["config.string"].text != "" {
		return []declaredPipeline{r.pipeline(shared, s.SettingsDir)}, nil
	}

	name := filepath.Join(s.SettingsDir, "pipelines.yml")
	listed, err := r.readList(name)
	if err != nil {
		return nil, fmt.Errorf("cannot read the list of pipelines: %w", err)
	}
	if len(listed) == 0 && len(r.Errors) == 0 {
		return nil, fmt.Errorf("%s lists no pipeline: add one, or give a config with -f", name)
	}
	var pipelines []declaredPipeline
	for _, own := range listed {
		r.check(own.values, pipelineKeys)
		merged := maps.Clone(shared)
		merged["pipeline.id"] = setting{text: "main", at: own.at}
		maps.Copy(merged, own.values)
		if (merged["path.config"].text == "") == (merged["config.string"].text == "") {
			r.Fail(own.at, "a pipeline needs either path.config or config.string")
			continue
		}
		pipelines = append(pipelines, r.pipeline(merged, s.SettingsDir))
	}
	return pipelines, nil
}

// readShared reads logstash.yml, if there is one.
func (r *settingsReader) readShared(s Source) (map[string]setting, error) {
	if s.SettingsDir == "" {
		return map[string]setting{}, nil
	}
	if _, err := os.ReadDir(s.SettingsDir); err != nil {
		return nil, fmt.Errorf("cannot read the folder of settings: %w", err)
	}
	keystore := filepath.Join(s.SettingsDir, "logstash.keystore")
	if _, err := os.Stat(keystore); err == nil {
		r.Note(config.Position{File: keystore, Line: 1}, "the keystore is not read: put its secrets in the environment")
	}
	shared, err := r.readMapping(filepath.Join(s.SettingsDir, "logstash.yml"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the settings: %w", err)
	}
	r.check(shared, slices.Concat(pipelineKeys, daemonKeys))
	r.applyToDaemon(shared)
	return shared, nil
}

// The settings that have an effect here.
var (
	pipelineKeys = []string{
		"pipeline.id", "path.config", "config.string", "config.support_escapes", "pipeline.ecs_compatibility",
		"queue.type", "queue.max_bytes", "dead_letter_queue.enable", "dead_letter_queue.max_bytes",
	}
	daemonKeys = []string{
		"path.data", "node.name", "log.level", "log.format", "memory.limit", "api.auth.basic.password",
		"api.enabled", "api.http.host", "api.http.port", "http.enabled", "http.host", "http.port",
	}
)

// check gives a note or an error for each setting that is not one of known.
func (r *settingsReader) check(values map[string]setting, known []string) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		s := values[key]
		switch reason := whyIgnored(key); {
		case slices.Contains(known, key):
		case key == "xpack.management.enabled" && s.text == "true":
			r.Fail(s.at, "%s: pipelines are not fetched from Elasticsearch: save them as files, and list those in pipelines.yml", key)
		case key == "config.field_reference.escape_style" && s.text != "none":
			r.Fail(s.at, "%s: escapes in field references are not supported: remove it, and write the names out", key)
		case reason != "":
			r.Note(s.at, "%s: is ignored: %s", key, reason)
		default:
			r.Fail(s.at, "%s: unknown setting; %s", key, settings.SuggestOrRefer(key, known, "Logstash's documentation of logstash.yml"))
		}
	}
}

// whyIgnored returns "" for a key that is none of Logstash's.
func whyIgnored(key string) string {
	for _, group := range [][2]string{
		{"config.reload.", "SIGHUP and `pipeline reload` read the config again"},
		{"pipeline. batch.", "all pipelines share the workers, and keep their events in order"},
		{"queue. path.queue", "the queue is in path.data, and is synced before a sender is answered"},
		{"dead_letter_queue. path.dead_letter_queue", "dead letters are kept in path.data until they are replayed or purged"},
		{"xpack.geoip.", "nothing is downloaded: geoipupdate keeps the databases current"},
		{"xpack. monitoring. metric. otel. slowlog.", "metrics are served at /metrics"},
		{"api. http.", "the admin listener is on loopback, and has an API of its own"},
		{"log. path.logs", "the log goes to stderr"},
		{"config. path. allow_superuser modules cloud. keystore. enable-local-plugin-development", "it has no meaning here"},
	} {
		for prefix := range strings.FieldsSeq(group[0]) {
			if strings.HasPrefix(key, prefix) {
				return group[1]
			}
		}
	}
	return ""
}

func (r *settingsReader) applyToDaemon(values map[string]setting) {
	nearest := map[string]string{"trace": "debug", "fatal": "error", "plain": "text"}
	for from, key := range map[string]string{
		"path.data": "data_dir", "node.name": "node", "log.level": "log.level", "log.format": "log.format",
		"memory.limit": "memory.limit", "api.auth.basic.password": "admin.token",
	} {
		s, given := values[from]
		if strings.HasPrefix(key, "log.") {
			s.text = cmp.Or(nearest[s.text], s.text)
		}
		if given {
			r.root.set(key, s)
		}
	}

	host := cmp.Or(values["api.http.host"], values["http.host"])
	if host.text != "" && host.text != "localhost" && !net.ParseIP(host.text).IsLoopback() {
		r.Note(host.at, "the admin listener stays on loopback, since it takes commands: to change that, set [admin] in a TOML config that names the Logstash one")
		host.text = ""
	}
	listen := cmp.Or(values["api.http.port"], values["http.port"], host)
	port, last, _ := strings.Cut(cmp.Or(values["api.http.port"].text, values["http.port"].text, "9600-9700"), "-")
	r.lastAdminPort, _ = strconv.Atoi(last) // 0 for a single port
	listen.text = net.JoinHostPort(cmp.Or(host.text, "127.0.0.1"), port)
	if cmp.Or(values["api.enabled"], values["http.enabled"]).text == "false" {
		listen.text = ""
	}
	if listen.text != "127.0.0.1:9600" {
		r.root.set("admin.listen", listen)
	}
}

// pipeline reads one pipeline's settings. A relative path.config that leads nowhere from the working folder
// is tried from fallbackDir, unless that is empty.
func (r *settingsReader) pipeline(values map[string]setting, fallbackDir string) declaredPipeline {
	id := values["pipeline.id"]
	id.text = plugin.SafeName(cmp.Or(id.text, "main"))
	path := values["path.config"]
	text := values["config.string"]
	p := declaredPipeline{
		Pipeline: Pipeline{
			Name:    id.text,
			Path:    path.text,
			Text:    text.text,
			Dir:     r.Dir,
			DataDir: values["path.data"].text,
			ECS:     r.choose(values, "pipeline.ecs_compatibility", "v8", "v1", "disabled"),
			Escapes: r.choose(values, "config.support_escapes", "false", "true") == "true",
		},
		settings: newTable(r.Dir, cmp.Or(id.at, r.root.Locate(""))),
		named:    cmp.Or(path.at, text.at),
	}
	if fallbackDir != "" && p.Path != "" && !filepath.IsAbs(p.Path) {
		if _, err := findFiles(p.Path); err != nil {
			p.Path = filepath.Join(fallbackDir, p.Path)
		}
	}
	p.settings.Values["name"] = id.text
	if r.choose(values, "queue.type", "memory", "persisted") == "persisted" {
		p.settings.Values["queue"] = "wal"
		if size, given := values["queue.max_bytes"]; given {
			p.settings.set("wal.max_size", size)
		}
	}
	if size, given := values["dead_letter_queue.max_bytes"]; given {
		p.settings.set("dead_letters.max_size", size)
	}
	return p
}

// choose reads one of the choices. The first is the default.
func (r *settingsReader) choose(values map[string]setting, key string, choices ...string) string {
	s, given := values[key]
	if given && !slices.Contains(choices, s.text) {
		r.Fail(s.at, "%s: %q is not one of %s", key, s.text, strings.Join(choices, ", "))
	}
	return cmp.Or(s.text, choices[0])
}
