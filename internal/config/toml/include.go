package toml

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/internal/config"
	"github.com/pipeline/pipeline/internal/settings"
)

// IncludeSettings is the key by which a file names other files of the config.
type IncludeSettings struct {
	Include []string `toml:"include" help:"More config files to read: files, folders of .toml files, or globs such as \"conf.d/*.toml\". Relative ones start from this file's folder. A reload looks for them again."`
}

// source is a file that is being read.
type source struct {
	path string
	info os.FileInfo
}

const wildcards = "*?["

// addFile reads a file, unless that has been done. It returns the errors that are about no line of it.
func (l *loader) addFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(l.including, func(s source) bool { return os.SameFile(s.info, info) }); i >= 0 {
		return cycleError(l.including[i:])
	}
	if slices.ContainsFunc(l.files, func(other os.FileInfo) bool { return os.SameFile(other, info) }) {
		return nil
	}
	l.files = append(l.files, info)
	d, err := readDocument(path, file)
	if err != nil {
		return err
	}
	l.including = append(l.including, source{path, info})
	err = l.add(d, filepath.Dir(path))
	l.including = l.including[:len(l.including)-1]
	return err
}

func cycleError(cycle []source) error {
	var paths []string
	for _, s := range cycle {
		paths = append(paths, s.path)
	}
	return fmt.Errorf("the files include each other in a cycle, %s -> %s: remove one of these includes", strings.Join(paths, " -> "), paths[0])
}

// include reads the files that the document names. dir is its folder as the user would write it.
func (r *reader) include(dir string) {
	value, given := r.values["include"]
	if !given {
		return
	}
	var keys IncludeSettings
	if err := settings.Decode(map[string]any{"include": value}, &keys, settings.Options{}); err != nil {
		for _, fault := range settings.Errors(err) {
			r.fail(section{}, fault.Key, fault.Err.Error())
		}
		return
	}
	for i, pattern := range keys.Include {
		key := "include"
		if _, isList := value.([]any); isList {
			key = settings.Join(key, strconv.Itoa(i))
		}
		if !slices.Contains(r.unresolved, key) {
			r.includePattern(key, dir, pattern)
		}
	}
}

func (r *reader) includePattern(key, dir, pattern string) {
	fail := func(err error) {
		r.tree.Errors = append(r.tree.Errors, config.Diagnostic{Position: r.position(key), Message: "include: " + err.Error()})
	}
	paths, searched, err := findFiles(dir, pattern)
	if err != nil {
		fail(err)
		return
	}
	if len(paths) == 0 {
		message := fmt.Sprintf("include: no config file matches %q", pattern)
		if strings.Contains(pattern, "[") && !strings.Contains(pattern, "[[]") {
			message += "; in a glob, [ starts a set of characters, so write [[] for the bracket itself"
		}
		r.warn(key, message)
		r.emptyIncludes = append(r.emptyIncludes, config.Diagnostic{Position: r.position(key), Message: message})
	}
	for _, path := range paths {
		if searched && r.isBeingRead(path) { // "*.toml" means the other files
			continue
		}
		if err := checkRegular(path); err != nil {
			fail(err)
		} else if err := r.addFile(path); err != nil {
			fail(err)
		}
	}
}

// checkRegular refuses a pipe or a device, which could hold up a reload for good. Only the file that the command
// line names may be one.
func checkRegular(path string) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() && path != os.DevNull {
		return fmt.Errorf("%s is not a regular file", path)
	}
	return nil
}

func (l *loader) isBeingRead(path string) bool {
	info, err := os.Stat(path)
	return err == nil && len(l.including) > 0 && os.SameFile(info, l.including[len(l.including)-1].info)
}

// findFiles returns, in name order, the files that an entry of `include` stands for. searched says that
// the entry is a folder or a glob.
func findFiles(dir, pattern string) (paths []string, searched bool, err error) {
	if filepath.IsAbs(pattern) {
		dir = ""
	}
	path := filepath.Join(dir, pattern)
	_, missing := os.Stat(path)
	switch {
	case pattern == "":
		return nil, false, errors.New("a path cannot be empty")
	case isFolder(path):
		paths, err = filesIn(path)
		return paths, true, err
	case missing == nil || !strings.ContainsAny(pattern, wildcards):
		return []string{path}, false, nil
	case strings.Contains(pattern, "**"):
		return nil, true, errors.New(`** is not supported: write a glob for each level, such as "conf.d/*.toml" and "conf.d/*/*.toml"`)
	}
	// A glob ignores a folder that it cannot read, and a reload would then stop that folder's pipelines.
	fixed, _ := filepath.Split(pattern[:strings.IndexAny(pattern, wildcards)])
	if _, err := os.ReadDir(filepath.Clean(filepath.Join(dir, fixed))); err != nil {
		return nil, true, err
	}
	literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(dir)
	paths, err = filepath.Glob(filepath.Join(literal, pattern))
	if err != nil {
		return nil, true, fmt.Errorf("%q is not a valid glob: %w", pattern, err)
	}
	return slices.DeleteFunc(paths, isIgnored), true, nil
}

// filesIn returns a folder's .toml files, in name order.
func filesIn(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var paths []string
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if strings.EqualFold(filepath.Ext(path), ".toml") && !isIgnored(path) {
			paths = append(paths, path)
		}
	}
	return paths, err
}

// isIgnored reports whether a search leaves a path out: a folder, a hidden file or an editor's backup.
func isIgnored(path string) bool {
	return strings.HasPrefix(filepath.Base(path), ".") || strings.HasSuffix(path, "~") || isFolder(path)
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func noFilesError(dir string) error {
	entries, _ := os.ReadDir(dir) // it has just been read
	for _, entry := range entries {
		switch name := entry.Name(); {
		case name == "pipelines.yml" || name == "logstash.yml":
			return fmt.Errorf("the folder %[1]s has no .toml file, but has Logstash's settings: use --path.settings %[1]s in place of -c", dir)
		case filepath.Ext(name) == ".conf":
			return fmt.Errorf("the folder %[1]s has no .toml file: if its .conf files are a Logstash config, use -f %[1]s in place of -c", dir)
		}
	}
	return fmt.Errorf("the folder %s has no .toml file", dir)
}
