package file

import (
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pipeline/pipeline/core/accounting"
	"github.com/pipeline/pipeline/inputs/file/internal/positions"
	"github.com/pipeline/pipeline/internal/compat"
	"github.com/pipeline/pipeline/internal/intake"
	"github.com/pipeline/pipeline/internal/logging"
	"github.com/pipeline/pipeline/internal/logging/logtest"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
)

func TestStartAppliesOnlyToAPatternsFirstSearch(t *testing.T) {
	n := newNode(t, "paths = ['LOGS/**/*.log']\nexclude = ['*.skip.log']")
	n.write("a.log", "old\nhal")
	n.write("b.txt", "old\n")
	n.start()
	n.write("a.log", "f\n")
	n.expect("half")
	n.write("deep/er/c.skip.log", "excluded\n")
	n.write("deep/er/c.log", "\xEF\xBB\xBFnew\r\n\r\n")
	n.expectJSON(`{"message":"new","log":{"file":{"path":"LOGS/deep/er/c.log"}}}`)
	n.stop()

	n.write("d.log", "made while down\n")
	n.settings = strings.Replace(n.settings, "']", "', 'LOGS/*.txt']", 1)
	n.start()
	n.expect("made while down")
	n.writeAndExpect("b.txt", "new")
	n.stop()
}

func TestAPatternWithDotsKeepsItsPositions(t *testing.T) {
	n := startNode(t, "paths = ['LOGS/./folder/../*.log']")
	n.write("folder/other", "")
	n.writeAndExpect("a.log", "one")
	n.stop()
	n.start()
	n.writeAndExpect("a.log", "two")
	n.stop()
}

func TestAFileWhoseLinesEndInCarriageReturnsIsWarnedOfOnce(t *testing.T) {
	n := newNode(t, "start = 'beginning'\nmax_event_size = '1KiB'")
	logged := logtest.New(t)
	n.beforeRun = func(tracker *tracker) { tracker.reader.logger = logging.Limit(slog.NewTextHandler(logged, nil)) }
	warnings := map[string]int{"short.log": 1, "long.log": 1, "wide.log": 1, "progress.log": 0, "unfinished.log": 0}
	n.write("short.log", "one\rtwo\r")
	n.write("long.log", strings.Repeat("line\r", 100_000))
	n.write("wide.log", "\xFF\xFEa\x00\r\x00b\x00")
	n.write("progress.log", "10%\r20%\n30%\r40%")
	n.write("unfinished.log", "one\r")
	n.start()
	logged.Await("short.log")
	logged.Await("wide.log")
	n.next(2) // of long.log and progress.log
	n.write("short.log", "three\r")
	n.write("unfinished.log", "\n")
	n.expect("one")
	n.write("short.log", "\n")
	n.expect("one\rtwo\rthree")
	n.stop()
	for name, want := range warnings {
		if got := strings.Count(logged.String(), fmt.Sprintf("%q path=%s", intake.BareCRWarning, n.path(name))); got != want {
			t.Errorf("%s has %d warnings, want %d", name, got, want)
		}
	}
}

func TestAnOnlyLineWithCarriageReturnsBeforeItsLineFeedIsWarnedOf(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		settings, text string
		want           int
	}{
		"three lines":  {"", "one\rtwo\rthree\n", 1},
		"two and CRLF": {"", "one\rtwo\r\n", 1},
		"UTF-16":       {"", "\xFF\xFEa\x00\r\x00b\x00\r\x00\n\x00", 1},
		"gzip":         {"", gzipped("one\rtwo\rthree\n"), 1},
		"a single CR":  {"", "10%\r20%\n", 0},
		"only at end":  {"", "one\r\r\r\n", 0},
		"a next line":  {"", "10%\r20%\r30%\ndone\n", 0},
		"half a CRLF":  {"", "\xFF\xFEa\x00\r\x00\n", 0},
		"container":    {"format = 'cri'", "2026-01-05T12:00:00Z stdout F 10%\r20%\r30%\n", 0},
		"json":         {"codec = 'json'", "{}\r{}\r{}\n", 0},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t, "mode = 'read'\n"+c.settings)
			logged := logtest.New(t)
			n.beforeRun = func(tracker *tracker) { tracker.reader.logger = slog.New(slog.NewTextHandler(logged, nil)) }
			n.write("a.log", c.text)
			n.start()
			check(t, <-n.ended)
			if got := strings.Count(logged.String(), intake.BareCRWarning); got != c.want {
				t.Errorf("there are %d warnings, want %d", got, c.want)
			}
		})
	}
}

func TestOnlySafePositionsAreSaved(t *testing.T) {
	n := startNode(t, "")
	n.writeAndExpect("a.log", "safe")
	n.Stall()
	n.write("a.log", "unsafe\n")
	n.awaitMetric("file_read_bytes_total", 12)

	// What is on disk once the size has been saved is what a crash would leave.
	crashed := &node{t: t, logs: n.logs, data: t.TempDir(), settings: n.settings}
	n.eventually("a save", func() bool {
		saved, err := positions.NewStore(n.data).Load()
		return err == nil && len(saved.Records) == 1 && saved.Records[0].Size == 12 && saved.Records[0].Offset > 0
	})
	check(t, os.CopyFS(crashed.data, os.DirFS(n.data)))
	crashed.start()
	crashed.expect("unsafe")
	crashed.stop()
}

func TestDamagedPositionsLoseNothing(t *testing.T) {
	n := newNode(t, "")
	n.write("a.log", "one\n")
	check(t, os.WriteFile(filepath.Join(n.data, "positions"), []byte("rubbish"), 0o600))
	n.start()
	n.expect("one")
}

func TestARestartSplitsNoEvent(t *testing.T) {
	n := startNode(t, "multiline = { pattern = '^ ', flush_after = '1h' }")
	n.write("a.log", "one\ntwo\n at a\n at")
	n.expect("one")
	n.stop()
	n.write("a.log", " b\nthree\n")
	n.settings = strings.Replace(n.settings, "1h", "10ms", 1)
	n.start()
	n.expectJSON(`{"message":"two\n at a\n at b","log":{"file":{"path":"LOGS/a.log"}},"tags":["multiline"]}`)
	n.expect("three")
	n.stop()
}

func TestContainerLogsGetTheirStreamTimeAndPod(t *testing.T) {
	const cri = "2026-01-05T12:00:00.123456789Z stdout P {\"a\":\n2026-01-05T13:00:01.5+01:00 stderr F oops\n2026-01-05T12:00:02.1Z stdout F 1}\n"
	const docker = `{"log":"a \"b\"","stream":"stderr","time":"2026-01-05T12:00:00.1Z"}` + "\n" +
		`{"log":" \u003cc\r\n","stream":"stderr","time":"2026-01-05T12:00:01.1Z"}` + "\nrubbish\n"
	for _, c := range []struct {
		settings, path, text string
		want                 []string
	}{
		{"format = 'cri'", "shop_cart-1_42/app/0.log", cri, []string{
			`{"message":"{\"a\":1}","@timestamp":"2026-01-05T12:00:00.123456789Z","stream":"stdout","log":{"file":{"path":"PATH"}},` +
				`"kubernetes":{"namespace":"shop","pod":{"name":"cart-1","uid":"42"},"container":{"name":"app"}}}`,
			`{"message":"oops","@timestamp":"2026-01-05T12:00:01.500Z","stream":"stderr","log":{"file":{"path":"PATH"}},` +
				`"kubernetes":{"namespace":"shop","pod":{"name":"cart-1","uid":"42"},"container":{"name":"app"}}}`,
		}},
		{"format = 'cri'\ncodec = 'json'", "cart.v1_shop_side-car-f00d.log", cri, []string{
			`{"a":1,"@timestamp":"2026-01-05T12:00:00.123456789Z","stream":"stdout","log":{"file":{"path":"PATH"}},` +
				`"kubernetes":{"namespace":"shop","pod":{"name":"cart.v1"},"container":{"name":"side-car"}},"container":{"id":"f00d"}}`,
		}},
		{"format = 'docker'", "f00d/f00d-json.log", docker, []string{
			`{"message":"a \"b\" <c","@timestamp":"2026-01-05T12:00:00.1Z","stream":"stderr","log":{"file":{"path":"PATH"}},"container":{"id":"f00d"}}`,
			`{"message":"rubbish","log":{"file":{"path":"PATH"}},"container":{"id":"f00d"},"tags":["_dockerparsefailure"]}`,
		}},
	} {
		t.Run(c.path, func(t *testing.T) {
			n := startNode(t, c.settings+"\npaths = ['LOGS/**']")
			n.write(c.path, c.text)
			for _, want := range c.want {
				n.expectJSON(strings.Replace(want, "PATH", "LOGS/"+c.path, 1))
			}
		})
	}
}

func TestEveryCodecAndCharsetIsRead(t *testing.T) {
	const path = `"log":{"file":{"path":"LOGS/a.log"}}`
	for name, c := range map[string]struct{ settings, text, want string }{
		"json":        {"codec = 'json'", `[{"log":{"level":"info"}}]` + "\n", `{"log":{"level":"info","file":{"path":"LOGS/a.log"}}}`},
		"bad json":    {"codec = 'json'", "{oops\n", `{"message":"{oops","tags":["_jsonparsefailure"],` + path + `}`},
		"pretty json": {"codec = 'json'\nmultiline = { pattern = '^}', negate = true, what = 'next' }", "{\n \"a\": 1\n}\n", `{"a":1,` + path + `,"tags":["multiline"]}`},
		"syslog": {"codec = 'syslog'", "<14>1 2026-01-05T12:00:00Z - - - - - hi\n", `{"@timestamp":"2026-01-05T12:00:00.000Z","message":"hi","log":{"syslog":` +
			`{"priority":14,"facility":{"code":1,"name":"user-level"},"severity":{"code":6,"name":"Informational"},"version":"1"},"file":{"path":"LOGS/a.log"}}}`},
		"latin":   {"charset = 'ISO-8859-1'", "caf\xe9\n", `{"message":"café",` + path + `}`},
		"utf-16":  {"", "\xff\xfe\x0a\x01\xe9\x00\r\x00\n\x00", `{"message":"Ċé",` + path + `}`},
		"invalid": {"", "caf\xe9\n", `{"message":"caf\\xE9",` + path + `,"tags":["_charsetfailure"]}`},
		"long":    {"max_event_size = '4B'", "abcdefg\n", `{"message":"abcd",` + path + `,"tags":["_truncated"]}`},
	} {
		t.Run(name, func(t *testing.T) {
			n := startNode(t, c.settings)
			n.write("a.log", c.text)
			n.expectJSON(c.want)
			n.stop()
		})
	}
}

func TestUTF16IsNeverReadFromTheMiddleOfAUnit(t *testing.T) {
	t.Parallel()
	// In either byte order, two of these characters have a newline's bytes between them.
	const unfinished = "\u4e00\u0a05\u4e00 hal"
	for _, order := range []binary.AppendByteOrder{binary.LittleEndian, binary.BigEndian} {
		wide := func(text string) string {
			var encoded []byte
			for _, c := range text {
				encoded = order.AppendUint16(encoded, uint16(c))
			}
			return string(encoded)
		}
		t.Run(order.String()+", from the end", func(t *testing.T) {
			n := newNode(t, "")
			rest := wide("f\nnext\n")
			n.write("a.log", wide("\uFEFFold\n"+unfinished)+rest[:1])
			n.start()
			n.write("a.log", rest[1:])
			n.expect(unfinished+"f", "next")
			n.stop()
		})
		t.Run(order.String()+", after Logstash", func(t *testing.T) {
			n := newNode(t, "")
			text := wide("\uFEFFold\nnext\n")
			n.write("a.log", text)
			n.addToSincedb(n.sincedbFields("a.log", strings.IndexByte(text, '\n')+1))
			n.start()
			n.expect("next")
			n.stop()
		})
	}
}

func TestLongLinesAreReadWholeOrCutAndCounted(t *testing.T) {
	n := startNode(t, "max_event_size = '300KiB'")
	long := strings.Repeat("x", 300<<10)
	n.write("a.log", "before\n"+long+"\n"+long+long+long+"\nafter\n")
	n.expect("before", long, long, "after")
	if got := n.Count(intake.Truncated); got != 1 {
		t.Errorf("%d lines are counted as truncated", got)
	}
}

func TestFilesShareReadingAndDescriptors(t *testing.T) {
	n := newNode(t, "start = 'beginning'\nmax_open_files = 100")
	n.descriptors = accounting.NewQuota(accounting.DescriptorLimit, "descriptors", func(int64) int64 { return 8 }).Open("test")
	const files, long = 30, 50_000
	text, _ := numbered("long", long)
	n.write("0.log", text)
	for i := range files {
		n.write(fmt.Sprint("small", i, ".log"), "small\n")
	}
	n.start()
	messages := n.next(long + files)
	if late := slices.Index(messages[long/2:], "small"); late >= 0 {
		t.Errorf("a small file waited for %d lines of a long one", long/2+late)
	}
	for i := range files {
		n.write(fmt.Sprint("small", i, ".log"), "more\n")
	}
	n.expect(slices.Repeat([]string{"more"}, files)...)
	if open, used := n.metric("files_open"), n.descriptors.Usage().Used; open != 4 || used != 4 {
		t.Errorf("%d files are open and %d descriptors taken, want half of the share", open, used)
	}
	n.stop()
	if used := n.descriptors.Usage().Used; used != 0 {
		t.Errorf("%d descriptors were not given back", used)
	}
}

func TestWhatCannotBeReadIsCountedAndHoldsNothingUp(t *testing.T) {
	n := newNode(t, "paths = ['LOGS/*.log', 'LOGS/none/*']")
	check(t, unix.Mkfifo(n.path("pipe.log"), 0o600))
	check(t, os.Symlink("loop.log", n.path("loop.log")))
	n.start()
	n.awaitMetric("files_unreadable", 2)
	n.awaitMetric("file_patterns_unmatched", 1)
	n.writeAndExpect("none/a", "one")
	n.awaitMetric("file_patterns_unmatched", 0)
}

func TestReadModeReadsTheOldestFirstAndEnds(t *testing.T) {
	n := newNode(t, "mode = 'read'\npaths = ['LOGS/*']")
	text, messages := numbered("packed", 20_000)
	n.write("b.gz", gzipped(text)+gzipped("second member"))
	n.awaitClock()
	n.write("a.log", "no newline")
	n.start()
	check(t, <-n.ended)
	n.expect(append(messages, "second member", "no newline")...)
	n.stop()

	packed := gzipped(text)
	n.write("c.gz", packed[:len(packed)/2])
	n.start()
	if err := <-n.ended; !errors.Is(err, intake.ErrUnreadable) {
		t.Errorf("a file that is cut short gave %v", err)
	}
	n.Stop()
	read := len(n.Await(1))
	n.write("c.gz", packed[len(packed)/2:])
	n.start()
	check(t, <-n.ended)
	n.expect(messages[read:]...)
	n.stop()
}

// readOnce runs read mode to its end, and expects an error and events.
func (n *node) readOnce(wantErr error, want ...string) {
	n.t.Helper()
	n.start()
	if err := <-n.ended; !errors.Is(err, wantErr) {
		n.t.Fatalf("reading ended with %v, want %v", err, wantErr)
	}
	n.expect(want...)
	n.stop()
}

func TestAGzipFileMayBePaddedWithZeros(t *testing.T) {
	n := newNode(t, "mode = 'read'\npaths = ['LOGS/*']")
	padding := strings.Repeat("\x00", 512)
	n.write("a.gz", gzipped("one\nt")+gzipped("")+padding+gzipped("wo")+padding)
	n.readOnce(nil, "one", "two")
}

func TestAGzipMemberThatIsCutShortFailsEveryRunUntilItIsWhole(t *testing.T) {
	t.Parallel()
	// The flag in the fourth byte announces a name, which follows the ten fixed bytes.
	plain := gzipped("two\n")
	member := plain[:3] + "\x08" + plain[4:10] + "name\x00" + plain[10:]
	for _, length := range []int{1, 10, 12, 16} {
		t.Run(fmt.Sprint(length, " bytes"), func(t *testing.T) {
			n := newNode(t, "mode = 'read'\npaths = ['LOGS/*']")
			n.write("a.gz", gzipped("one\n"))
			n.readOnce(nil, "one")
			n.write("a.gz", member[:length])
			n.readOnce(intake.ErrUnreadable)
			n.readOnce(intake.ErrUnreadable)
			n.write("a.gz", member[length:])
			n.readOnce(nil, "two")
		})
	}
}

func TestACrashLosesNoMemberThatWasAddedToAFinishedGzipFile(t *testing.T) {
	n := newNode(t, "mode = 'read'\npaths = ['LOGS/*']")
	n.write("a.gz", gzipped("one\n"))
	n.readOnce(nil, "one")
	n.write("a.gz", gzipped("two\n"))

	// The input has saved the new size by the time that it runs.
	crashed := &node{t: t, logs: n.logs, data: t.TempDir(), settings: n.settings}
	n.beforeRun = func(*tracker) { check(t, os.CopyFS(crashed.data, os.DirFS(n.data))) }
	n.readOnce(nil, "two")
	crashed.readOnce(nil, "two")
}

func TestACompletedFileIsDeletedOnlyOnceItIsSafe(t *testing.T) {
	n := newNode(t, "mode = 'read'\nignore_older = '1h'")
	n.logstash = compat.File{KeepWatching: true, DeleteCompleted: true, CompletedLog: n.path("done")}
	put := func(name string, age time.Duration) {
		n.write("arriving", "one")
		check(t, os.Chtimes(n.path("arriving"), time.Time{}, time.Now().Add(-age)))
		check(t, os.Rename(n.path("arriving"), n.path(name)))
	}
	put("old.log", 2*time.Hour)
	n.start()
	n.Stall()
	put("a.log", time.Minute)
	n.awaitMetric("file_read_bytes_total", 3)
	_, err := os.Stat(n.path("a.log"))
	check(t, err)
	n.Resume()
	n.expect("one")
	n.eventually("the deletion", func() bool { _, err := os.Stat(n.path("a.log")); return err != nil })
	n.stop()
	n.start()
	n.stop()
	if done, _ := os.ReadFile(n.path("done")); string(done) != n.path("a.log")+"\n" {
		t.Errorf("the log of completed files holds %q", done)
	}
	_, err = os.Stat(n.path("old.log"))
	check(t, err)
}

func TestBadSettingsAreNamed(t *testing.T) {
	for settings, want := range map[string]string{
		"paths = []":                                            "paths",
		"paths = ['/a/[b']":                                     "paths.0",
		"paths = ['/a']\nexclude = ['']":                        "exclude.0",
		"paths = ['/a']\nmode = 'read'\nstart = 'end'":          "start",
		"paths = ['/a']\ncodec = 'multiline'":                   "needs a pattern",
		"paths = ['/a']\nformat = 'cri'\ncharset = 'UTF-16LE'":  "charset",
		"paths = ['/a']\nsyslog.timezone = 'UTC'\ncodec='json'": "syslog",
	} {
		if _, err := settingstest.TryBuild(t, Spec(), settings); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", settings, err, want)
		}
	}
}
