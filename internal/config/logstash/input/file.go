package input

import (
	"crypto/md5"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/compat"
	"github.com/pipeline/pipeline/internal/config/logstash/plugin"
)

func file(o *plugin.Options) Input {
	in := Input{Native: plugin.NewNative("file")}
	o.Require("path")
	paths := o.Strings("path")
	in.Set("paths", "path", readPatterns(o, paths))
	if exclude := o.Strings("exclude"); len(exclude) > 0 {
		in.Set("exclude", "exclude", exclude)
	}
	if o.Has("max_open_files") {
		in.Set("max_open_files", "max_open_files", o.Int("max_open_files", 0))
	}
	if age := o.Duration("ignore_older", time.Second, 0); age != 0 {
		in.Set("ignore_older", "ignore_older", age.String())
	}
	o.Ignore("changes are noticed as they happen", "discover_interval", "stat_interval")
	o.Ignore("a file stays open until its descriptor is needed", "close_older")
	o.Ignore("positions are saved in the data directory as soon as their events are safe", "sincedb_write_interval", "sincedb_clean_after")
	o.Ignore("files take turns, and read mode takes the oldest first", "file_chunk_size", "file_chunk_count", "file_sort_by", "file_sort_direction")
	o.Ignore("a damaged archive is read up to the damage, and is never deleted", "check_archive_validity")

	c := in.useCodec(o, "plain", lines)
	if o.Has("delimiter") {
		c.framing.Delimiter = o.String("delimiter", "\n")
		if c.framing.Delimiter == "" {
			o.Fail("delimiter", "cannot be empty")
		}
	}
	c.framing.KeepMark = !c.framing.JSON

	var options compat.File
	readMode(o, &in.Native, &options)
	readSincedb(o, paths, &options)
	plugin.Adjust(&in.Native, func(s interface{ SetFile(compat.File) }) { s.SetFile(options) })

	hostField, pathField := ecsField(o, "[host][name]", "host"), ecsField(o, "[log][file][path]", "path")
	host := hostname()
	in.origin = func(recorded event.Value, to *origin) {
		path := member(recorded, "path")
		to.writeMetadata(`{"host":?,"path":?}`, host, path)
		to.offer(hostField, host)
		to.offer(pathField, path)
	}
	return in
}

func readPatterns(o *plugin.Options, paths []string) (patterns []string) {
	for _, path := range paths {
		patterns = append(patterns, o.Abs(path))
	}
	return patterns
}

func readMode(o *plugin.Options, n *plugin.Native, options *compat.File) {
	mode := o.Enum("mode", "tail", "tail", "read")
	start := o.Enum("start_position", "end", "end", "beginning")
	action := o.Enum("file_completed_action", "delete", "delete", "log", "log_and_delete")
	log := o.Abs(o.String("file_completed_log_path", ""))
	exit := o.Bool("exit_after_read", false)
	n.Set("mode", "mode", mode)
	if mode == "tail" {
		n.Set("start", "start_position", start)
		if exit {
			o.Fail("exit_after_read", `needs mode => "read"`)
		}
		return
	}
	options.KeepWatching = !exit
	options.DeleteCompleted = action != "log"
	if !o.Has("file_completed_action") {
		o.Note("mode", `as in Logstash, each file is deleted once it has been read; set file_completed_action => "log" to keep them`)
	}
	if action != "delete" {
		options.CompletedLog = log
		o.Require("file_completed_log_path")
	}
}

// readSincedb says where Logstash would have kept the positions of an input with these paths.
func readSincedb(o *plugin.Options, paths []string, options *compat.File) {
	switch given := o.String("sincedb_path", ""); {
	case given == os.DevNull || strings.EqualFold(given, "nul"):
		options.Forget = true
		return
	case given != "":
		options.Sincedbs = []string{o.Abs(given)}
		return
	}
	name := fmt.Sprintf(".sincedb_%x", md5.Sum([]byte(strings.Join(paths, ","))))
	// Beside path.data, those of the packages and of the image.
	for _, data := range []string{o.DataDir, "/var/lib/logstash", "/usr/share/logstash/data"} {
		if data != "" {
			options.Sincedbs = append(options.Sincedbs, filepath.Join(o.Abs(data), "plugins/inputs/file", name))
		}
	}
	// Those of old versions.
	for _, variable := range []string{"SINCEDB_DIR", "HOME"} {
		if folder := os.Getenv(variable); folder != "" {
			options.Sincedbs = append(options.Sincedbs, filepath.Join(folder, name))
		}
	}
}
