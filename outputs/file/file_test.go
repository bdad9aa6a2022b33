package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
	"github.com/pipeline/pipeline/outputs/internal/encoder"
	"github.com/pipeline/pipeline/outputs/internal/outputtest"
	"github.com/pipeline/pipeline/outputs/internal/sorter"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// folder is an output of lines, and the folder that its path starts from.
type folder struct {
	*outputtest.Output
	dir string
	t   *testing.T
}

func open(t *testing.T, path, more string) folder {
	dir := t.TempDir()
	return folder{outputtest.Open(t, Spec(), "path = %q\ncodec = 'line'\n%s", dir+"/"+path, more), dir, t}
}

// files returns the text of every file, by its path.
func (f folder) files() map[string]string {
	files := map[string]string{}
	err := fs.WalkDir(os.DirFS(f.dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var text []byte
			text, err = os.ReadFile(filepath.Join(f.dir, path))
			files[path] = string(text)
		}
		return err
	})
	f.must(err)
	return files
}

func (f folder) want(want map[string]string) {
	f.t.Helper()
	if got := f.files(); !maps.Equal(got, want) {
		f.t.Fatalf("got  %.600s\nwant %.600s", fmt.Sprintf("%q", got), fmt.Sprintf("%q", want))
	}
}

func (f folder) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f folder) put(name, text string) {
	f.must(os.WriteFile(filepath.Join(f.dir, name), []byte(text), 0o600))
}

// onSync has a function called in place of each sync of a file.
func (f folder) onSync(sync func(*os.File) error) { f.Output.Output.(*output).sync = sync }

func from(host, message string) string {
	return `{"host":` + string(event.Text(host).AppendJSON(nil)) + `,"message":"` + message + `"}`
}

func TestEventsGoToTheFilesThatThePathNames(t *testing.T) {
	f := open(t, "%{+yyyy/MM.dd}/%{host}.log", "")
	f.Send(from("a", "1"), from("b", "2"), from("a", "3"), "nameless")
	f.Send(from("b", "4"), `{"@timestamp":"2001-02-03T04:05:06Z","host":"a","message":"5"}`)
	f.want(map[string]string{
		"2023/11.14/a.log": "1\n3\n", "2023/11.14/b.log": "2\n4\n", "2023/11.14/%{host}.log": "nameless\n", "2001/02.03/a.log": "5\n",
	})
}

func TestARelativePathStartsFromTheConfigsFolder(t *testing.T) {
	o := outputtest.Open(t, Spec(), "path = 'out/events.ndjson'")
	o.Send("a\nb")
	folder{o, string(o.Output.(*output).Dir), t}.want(map[string]string{"out/events.ndjson": "{" + outputtest.Stamp + `,"message":"a\nb"}` + "\n"})
}

func TestEventTextCannotLeadAPathOutOfItsFolder(t *testing.T) {
	f, want := open(t, "one/two/logs/%{host}/.%{host}", ""), map[string]string{}
	for host, name := range map[string]string{
		"..": "_.", ".": "_", "../../up": "_._.._up", "/rooted": "_rooted", `a\b`: "a_b", "nul\x00\n": "nul__",
		"%{host}": "%{host}", "ünï.example": "ünï.example", strings.Repeat("é", 200): strings.Repeat("é", 64),
	} {
		f.Send(from(host, "x"))
		want["one/two/logs/"+name+"/."+name] = "x\n"
	}
	f.Send(from("", "y"), `{"host":["..","/"],"message":"z"}`)
	want["one/two/logs/_/._"], want["one/two/logs/_.,_/._.,_"] = "x\ny\n", "z\n"
	f.want(want)
}

func FuzzEventTextStaysOneName(f *testing.F) {
	f.Add([]byte("../\xff"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if name := string(encoder.AppendName(nil, text)); name == "" || name[0] == '.' || strings.ContainsAny(name, "/\x00") || len(name) > encoder.MaxNameText {
			t.Errorf("%q became %q", text, name)
		}
	})
}

func TestEventsAreAcceptedOnlyOnceSyncedAndAFailedSyncLeavesNothing(t *testing.T) {
	f := open(t, "%{host}", "")
	f.Send(from("bad", "0"))
	var mu sync.Mutex
	synced := map[string]string{}
	f.onSync(func(file *os.File) error {
		if filepath.Base(file.Name()) == "bad" {
			return syscall.EIO
		}
		text, err := os.ReadFile(file.Name())
		mu.Lock()
		defer mu.Unlock()
		synced[filepath.Base(file.Name())] = string(text)
		return err
	})
	f.Expect("arar", "input/output error", from("good", "1"), from("bad", "2"), from("good", "3"), from("bad", "4"))
	if synced["good"] != "1\n3\n" {
		t.Errorf("what was synced: %q", synced)
	}
	f.onSync((*os.File).Sync)
	f.Send(from("bad", "2"), from("bad", "4"))
	f.want(map[string]string{"good": "1\n3\n", "bad": "0\n2\n4\n"})
}

func TestOpenFilesAreBoundedHoweverManyAreWritten(t *testing.T) {
	f := open(t, "%{host}", "max_open_files = 3")
	var mu sync.Mutex
	var files []*os.File
	most := 0
	f.onSync(func(file *os.File) error {
		time.Sleep(time.Millisecond) // a slow disk
		mu.Lock()
		defer mu.Unlock()
		files = append(slices.DeleteFunc(files, isClosed), file)
		most = max(most, len(files))
		return nil
	})
	var texts []string
	want := map[string]string{}
	for n := range 3 * sorter.MaxRuns { // so that it takes several rounds
		texts = append(texts, from(fmt.Sprint(n%50), fmt.Sprint(n)))
		want[fmt.Sprint(n%50)] += fmt.Sprintln(n)
	}
	f.Send(texts...)
	f.want(want)
	if left := slices.DeleteFunc(files, isClosed); most > 3 || len(left) > 0 {
		t.Errorf("%d files were open at once, and %d still are", most, len(left))
	}
}

func isClosed(file *os.File) bool {
	_, err := file.Stat()
	return errors.Is(err, os.ErrClosed)
}

func TestFilesRotateBetweenLinesBeforeTheyOutgrowMaxSize(t *testing.T) {
	f := open(t, "out.log", "max_size = '1000B'")
	texts := slices.Insert(outputtest.Numbered(45, "%099d"), 20, strings.Repeat("x", 2999))
	f.Send(texts[:7]...)
	f.Send(texts[7:]...)
	files, all := f.files(), ""
	var sizes []int
	for _, name := range slices.Sorted(maps.Keys(files)) {
		all, sizes = all+files[name], append(sizes, len(files[name]))
	}
	if want := []int{1000, 1000, 3000, 1000, 1000, 500}; !slices.Equal(sizes, want) || all != strings.Join(texts, "\n")+"\n" {
		t.Errorf("got sizes %v, want %v with the lines in order", sizes, want)
	}
}

func TestMaxFilesDeletesOnlyTheOldestRotatedFiles(t *testing.T) {
	f := open(t, "out.log", "max_size = '2B'\nmax_files = 2")
	f.put("out-notes.log", "kept")
	f.Send("1", "2", "3", "4", "5")
	if got := slices.Sorted(maps.Values(f.files())); !slices.Equal(got, []string{"3\n", "4\n", "5\n", "kept"}) {
		t.Errorf("got %q", got)
	}
}

func TestAFileThatIsMovedAwayIsMadeAgain(t *testing.T) {
	f := open(t, "sub/out", "")
	f.Send("1")
	f.must(os.Rename(f.dir+"/sub", f.dir+"/old"))
	f.Send("2")
	f.want(map[string]string{"old/out": "1\n", "sub/out": "2\n"})
}

func TestHalfALineFromACrashIsCutAndSomebodysTextIsKept(t *testing.T) {
	f := open(t, "%{host}", "")
	f.put("torn", "whole\n"+strings.Repeat("x", 2*blockSize-6))
	f.put("zeros", "whole\nha\x00\x00")
	f.put("notes", "no newline")
	f.Send(from("torn", "1"), from("zeros", "2"), from("notes", "3"))
	f.want(map[string]string{"torn": "whole\n1\n", "zeros": "whole\n2\n", "notes": "no newline\n3\n"})
	f.Log.Await("removed an incomplete line")
}

func TestAPathThatAnEventSpoilsIsADeadLetterAndABrokenFolderARetry(t *testing.T) {
	f := open(t, "logs/%{host}%{host}", "")
	f.put("logs", "in the way")
	f.Expect("r", "not a directory", from("a", "1"))
	f.must(errors.Join(os.Remove(f.dir+"/logs"), os.MkdirAll(f.dir+"/logs/dd", 0o700)))
	f.Expect("adda", f.dir, from("a", "1"), from(strings.Repeat("x", 128), "2"), from("d", "3"), from("a", "4"))
	f.want(map[string]string{"logs/aa": "1\n4\n"})
}

func TestAPipeOrALockedFileIsARetryThatDoesNotHang(t *testing.T) {
	f := open(t, "%{host}", "")
	f.must(syscall.Mkfifo(f.dir+"/pipe", 0o600))
	f.Expect("r", "is a pipe", from("pipe", "1"))

	held, err := os.Create(f.dir + "/held")
	f.must(err)
	f.must(syscall.Flock(int(held.Fd()), syscall.LOCK_EX))
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if got := f.TryUntil(ctx, from("held", "1")); got.Verdicts != "r" {
		t.Errorf("got %+v", got)
	}
	f.must(held.Close())
	f.Send(from("held", "1"))
	f.want(map[string]string{"held": "1\n"})
}

func TestAPathThatIsAPipeIsRefusedAtTheStart(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	o := settingstest.Build(t, Spec(), fmt.Sprintf("path = %q", path)).(*output)
	if err := o.Open(t.Context(), sdk.Env{}); err == nil || !strings.Contains(err.Error(), path+" is a pipe") {
		t.Errorf("got %v", err)
	}
}

func TestFilesTakeTurnsWhenThePipelineHasNoDescriptorsToSpare(t *testing.T) {
	f := open(t, "%{host}", "")
	f.ExhaustDescriptors()
	var syncing atomic.Int64
	f.onSync(func(*os.File) error {
		defer syncing.Add(-1)
		if n := syncing.Add(1); n > ownFiles {
			t.Errorf("%d files are open", n)
		}
		time.Sleep(5 * time.Millisecond) // a slow disk
		return nil
	})
	f.Send(from("a", "1"), from("b", "2"), from("c", "3"), from("d", "4"))
	f.want(map[string]string{"a": "1\n", "b": "2\n", "c": "3\n", "d": "4\n"})
}

func TestBadSettingsAreNamed(t *testing.T) {
	outputtest.Refuses(t, Spec(), "", map[string]string{
		"path = 'logs/'":            "must name a file",
		"path = '%{host}/../x'":     "cannot go up",
		"path = 'x'\nmax_files = 3": "needs max_size",
	})
}
