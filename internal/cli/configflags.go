package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/config/logstash"
	"github.com/pipeline/pipeline/internal/config/toml"
)

// configFlags are the flags that name a config, in TOML or in Logstash's language.
type configFlags struct {
	command  *cobra.Command
	catalog  config.Catalog
	path     string
	logstash logstash.Source
	repeats  []*repeatable
}

func newConfigFlags(command *cobra.Command, catalog config.Catalog) *configFlags {
	f := newLogstashFlags(command, catalog)
	command.Flags().StringVarP(&f.path, "config", "c", "pipelines.toml", "the config: the `PATH` of a TOML file, or of a folder of them")
	f.watchRepeats("config")
	_ = command.MarkFlagFilename("config", "toml") // the flag exists
	for _, other := range []string{"path.config", "config.string", "path.settings"} {
		command.MarkFlagsMutuallyExclusive("config", other)
	}
	return f
}

// newLogstashFlags adds the flags of a Logstash config, under the names that Logstash gives them.
func newLogstashFlags(command *cobra.Command, catalog config.Catalog) *configFlags {
	f := &configFlags{command: command, catalog: catalog}
	flags := command.Flags()
	flags.StringVarP(&f.logstash.Path, "path.config", "f", "", "a Logstash config: the `PATH` of a file or a folder, or a glob")
	flags.StringVarP(&f.logstash.Text, "config.string", "e", "", "the `TEXT` of a Logstash config")
	flags.StringVar(&f.logstash.SettingsDir, "path.settings", "", "the `FOLDER` of Logstash's pipelines.yml and logstash.yml")
	flags.StringVar(&f.logstash.DataDir, "path.data", "", "for a Logstash config, the data `FOLDER` (default \"data\")")
	flags.StringVar(&f.logstash.ECS, "ecs-compatibility", "", "for a Logstash config, the `MODE` of its plugins: v8 (the default) or disabled")
	command.MarkFlagsMutuallyExclusive("path.config", "config.string")
	f.watchRepeats("path.config")
	f.watchRepeats("config.string")
	return f
}

// repeatable is a flag's value that counts how often it is given. The last one is used.
type repeatable struct {
	pflag.Value
	shorthand string
	times     int
}

func (r *repeatable) Set(text string) error {
	r.times++
	return r.Value.Set(text)
}

func (f *configFlags) watchRepeats(name string) {
	flag := f.command.Flags().Lookup(name)
	value := &repeatable{Value: flag.Value, shorthand: flag.Shorthand}
	flag.Value = value
	f.repeats = append(f.repeats, value)
}

func (f *configFlags) warnings() []string {
	var warnings []string
	for _, r := range f.repeats {
		if r.times > 1 {
			warnings = append(warnings, fmt.Sprintf("-%s is given %d times, and only the last one is used: %s", r.shorthand, r.times, severalFiles[r.shorthand]))
		}
	}
	return warnings
}

// severalFiles says, by flag, how to give a config that is in several parts.
var severalFiles = map[string]string{
	"c": "to use several files, name their folder, or list them in `include`",
	"f": "to use several files, name their folder or a glob",
	"e": "put the whole config in one",
}

func (f *configFlags) isLogstash() bool {
	return slices.ContainsFunc([]string{"path.config", "config.string", "path.settings"}, f.command.Flags().Changed)
}

// check reports flags that would otherwise be misread or ignored.
func (f *configFlags) check() error {
	for _, name := range []string{"path.data", "ecs-compatibility"} {
		if f.command.Flags().Changed(name) && !f.isLogstash() {
			return fmt.Errorf("--%s is for a Logstash config: use it with -f, -e or --path.settings", name)
		}
	}
	for _, name := range []string{"path.config", "path.settings"} {
		if flag := f.command.Flag(name); flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s needs a path", name)
		}
	}
	if !slices.Contains([]string{"", "v8", "v1", "disabled"}, f.logstash.ECS) {
		return fmt.Errorf("--ecs-compatibility must be v8, v1 or disabled, not %q", f.logstash.ECS)
	}
	return nil
}

// load reads the config to run it.
func (f *configFlags) load() (*config.Config, error) { return f.loadFor(logstash.Running) }

func (f *configFlags) loadFor(purpose logstash.Purpose) (c *config.Config, err error) {
	err = f.check()
	switch {
	case err != nil:
	case f.isLogstash():
		c, err = logstash.Load(f.logstash, purpose, f.catalog)
	case purpose == logstash.Trying:
		c, err = toml.LoadFilters(f.path, f.catalog)
	default:
		c, err = toml.Load(f.path, f.catalog)
	}
	if err != nil {
		return nil, usageError{f.withPathAdvice(err)}
	}
	c.Warnings = append(f.warnings(), c.Warnings...)
	return c, nil
}

// withPathAdvice adds a line to the error of a config that did not load, if the flags are the likely cause.
func (f *configFlags) withPathAdvice(err error) error {
	_, statErr := os.Stat(f.path)
	missing := !f.isLogstash() && errors.Is(statErr, fs.ErrNotExist) && errors.Is(err, fs.ErrNotExist)
	switch {
	case isTOML(f.logstash.Path):
		return fmt.Errorf("%w\n-f takes a Logstash config: for a TOML config, use -c", err)
	case missing && !f.command.Flags().Changed("config"):
		return fmt.Errorf("%w\nname a TOML config with -c, or a Logstash config with -f", err)
	case missing && strings.ContainsAny(f.path, "*?"):
		return fmt.Errorf("%w\n-c takes no glob: %s", err, severalFiles["c"])
	}
	return err
}

// isTOML reports whether a path names a .toml file, or a folder of nothing else.
func isTOML(path string) bool {
	entries, _ := os.ReadDir(path) // none if it is no folder
	isOther := func(entry fs.DirEntry) bool { return filepath.Ext(entry.Name()) != ".toml" }
	return filepath.Ext(path) == ".toml" || len(entries) > 0 && !slices.ContainsFunc(entries, isOther)
}
