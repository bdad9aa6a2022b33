package output

import (
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/pipeline/pipeline/internal/compat"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
)

func file(o *plugin.Options) plugin.Output {
	o.Require("path")
	path := o.NativeTemplate("path", "")
	c := readCodec(o.Codec("codec", "json_lines"), stream)
	if format := o.NativeTemplate("message_format", ""); format != "" {
		c = codec{format: format}
	}
	modes := compat.Modes{File: readMode(o, "file_mode", 0o666), Folder: readMode(o, "dir_mode", 0o777)}
	compressed := o.Bool("gzip", false)
	if o.Enum("write_behavior", "append", "append", "overwrite") == "overwrite" {
		o.Refuse("events are only appended: read the file's last line", "write_behavior")
	}
	o.Ignore("each delivery is written and synced, and no file stays open", "flush_interval", "stale_cleanup_interval")
	o.Ignore("a field cannot lead out of the path's folder, and an event whose path cannot be written is a dead letter", "filename_failure")
	if !o.Bool("create_if_deleted", true) {
		o.Note("create_if_deleted", "is ignored: a file that was deleted is made again")
	}

	// In a container a descriptor is a pipe, which the file output refuses because it cannot be synced.
	isStdout := path == "/dev/stdout" || path == "/dev/fd/1" || path == "/proc/self/fd/1"
	fixed, _, isDynamic := strings.Cut(path, "%{")
	switch {
	case isStdout && !compressed:
		n := plugin.NewNative("stdout")
		c.apply(&n)
		return plugin.Output{Native: n}
	case isStdout:
		o.Refuse("standard output is not compressed: remove it, or write to a file", "gzip")
	case isDescriptor(path):
		o.Fail("path", "%s is a stream, and not a file that can keep events: use the stdout output, or a file", path)
	case isDynamic && (fixed == "" || filepath.Dir(fixed) == "/"):
		o.Fail("path", "would let an event choose any folder: begin it with a fixed one, as in /var/log/%%{field}")
	}
	n := plugin.NewNative("file")
	n.Set("path", "path", path)
	if compressed {
		n.Set("compression", "gzip", "gzip")
	}
	c.apply(&n)
	plugin.Adjust(&n, func(s interface{ SetModes(compat.Modes) }) { s.SetModes(modes) })
	plugin.Adjust(&n, func(s interface{ FollowLogstash() }) { s.FollowLogstash() })
	return plugin.Output{Native: n}
}

// isDescriptor reports whether a path stands for one of a process's open files.
func isDescriptor(path string) bool {
	ofProcess, _ := filepath.Match("/proc/*/fd/*", path) // the pattern is valid
	return ofProcess || path == "/dev/stderr" || strings.HasPrefix(path, "/dev/fd/")
}

// readMode reads permissions in octal, such as 0640. The umask applies to them.
func readMode(o *plugin.Options, name string, fallback fs.FileMode) fs.FileMode {
	text := o.String(name, "-1")
	if text == "-1" {
		return fallback
	}
	mode, err := strconv.ParseUint(text, 8, 32)
	if err != nil || mode > uint64(fs.ModePerm) {
		o.Fail(name, "%s is not permissions in octal, such as 0640", text)
	}
	return fs.FileMode(mode)
}
