package file

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/pipeline/pipeline/inputs/file/internal/glob"
	"github.com/pipeline/pipeline/inputs/file/internal/lines"
	"github.com/pipeline/pipeline/inputs/internal/codec"
	"github.com/pipeline/pipeline/internal/compat"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// arrivalWait is how long a file must be quiet before a read mode that waits for files takes it to be whole.
const arrivalWait = time.Second

type settings struct {
	Paths       []string        `toml:"paths" required:"true" help:"The files, as patterns with *, ?, [a-z], {a,b}, and ** for any number of folders. A relative one starts at the config's folder."`
	Exclude     []string        `toml:"exclude" help:"Patterns for files to leave out. One without a slash is matched with the file's name."`
	Mode        string          `toml:"mode" default:"tail" enum:"tail,read" help:"Whether to keep following the files, or to read them once, including gzip files, and then end."`
	Start       string          `toml:"start" enum:"end,beginning" help:"Where to start in the files that exist when a pattern is first searched. Later files are read from the beginning. Default: end, or beginning in read mode."`
	IgnoreOlder time.Duration   `toml:"ignore_older" help:"A file that has not been written for this long when it is found starts at its end. Default: no limit."`
	Format      lines.Container `toml:"format" default:"plain" enum:"plain,cri,docker" help:"The container log format that wraps each line: none, the prefix of containerd and CRI-O, or Docker's JSON."`
	// Codec hides that of Settings, since only a stream has lines to join.
	Codec string `toml:"codec" default:"line" enum:"line,json,syslog,multiline" help:"What each line holds: text for message, JSON objects or an array of them, a syslog message, or one line of several."`
	codec.Settings
	Multiline    *codec.Multiline `toml:"multiline" help:"How to join lines. With the json or syslog codec, they are joined first and then decoded."`
	MaxOpenFiles int              `toml:"max_open_files" default:"4096" min:"1" help:"How many files may be open at once. Others are still followed, and are opened when they change."`

	Dir      sdk.ConfigDir
	logstash compat.File
}

// SetFile is for a Logstash config.
func (s *settings) SetFile(options compat.File) { s.logstash = options }

// Spec describes the input.
func Spec() sdk.Spec[sdk.Input] {
	spec := sdk.NewSpec("file", "Follows files as they grow and are rotated, container logs included, or reads them once.", build)
	spec.Defaults = map[string]string{"ack": "delivered"}
	return spec
}

// config is the settings, checked.
type config struct {
	settings
	paths, exclude []glob.Pattern
	// framing has the charset and the rule for joining. decoding is nil unless events are JSON or syslog.
	framing, decoding *codec.Format
}

func (c *config) readMode() bool { return c.Mode == "read" }

// startsAtEnd reports whether the files of a pattern's first search start at their end.
func (c *config) startsAtEnd() bool { return c.Start != "beginning" && !c.readMode() }

// endless reports whether the input waits for more when it has read all that there is.
func (c *config) endless() bool { return !c.readMode() || c.logstash.KeepWatching }

// isWanted reports whether a path matches a pattern, and is not excluded.
func (c *config) isWanted(path string) bool {
	return !c.isExcluded(path) && slices.ContainsFunc(c.paths, func(p glob.Pattern) bool { return p.Match(path) })
}

func (c *config) isExcluded(path string) bool {
	return slices.ContainsFunc(c.exclude, func(p glob.Pattern) bool { return p.Match(path) })
}

// mayBeOwnLog reports whether a file that is named as a rotation of a source would else be followed for itself, and
// may well be another log. A few equal lines do not make that one a copy.
func (c *config) mayBeOwnLog(s *source, path string) bool {
	return !isGzipName(path) && isAmbiguous(s.target, path) && c.isWanted(path)
}

// isArriving reports whether a read mode that waits for files is to leave one alone, as it may not be whole yet.
func (c *config) isArriving(f *file) bool {
	return c.logstash.KeepWatching && !f.Rotated && time.Since(time.Unix(0, f.Modified)).Abs() < arrivalWait
}

func build(s settings) (sdk.Input, error) {
	c := &config{settings: s}
	if err := errors.Join(c.compilePatterns(), c.compileCodec(), c.checkStart()); err != nil {
		return nil, err
	}
	return &input{config: c}, nil
}

func (c *config) compilePatterns() error {
	var errs []error
	dir, _ := filepath.Abs(string(c.Dir)) // if that fails, a relative pattern matches nothing, with a warning
	compileAll := func(key string, texts []string, compile func(text, dir string) (glob.Pattern, error)) (patterns []glob.Pattern) {
		for i, text := range texts {
			pattern, err := compile(text, dir)
			if err != nil {
				errs = append(errs, sdk.Invalid(key+"."+strconv.Itoa(i), "%w", err))
			}
			patterns = append(patterns, pattern)
		}
		return patterns
	}
	c.paths = compileAll("paths", c.Paths, glob.Compile)
	c.exclude = compileAll("exclude", c.Exclude, glob.CompileFilter)
	if len(c.Paths) == 0 {
		errs = append(errs, sdk.Invalid("paths", `is empty: name the files, as in ["/var/log/app/*.log"]`))
	}
	return errors.Join(errs...)
}

func (c *config) compileCodec() (err error) {
	framing := codec.StreamSettings{Codec: "line", Settings: c.Settings, Multiline: c.Multiline}
	if c.Multiline != nil || c.Codec == "multiline" {
		framing.Codec = "multiline"
	}
	if c.Codec == "json" || c.Codec == "syslog" {
		framing.Syslog = codec.Syslog{}
		// The framing converts the text and keeps it within max_event_size.
		decoding := codec.Settings{Codec: c.Codec, Syslog: c.Syslog, MaxEventSize: 1 << 30}
		c.decoding, err = decoding.Format()
	}
	var framingErr error
	c.framing, framingErr = framing.Format()
	if c.Format != lines.Plain && framingErr == nil && c.framing.ByteOrder(nil) != nil {
		framingErr = sdk.Invalid("charset", "a container runtime does not write UTF-16: remove charset, or format")
	}
	return errors.Join(err, framingErr)
}

func (c *config) checkStart() error {
	switch {
	case c.readMode() && c.Start == "end":
		return sdk.Invalid("start", `"end" would leave nothing for mode = "read" to read: remove one of them`)
	case c.IgnoreOlder < 0:
		return sdk.Invalid("ignore_older", "cannot be negative")
	}
	return nil
}

type input struct {
	config  *config
	tracker *tracker
}

func (in *input) Open(_ context.Context, env sdk.Env) error {
	in.tracker = newTracker(in.config, env)
	err := in.tracker.start()
	if err != nil {
		in.tracker.close()
	}
	return err
}

func (in *input) Run(ctx context.Context, sink sdk.Sink) error {
	return in.tracker.run(ctx, sink.(intake.Sink))
}

func (in *input) Measure() []sdk.Metric { return in.tracker.metrics.measure() }

// Close comes when the events are safe, so what it saves repeats none of them.
func (in *input) Close() error {
	defer in.tracker.close()
	in.tracker.applySafe()
	return in.tracker.saver.saveLast(in.tracker.catalog)
}
