package ruby

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

const systemCallSteps = 200

// filePath returns the name of a file that the script is about to look at.
func (m *machine) filePath(v value) string {
	if !m.initialising {
		m.raise("IOError", "scripts can read files only while they initialise: read %s in init or register", m.toS(v))
	}
	m.step(systemCallSteps)
	return m.text(v)
}

func (m *machine) failFile(err error) {
	if errors.Is(err, fs.ErrPermission) {
		m.raise("Errno::EACCES", "%v", err)
	}
	m.raise("Errno::ENOENT", "%v", err)
}

// readFile returns a file's text, without a byte order mark. It refuses a pipe or a device, which could
// keep it waiting for ever.
func (m *machine) readFile(v value) string {
	name := m.filePath(v)
	info, err := os.Stat(name)
	if err != nil {
		m.failFile(err)
	}
	if !info.Mode().IsRegular() {
		m.raise("IOError", "%s is not a regular file", name)
	}
	file, err := os.Open(name)
	if err != nil {
		m.failFile(err)
	}
	defer file.Close()
	b := m.builder()
	b.grow(int(info.Size()))
	m.charge(2*objectSize + len(name))
	m.scanRunes(int(info.Size()))
	m.program.files[name] = versionOf(name)
	if _, err := io.Copy(b, io.LimitReader(file, max(info.Size(), 1<<20))); err != nil {
		m.raise("IOError", "%v", err)
	}
	return strings.TrimPrefix(b.String(), "\uFEFF")
}

func (b *builder) Write(data []byte) (int, error) {
	b.grow(len(data))
	return b.text.Write(data)
}

// An open File is an instance, with the whole text in this variable.
const contentsField = "contents"

// contents takes a string or an open file.
func (m *machine) contents(v value) string {
	if file, ok := v.(*instance); ok && file.class.name == "File" {
		v = file.get(contentsField)
	}
	return m.text(v)
}

const cannotWrite = "scripts cannot write files: use the file output"

func isWriteMode(mode string) bool {
	return !strings.HasPrefix(mode, "r") || strings.Contains(mode, "+")
}

func (m *machine) openFile(_ value, c call) value {
	c, options := c.options()
	if mode := m.text(c.or(1, m.str(options.text(m, "mode", "r")))); isWriteMode(mode) {
		m.raise("IOError", cannotWrite)
	}
	file := m.newInstance(m.lib.classes["File"])
	m.setField(file, contentsField, m.shared(m.readFile(c.arg(0)), utf8Encoding))
	return m.through(c.block, file)
}

func fileTest(test func(fs.FileInfo) bool) func(*machine, value, call) value {
	return func(m *machine, _ value, c call) value {
		info, err := os.Stat(m.filePath(c.args[0]))
		return err == nil && test(info)
	}
}

func basename(name string) string {
	if name == "" {
		return ""
	}
	return path.Base(name)
}

func dirname(name string) string {
	folder := strings.TrimRight(name, "/")
	folder = strings.TrimRight(folder[:strings.LastIndexByte(folder, '/')+1], "/")
	switch {
	case folder != "":
		return folder
	case strings.HasPrefix(name, "/"):
		return "/"
	}
	return "."
}

func extname(name string) string { return path.Ext(strings.TrimLeft(basename(name), ".")) }

func (m *machine) joinPath(_ value, c call) value {
	joined := ""
	for i, part := range m.flatten(m.array(), m.copyOf(c.args), -1).items {
		m.charge(len(joined) + len(m.text(part)) + 1)
		if i == 0 {
			joined = m.text(part)
		} else {
			joined = strings.TrimRight(joined, "/") + "/" + strings.TrimLeft(m.text(part), "/")
		}
	}
	return m.shared(joined, utf8Encoding)
}

func (m *machine) expandPath(_ value, c call) value {
	name := m.scanned(c.args[0])
	if c.has(1) && !filepath.IsAbs(name) {
		name = filepath.Join(m.scanned(c.args[1]), name)
	}
	m.step(systemCallSteps)
	absolute, _ := filepath.Abs(name)
	return m.str(absolute)
}

func (l *library) addFile() {
	lines := func(m *machine, text string, c call) value { return m.stringLines(m.shared(text, utf8Encoding), c) }
	readers := []def[value]{
		{"read binread", 1, 2, readsFiles, func(m *machine, _ value, c call) value { return m.shared(m.readFile(c.args[0]), utf8Encoding) }},
		{"readlines", 1, 3, readsFiles, func(m *machine, _ value, c call) value {
			return lines(m, m.readFile(c.args[0]), call{args: c.args[1:]})
		}},
		{"foreach", 1, 3, yields | readsFiles, func(m *machine, _ value, c call) value {
			return lines(m, m.readFile(c.args[0]), call{c.args[1:], c.block})
		}},
	}
	define(l, l.class("File", l.object, l.classes["Enumerable"]), []def[value]{
		{"read", 0, 0, reads, func(m *machine, file value, _ call) value { return m.shared(m.contents(file), utf8Encoding) }},
		{"readlines", 0, 2, reads, func(m *machine, file value, c call) value { return lines(m, m.contents(file), call{args: c.args}) }},
		{"each each_line", 0, 2, yields, func(m *machine, file value, c call) value { return lines(m, m.contents(file), c) }},
		{"close", 0, 0, reads, func(*machine, value, call) value { return nil }},
	})
	l.functions("IO", readers)
	l.functions("File", readers)
	l.functions("File", []def[value]{
		{"open new", 1, 3, readsFiles, (*machine).openFile},
		{"exist? exists? readable?", 1, 1, readsFiles, fileTest(func(fs.FileInfo) bool { return true })},
		{"file?", 1, 1, readsFiles, fileTest(func(info fs.FileInfo) bool { return info.Mode().IsRegular() })},
		{"directory?", 1, 1, readsFiles, fileTest(fs.FileInfo.IsDir)},
		{"basename", 1, 2, reads, func(m *machine, _ value, c call) value {
			name, suffix := basename(m.scanned(c.args[0])), m.text(c.or(1, literal("")))
			if suffix == ".*" {
				suffix = extname(name)
			}
			if name != suffix {
				name = strings.TrimSuffix(name, suffix)
			}
			return m.shared(name, utf8Encoding)
		}},
		{"dirname", 1, 1, reads, func(m *machine, _ value, c call) value { return m.shared(dirname(m.scanned(c.args[0])), utf8Encoding) }},
		{"extname", 1, 1, reads, func(m *machine, _ value, c call) value { return m.shared(extname(m.scanned(c.args[0])), utf8Encoding) }},
		{"join", 0, many, reads, (*machine).joinPath},
		{"expand_path", 1, 2, reads, (*machine).expandPath},
	})
	l.setConstant("File::SEPARATOR", literal("/"))
	l.functions("Dir", []def[value]{
		{"exist?", 1, 1, readsFiles, fileTest(fs.FileInfo.IsDir)},
		{"glob []", 1, 1, readsFiles, func(m *machine, _ value, c call) value {
			names, _ := filepath.Glob(m.filePath(c.args[0])) // a malformed pattern matches nothing
			found := mapped(m, names, func(name string) value { return m.str(name) })
			if c.block != nil {
				return m.call(found, "each", call{block: c.block})
			}
			return found
		}},
	})
}

func (l *library) addEnv() {
	lookup := func(m *machine, name value) value {
		text, found := os.LookupEnv(m.scanned(name))
		return orNil(m.str(text), found)
	}
	l.setConstant("ENV", l.singleton("Environment", []def[value]{
		{"[]", 1, 1, reads, func(m *machine, _ value, c call) value { return lookup(m, c.args[0]) }},
		{"key? has_key? include? member?", 1, 1, reads, func(m *machine, _ value, c call) value { return lookup(m, c.args[0]) != nil }},
		{"fetch", 1, 2, reads, func(m *machine, _ value, c call) value {
			if found := lookup(m, c.args[0]); found != nil {
				return found
			}
			return m.fetch(m.newHash(), c)
		}},
		{"to_h to_hash", 0, 0, reads, func(m *machine, _ value, _ call) value {
			all := m.newHash()
			for _, variable := range os.Environ() {
				name, text, _ := strings.Cut(variable, "=")
				all.set(m, m.str(name), m.str(text))
			}
			return all
		}},
	}))
}
