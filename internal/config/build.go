package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/internal/settings"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// Build checks a tree and builds its components. Its error joins a [Diagnostic] for each fault, the
// front end's included, in order of file and line.
func Build(tree Tree) (*Config, error) {
	b := &builder{
		errors:   slices.Clone(tree.Errors),
		warnings: slices.Clone(tree.Warnings),
		claims:   map[claimKey][]claim{},
		links:    links{receivers: map[string]receiver{}},
	}
	c := b.config(tree)
	if len(b.errors) == 0 {
		return c, nil
	}
	var errs []error
	for _, diagnostic := range sorted(b.errors) {
		errs = append(errs, diagnostic)
	}
	return nil, errors.Join(errs...)
}

func sorted(diagnostics []Diagnostic) []Diagnostic {
	return slices.SortedStableFunc(slices.Values(diagnostics), func(a, b Diagnostic) int {
		return cmp.Or(cmp.Compare(a.Position.File, b.Position.File), cmp.Compare(a.Position.Line, b.Position.Line))
	})
}

// builder goes on past faults, so that one run reports them all.
type builder struct {
	errors, warnings []Diagnostic
	claims           map[claimKey][]claim
	links            links
}

// place is a table, and what messages call it.
type place struct {
	Table
	label string
}

// has reports whether a key was written.
func (at place) has(key string) bool {
	var value any = at.Values
	for name := range strings.SplitSeq(key, ".") {
		table, _ := value.(map[string]any)
		value = table[name]
	}
	return value != nil
}

// decode fills the struct that into points to. defaults override its `default` tags.
func (at place) decode(into any, defaults map[string]string) error {
	return settings.Decode(at.Values, into, settings.Options{
		Dir:      at.Dir,
		DirOf:    at.DirOf,
		Advise:   at.Advise,
		Defaults: defaults,
		Siblings: at.Reserved,
		Position: func(key string) int { return at.Locate(key).Offset },
	})
}

// fail records a fault in a key of a table, or in the table itself if key is empty.
func (b *builder) fail(at place, key, format string, args ...any) {
	if !slices.Contains(at.Unresolved, key) {
		b.errors = append(b.errors, at.Diagnose(at.label, key, fmt.Sprintf(format, args...)))
	}
}

// check records the faults in err, and reports whether there were none.
func (b *builder) check(at place, err error) bool {
	for _, fault := range settings.Errors(err) {
		if slices.Contains(at.Unresolved, fault.Key) {
			continue
		}
		diagnostic := at.Diagnose(at.label, fault.Key, fault.Err.Error())
		if placed, ok := errors.AsType[Diagnostic](fault.Err); ok {
			diagnostic = at.Diagnose(at.label, fault.Key, placed.Message)
			diagnostic.Position = placed.Position
		}
		if placed, ok := errors.AsType[placedError](fault.Err); ok {
			file, line, message := placed.Place()
			diagnostic = at.Diagnose(at.label, fault.Key, message)
			diagnostic.Position = Position{File: file, Line: line}
		}
		diagnostic.Cause = fault.Err
		b.errors = append(b.errors, diagnostic)
	}
	return err == nil
}

func (b *builder) config(tree Tree) *Config {
	root := place{Table: tree.Settings}
	c := new(Config)
	valid := b.check(root, root.decode(&c.Settings, nil))
	if c.Node == "" {
		host, _ := os.Hostname()
		c.Node = cmp.Or(host, "localhost")
	}
	if c.DataDir == "" {
		b.fail(root, "data_dir", "cannot be empty")
	}
	c.Admin.LastPort = tree.LastAdminPort
	tokenIsFaulty := root.has("admin.token") && (!valid || slices.Contains(root.Unresolved, "admin.token"))
	b.checkAdmin(root, c.Admin, tokenIsFaulty)
	names := map[string]Position{}
	for _, node := range tree.Pipelines {
		at := place{node.Settings, "pipeline"}
		p := b.pipeline(at, node, c.Node)
		b.checkName(at, p.Name, names)
		c.Pipelines = append(c.Pipelines, p)
	}
	b.connect()
	b.checkDeadLetterReaders(c.Pipelines)
	for _, warning := range sorted(b.warnings) {
		c.Warnings = append(c.Warnings, warning.Error())
	}
	if valid {
		b.check(root, c.plan())
	}
	return c
}

// checkAdmin does not ask for a token that was written and has an error of its own.
func (b *builder) checkAdmin(root place, admin Admin, tokenIsFaulty bool) {
	if admin.Listen == "" {
		return
	}
	host, port, err := net.SplitHostPort(admin.Listen)
	if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil {
		b.fail(root, "admin.listen", "%q is not an address: write host:port, such as 127.0.0.1:9600", admin.Listen)
	} else if admin.Token == "" && !tokenIsFaulty && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		b.fail(root, "admin.listen", "%s is not a loopback address, so admin.token must be set: without it, anyone who can reach the port could control the daemon", admin.Listen)
	}
	b.claim(root, sdk.Resource{Kind: sdk.TCPListener, Name: admin.Listen, Key: "admin.listen"})
}

var validName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}$`)

// checkName keeps names fit to be file names, also where those ignore letter case.
func (b *builder) checkName(at place, name string, taken map[string]Position) {
	first, isTaken := taken[strings.ToLower(name)]
	switch {
	case name == "":
	case !validName.MatchString(name):
		b.fail(at, "name", "%q is not a valid name: use up to 128 letters, digits, underscores, hyphens and dots, and do not start with a hyphen or a dot", name)
	case isTaken && !at.has("name"):
		b.fail(at, "name", "another is named %q already, at %v, and that is this one's default name: give each a name of its own", name, first)
	case isTaken:
		b.fail(at, "name", "another is named %q already, at %v: give each a name of its own", name, first)
	default:
		taken[strings.ToLower(name)] = at.Locate("name")
	}
}
