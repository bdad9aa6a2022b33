package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/internal/settings"
)

// Load reads and checks a config file. Its error has a line for each fault, which starts FILE:LINE:.
func Load(path string, catalog Catalog) (*Config, error) {
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	document, err := readDocument(path)
	if err != nil {
		return nil, err
	}
	l := &loader{document: document, dir: dir, catalog: catalog, listeners: map[listener]string{}}
	l.expand("", document.table)
	config := l.config()
	if len(l.faults) == 0 {
		return config, nil
	}
	slices.SortStableFunc(l.faults, func(a, b fault) int { return a.line - b.line })
	errs := make([]error, len(l.faults))
	for i, f := range l.faults {
		errs[i] = fmt.Errorf("%s:%d: %s", path, f.line, f.message)
	}
	return nil, errors.Join(errs...)
}

// loader goes on past faults, so that one run reports them all.
type loader struct {
	*document
	dir        string
	catalog    Catalog
	faults     []fault
	unexpanded []string // keys whose value is reported already
	warnings   []string
	listeners  map[listener]string // who has each
}

type fault struct {
	line    int
	message string
}

// place is a table of the document.
type place struct {
	key   string // from the root
	label string // for messages
	table map[string]any
}

// fail records a fault in a key of a table, or in the table itself if key is empty.
func (l *loader) fail(at place, key, format string, args ...any) {
	whole := settings.Join(at.key, key)
	if slices.Contains(l.unexpanded, whole) {
		return
	}
	parts := slices.DeleteFunc([]string{at.label, key, fmt.Sprintf(format, args...)}, func(s string) bool { return s == "" })
	l.faults = append(l.faults, fault{l.line(whole), strings.Join(parts, ": ")})
}

func (l *loader) report(at place, err error) {
	for _, e := range settings.Errors(err) {
		l.fail(at, e.Key, "%v", e.Err)
	}
}

func (l *loader) decode(at place, into any, defaults map[string]string, siblings ...string) bool {
	err := settings.Decode(at.table, into, settings.Options{
		Dir: l.dir, Defaults: defaults, Siblings: siblings,
		Position: func(key string) int { return l.position(settings.Join(at.key, key)) },
	})
	l.report(at, err)
	return err == nil
}

// tables returns an array of tables. A single [table] counts as an array of one.
func (l *loader) tables(parent place, name string) []place {
	key := settings.Join(parent.key, name)
	var items []any
	switch value := parent.table[name].(type) {
	case nil:
	case map[string]any:
		return []place{{key, name, value}}
	case []map[string]any:
		for _, table := range value {
			items = append(items, table)
		}
	case []any:
		items = value
	default:
		items = []any{value}
	}
	var places []place
	for i, item := range items {
		table, ok := item.(map[string]any)
		if !ok {
			l.fail(parent, name, "must be tables, each under a [[...%s]] heading", name)
			return nil
		}
		places = append(places, place{settings.Join(key, strconv.Itoa(i)), name, table})
	}
	return places
}

func (l *loader) config() *Config {
	root := place{table: l.table}
	c := &Config{Warnings: l.warnings}
	valid := l.decode(root, &c.Settings, nil, "pipeline")
	if c.Node == "" {
		host, _ := os.Hostname()
		c.Node = cmp.Or(host, "localhost")
	}
	if c.DataDir == "" {
		l.fail(root, "data_dir", "cannot be empty")
	}
	l.checkAdmin(root, c.Admin)
	names, readers := map[string]bool{}, 0
	for _, at := range l.tables(root, "pipeline") {
		p := l.pipeline(at, c.Node)
		l.checkName(at, p.Name, names)
		for _, input := range p.Inputs {
			if input.Spec.Name == "stdin" {
				readers++
				if readers > 1 {
					l.fail(at, "input", "only one input can read stdin")
				}
			}
		}
		c.Pipelines = append(c.Pipelines, p)
	}
	if _, given := l.table["pipeline"]; len(c.Pipelines) == 0 && (given || len(l.faults) == 0) {
		l.fail(root, "", "there is no [[pipeline]]")
	}
	if valid {
		l.report(root, c.plan())
	}
	return c
}

func (l *loader) checkAdmin(root place, admin Admin) {
	if admin.Listen == "" {
		return
	}
	host, port, err := net.SplitHostPort(admin.Listen)
	if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil {
		l.fail(root, "admin.listen", "%q is not an address: write host:port, such as 127.0.0.1:9600", admin.Listen)
	} else if admin.Token == "" && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		l.fail(root, "admin.listen", "%s is not a loopback address, so admin.token must be set", admin.Listen)
	}
	l.claim(root, "admin.listen", listener{address: admin.Listen})
}

type listener struct {
	address string
	udp     bool
}

// claim refuses an address that is given twice, which a reload would find out only after it had
// closed the listener that has the port.
func (l *loader) claim(at place, key string, wanted listener) {
	if _, port, err := net.SplitHostPort(wanted.address); err != nil || port == "0" {
		return
	}
	if other, taken := l.listeners[wanted]; taken {
		l.fail(at, key, "%s is taken by %s: give each listener a port of its own", wanted.address, other)
	} else if key == "listen" {
		l.listeners[wanted] = fmt.Sprintf("the %s at line %d", at.label, l.line(settings.Join(at.key, key)))
	} else {
		l.listeners[wanted] = key
	}
}

var validName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}$`)

// checkName keeps names fit to be file names, also where those ignore letter case.
func (l *loader) checkName(at place, name string, taken map[string]bool) {
	switch {
	case name == "":
	case !validName.MatchString(name):
		l.fail(at, "name", "%q must be up to 128 letters, digits, _, - and dots, and start with neither of the last two", name)
	case taken[strings.ToLower(name)]:
		l.fail(at, "name", "another is named %q already: give each a name of its own", name)
	}
	taken[strings.ToLower(name)] = true
}
