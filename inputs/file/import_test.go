package file

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// sincedbFields returns the fields of the line that Logstash saves when it has just read a file up to an offset.
func (n *node) sincedbFields(name string, offset int) []string {
	n.t.Helper()
	info, err := statPath(n.path(name))
	check(n.t, err)
	n.awaitClock()
	now := time.Now()
	n.awaitClock()
	return []string{
		fmt.Sprint(info.number), fmt.Sprint(unix.Major(info.device)), fmt.Sprint(unix.Minor(info.device)),
		fmt.Sprint(offset), fmt.Sprintf("%d.%06d", now.Unix(), now.Nanosecond()/1000), n.path(name),
	}
}

func (n *node) addToSincedb(fields []string) {
	n.write("sincedb", strings.Join(fields, " ")+"\r\n")
	n.logstash.Sincedbs = []string{n.path("none"), n.path("sincedb")}
	n.awaitClock()
}

// readByLogstash writes text to a new file, and saves a position at its end.
func (n *node) readByLogstash(name, text string) {
	n.write(name, text)
	n.addToSincedb(n.sincedbFields(name, len(text)))
}

func (n *node) needBirthTimes() {
	info, err := statPath(n.logs)
	check(n.t, err)
	if info.born == 0 {
		n.t.Skip("the filesystem keeps no time of birth")
	}
}

// expectOnly starts the input, expects the lines and a number of gaps, and checks that a restart repeats nothing.
func (n *node) expectOnly(gaps int, want ...string) {
	n.t.Helper()
	n.start()
	n.expect(want...)
	n.writeAndExpect("a.log", "after the switch")
	n.awaitMetric("file_gaps_total", gaps)
	n.stop()
	if got := n.metric("file_gaps_total"); got != gaps {
		n.t.Errorf("%d gaps are counted, want %d", got, gaps)
	}
	n.start()
	n.writeAndExpect("a.log", "after a restart")
	n.stop()
}

func TestASincedbIsReadOnce(t *testing.T) {
	n := newNode(t, "start = 'beginning'")
	n.write("a.log", "one\ntwo\n")
	n.addToSincedb(n.sincedbFields("a.log", 4))
	n.start()
	n.expect("two")
	n.stop()
	n.write("a.log", "three\n")
	n.start()
	n.expect("three")
	n.stop()
}

func TestRotationsSinceLogstashStoppedLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	for name, rotate := range rotations {
		for _, pattern := range []string{"*.log", "a.log*"} {
			for _, count := range []int{1, 3} {
				for _, unread := range [][]string{nil, {"unread"}} {
					t.Run(fmt.Sprint(name, ", ", pattern, ", ", count, " times, ", unread), func(t *testing.T) {
						n := newNode(t, "paths = ['LOGS/"+pattern+"']")
						n.needBirthTimes()
						n.write("a.log", "old 0\nold 1\n")
						rotate(n)
						if _, err := os.Stat(n.path("a.log.1")); err == nil && pattern == "a.log*" {
							n.addToSincedb(n.sincedbFields("a.log.1", 12))
						}
						n.readByLogstash("a.log", "first\n")
						want := slices.Clone(unread)
						for _, line := range unread {
							n.write("a.log", line+"\n")
						}
						for i := range count {
							rotate(n)
							// A line of each new file ends at Logstash's position too.
							want = append(want, fmt.Sprint("new ", i), fmt.Sprint("end ", i))
							n.write("a.log", fmt.Sprintf("new %d\nend %d\n", i, i))
						}
						n.expectOnly(0, want...)
					})
				}
			}
		}
	}
}

func TestWhatLogstashWasBehindOnIsReadAfterARotation(t *testing.T) {
	t.Parallel()
	for name, rotate := range rotations {
		t.Run(name, func(t *testing.T) {
			n := newNode(t, "")
			n.write("a.log", "one\ntwo\n")
			n.addToSincedb(n.sincedbFields("a.log", 4))
			rotate(n)
			n.expectOnly(0, "two")
		})
	}
}

func TestARotationThatLogstashHadNotFinishedComesFirst(t *testing.T) {
	n := newNode(t, "")
	n.write("a.log", "one\ntwo\n")
	n.addToSincedb(n.sincedbFields("a.log", 4)[:5])
	n.rename("a.log")
	n.readByLogstash("a.log", "three\n")
	n.write("a.log", "four\n")
	n.expectOnly(0, "two", "four")
}

func TestASincedbWithoutTimesAndPathsFollowsRotations(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"rename", "copy"} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t, "")
			n.write("a.log", "one\n")
			n.addToSincedb(n.sincedbFields("a.log", 4)[:4])
			n.write("a.log", "two\n")
			rotations[name](n)
			n.write("a.log", "new\nend\n")
			n.expectOnly(0, "two", "new", "end")
		})
	}
}

func TestAFileThatWentAfterLogstashStoppedIsCounted(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		remove func(n *node)
		want   []string
	}{
		"deleted":            {func(n *node) { check(n.t, os.Remove(n.path("a.log"))) }, nil},
		"replaced":           {func(n *node) { check(n.t, os.Remove(n.path("a.log"))) }, []string{"new", "end"}},
		"moved out of reach": {func(n *node) { n.move("a.log", "old/a.log.1") }, []string{"new", "end"}},
		"truncated":          {func(n *node) { check(n.t, os.Truncate(n.path("a.log"), 0)) }, []string{"n"}},
		"truncated, regrown": {func(n *node) { check(n.t, os.Truncate(n.path("a.log"), 0)) }, []string{"a longer line"}},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t, "")
			n.needBirthTimes()
			n.write("old/other", "")
			n.readByLogstash("a.log", "one\n")
			n.write("a.log", "lost\n")
			c.remove(n)
			for _, line := range c.want {
				n.write("a.log", line+"\n")
			}
			n.expectOnly(1, c.want...)
		})
	}
}

func TestLaterRotationsAreReadWhenLogstashsFileHasGone(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"rename", "copy"} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t, "")
			n.readByLogstash("a.log", "one\n")
			rotations[name](n)
			n.write("a.log", "a later rotation\n")
			rotations[name](n)
			check(t, os.Remove(n.path("a.log.2")))
			n.write("a.log", "new\nend\n")
			n.expectOnly(1, "a later rotation", "new", "end")
		})
	}
}

func TestLogstashsFileIsFinishedWhenTheNextCannotBeRead(t *testing.T) {
	n := newNode(t, "")
	n.readByLogstash("a.log", "one\n")
	n.write("a.log", "two\n")
	n.rename("a.log")
	check(t, unix.Mkfifo(n.path("a.log"), 0o600))
	n.start()
	n.expect("two")
	n.awaitMetric("files_unreadable", 1)
	n.stop()
}

func TestBackupsAndOtherLogsDoNotTakeLogstashsPosition(t *testing.T) {
	n := newNode(t, "paths = ['LOGS/a.log']")
	n.write("a.log.1", "old\nend\n")
	n.readByLogstash("a.log", "one\n")
	n.write("a.log", "two\n")
	n.copy("a.log", "a.log.20260105")
	n.compress("a.log.1")
	n.write("a-2.log", "one\nanother instance\n")
	n.write("a.log.err", "one\nanother log\n")
	n.expectOnly(0, "two")
}

func TestLogstashsPositionFollowsAFileToAnotherNameThatMatches(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"b", "longer name", "folder/b"} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t, "paths = ['LOGS/**/*.log']")
			n.write("folder/other", "")
			n.readByLogstash("was.log", "one\n")
			n.write("was.log", "two\n")
			n.move("was.log", name+".log")
			n.expectOnly(0, "two")
		})
	}
}

func TestLogstashsPositionFollowsALinksTarget(t *testing.T) {
	n := newNode(t, "")
	n.write("pod/0.log", "")
	check(t, os.Symlink("pod/0.log", n.path("a.log")))
	n.readByLogstash("a.log", "one\n")
	n.write("a.log", "two\n")
	n.move("pod/0.log", "pod/0.log.20260105-120000")
	n.write("pod/0.log", "three\n")
	n.expectOnly(0, "two", "three")
}

func TestALogThatBeganAfterLogstashStoppedIsReadWhole(t *testing.T) {
	n := newNode(t, "")
	n.readByLogstash("other.log", "read\n")
	n.write("a.log", "one\n")
	n.rename("a.log")
	n.write("a.log", "two\n")
	n.expectOnly(0, "one", "two")
}

func TestAnOldFileThatLogstashDoesNotKnowStartsAtItsEnd(t *testing.T) {
	n := newNode(t, "")
	n.needBirthTimes()
	n.write("a.log", "quiet since\n")
	n.write("b.log", "written since\n")
	n.write("c.log", "read\n")
	// A time of birth cannot be set, so Logstash's stop is in the future.
	stopped := time.Now().Add(time.Hour)
	fields := n.sincedbFields("c.log", 5)
	fields[4] = fmt.Sprint(stopped.Unix())
	n.addToSincedb(fields)
	check(t, os.Chtimes(n.path("b.log"), time.Time{}, stopped.Add(time.Minute)))
	n.expectOnly(1)
}

func TestReadModeSkipsWhatLogstashHasCompleted(t *testing.T) {
	n := newNode(t, "mode = 'read'\npaths = ['LOGS/a*']")
	n.readByLogstash("a.log.2.gz", gzipped("packed\n"))
	n.readByLogstash("a.log.1", "no newline")
	n.readByLogstash("a-deleted.log", "deleted\n")
	n.write("a.log", "one\ntwo\n")
	n.addToSincedb(n.sincedbFields("a.log", 4))
	check(t, os.Remove(n.path("a-deleted.log")))
	n.start()
	check(t, <-n.ended)
	n.expect("two")
	n.stop()
	if gaps := n.metric("file_gaps_total"); gaps != 0 {
		t.Errorf("%d gaps are counted", gaps)
	}
}
