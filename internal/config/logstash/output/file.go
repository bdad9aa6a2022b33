package output

import (
	"io/fs"
	"strconv"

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

	// In a container this is a pipe, which the file output refuses because it cannot be synced.
	if path == "/dev/stdout" && !compressed {
		n := plugin.NewNative("stdout")
		c.apply(&n)
		return plugin.Output{Native: n}
	}
	n := plugin.NewNative("file")
	n.Set("path", "path", path)
	if compressed {
		n.Set("compression", "gzip", "gzip")
	}
	c.apply(&n)
	plugin.Adjust(&n, func(s interface{ SetModes(compat.Modes) }) { s.SetModes(modes) })
	return plugin.Output{Native: n}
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
