package file

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pipeline/pipeline/inputs/file/internal/positions"
)

// rotations are the ways in which logrotate treats a.log.
var rotations = map[string]func(n *node){
	"rename":            func(n *node) { n.rename("a.log") },
	"rename and create": func(n *node) { n.rename("a.log"); n.write("a.log", "") },
	"rename and gzip":   func(n *node) { n.rename("a.log"); n.compress("a.log.1") },
	"copy":              func(n *node) { n.copyTruncate("a.log") },
	"copy and gzip":     func(n *node) { n.copyTruncate("a.log"); n.compress("a.log.1") },
}

func TestEveryLineArrivesInOrderAcrossRotations(t *testing.T) {
	t.Parallel()
	// Each generation starts with the same 2 KiB, so the head does not tell them apart.
	banner := strings.Repeat("#", 2*sampleSize)
	for name, rotate := range rotations {
		for _, pattern := range []string{"*.log", "*"} {
			for _, state := range []string{"running", "paused", "down"} {
				t.Run(fmt.Sprint(name, ", ", pattern, ", ", state), func(t *testing.T) {
					n := startNode(t, "paths = ['LOGS/"+pattern+"']")
					n.write("a.log", banner+"\nfirst\n")
					n.expect(banner, "first")
					resume, expect := func() {}, n.expect
					switch state {
					case "paused":
						resume, expect = n.pause(), n.expectAmongFiller
					case "down":
						n.stop()
						resume = n.start
					}
					want := []string{"unread"}
					n.write("a.log", "unread\n")
					for generation := range 3 {
						rotate(n)
						want = append(want, banner, fmt.Sprint("generation ", generation))
						n.write("a.log", strings.Join(want[len(want)-2:], "\n")+"\n")
					}
					resume()
					expect(want...)
					n.stop()
					if lost := n.metric("file_lost_bytes_total"); lost != 0 {
						t.Errorf("%d bytes are said to be lost", lost)
					}

					n.start()
					n.writeAndExpect("a.log", "last")
					n.stop()
				})
			}
		}
	}
}

func TestAWriterThatGoesOnWithTheRenamedFileKeepsItsOrder(t *testing.T) {
	n := startNode(t, "")
	n.write("a.log", "one\ntw")
	n.expect("one")
	n.rename("a.log")
	n.write("a.log", "")
	n.awaitMetric("files", 2)
	n.write("a.log.1", "o\nthree")
	n.write("a.log", "four\n")
	n.expect("two", "three", "four")
	n.stop()
}

func TestADeletedFileIsReadToItsEndEvenAtAStop(t *testing.T) {
	n := startNode(t, "")
	n.pause()
	n.write("a.log", "one\nlast")
	n.awaitMetric("files", 2)
	check(t, os.Remove(n.path("a.log")))
	n.Stop()
	var got []string
	for _, e := range n.Await(0) {
		if message := e.Message().String(); message[0] != 'f' {
			got = append(got, message)
		}
	}
	if !slices.Equal(got, []string{"one", "last"}) {
		t.Errorf("got %q", got)
	}
}

func TestLinesThatWereOutOfReachAreCounted(t *testing.T) {
	n := startNode(t, "")
	n.writeAndExpect("a.log", "one")
	resume := n.pause()
	n.write("a.log", "lost\n")
	n.eventually("the line to be seen", func() bool {
		return n.metric("file_read_bytes_total")+n.metric("file_behind_bytes") == len("one\nlost\n")+fillerLines*(fillerSize+1)
	})
	check(t, os.Truncate(n.path("a.log"), 0))
	n.write("a.log", "after the truncation\n")
	resume()
	n.expectAmongFiller("after the truncation")
	n.awaitMetric("file_lost_bytes_total", 5)
	n.eventually("a dropped event", func() bool { return n.Count(lostReason) == 1 })
	n.stop()

	check(t, os.Remove(n.path("a.log")))
	n.start()
	n.awaitMetric("file_gaps_total", 1)
}

func TestNewContentInAnOldInodeIsANewFile(t *testing.T) {
	n := newNode(t, "")
	banner := strings.Repeat("#", 2*sampleSize)
	n.start()
	n.write("a.log", banner+"\nold\n")
	n.expect(banner, "old")
	n.stop()
	check(t, os.WriteFile(n.path("a.log"), []byte(banner+"\nnew\nmore\n"), 0o600))
	n.start()
	n.expect(banner, "new", "more")
	n.stop()

	// Most filesystems give the inode out again at once.
	check(t, os.Remove(n.path("a.log")))
	n.awaitClock()
	n.write("b.log", banner+"\nnew\nother\n")
	n.start()
	n.expect(banner, "new", "other")
	n.stop()
}

func TestAFileKeepsItsPositionUnderAnotherName(t *testing.T) {
	n := startNode(t, "")
	n.writeAndExpect("a.log", "one")
	check(t, os.Rename(n.path("a.log"), n.path("b.log")))
	n.writeAndExpect("b.log", "two")
	n.stop()

	n.write("b.log", "three\n")
	check(t, os.Rename(n.path("b.log"), n.path("c.log")))
	n.start()
	n.expectJSON(`{"message":"three","log":{"file":{"path":"LOGS/c.log"}}}`)
	n.stop()

	n.write("c.log", "four\n")
	check(t, os.Rename(n.path("c.log"), n.path("put aside")))
	n.start()
	n.expect("four")
	n.stop()
}

func TestALongFileThatIsWrittenOutAgainGoesOn(t *testing.T) {
	n := startNode(t, "")
	text, messages := numbered("line", provenLength/10)
	n.write("a.log", text)
	n.expect(messages...)
	n.write(".temporary", text+"more\n")
	check(t, os.Rename(n.path(".temporary"), n.path("a.log")))
	n.expect("more")
	n.stop()
}

func TestAHoleLeftByATruncationIsSkipped(t *testing.T) {
	n := startNode(t, "")
	writer, err := os.Create(n.path("a.log")) // without O_APPEND
	check(t, err)
	defer writer.Close()
	text, messages := numbered("line", 10_000)
	_, _ = writer.WriteString(text)
	n.expect(messages...)
	n.copyTruncate("a.log")
	_, _ = writer.WriteString("after\n")
	n.expect("after")
	n.stop()
}

func TestALinkIsFollowedThroughItsTargetsRotations(t *testing.T) {
	n := newNode(t, "paths = ['LOGS/links/*.log']")
	n.write("pod/0.log", "")
	check(t, os.Mkdir(n.path("links"), 0o700))
	check(t, os.Symlink(n.path("pod/0.log"), n.path("links/a.log")))
	check(t, os.Symlink("../pod/0.log", n.path("links/b.log")))
	n.start()
	n.writeAndExpect("pod/0.log", "once")
	n.stop()
	for i := range 2 {
		n.write("pod/0.log", fmt.Sprintln(i))
		n.awaitClock()
		check(t, os.Rename(n.path("pod/0.log"), n.path(fmt.Sprint("pod/0.log.20260105-12000", i))))
	}
	n.write("pod/0.log", "2\n")
	n.start()
	n.expect("0", "1", "2")
	n.stop()
}

// move gives the file that is written next a later time.
func (n *node) move(from, to string) {
	n.t.Helper()
	check(n.t, os.Rename(n.path(from), n.path(to)))
	n.awaitClock()
}

func (n *node) copy(from, to string) {
	n.t.Helper()
	content, err := os.ReadFile(n.path(from))
	check(n.t, err)
	n.awaitClock()
	n.write(to, string(content))
	n.awaitClock()
}

// compressNow gives the compressed file the present time, as the kubelet does.
func (n *node) compressNow(name string) {
	n.t.Helper()
	n.awaitClock()
	n.compress(name)
	check(n.t, os.Chtimes(n.path(name+".gz"), time.Now(), time.Now()))
	n.awaitClock()
}

func (n *node) expectFrom(name, message string) {
	n.t.Helper()
	n.expectJSON(fmt.Sprintf(`{"message":%q,"log":{"file":{"path":"LOGS/%s"}}}`, message, name))
}

func TestRotationsThatAreCompressedLateAreReadOnceAndInOrder(t *testing.T) {
	t.Parallel()
	dated := func(i int) string { return fmt.Sprint("a.log.20260105-12000", i) }
	schemes := map[string]func(n *node, i int){
		"dated": func(n *node, i int) {
			if i > 0 {
				n.compressNow(dated(i - 1))
			}
			n.move("a.log", dated(i))
		},
		"counted": func(n *node, i int) {
			if i > 0 {
				n.compressNow("a.log.1")
			}
			n.rename("a.log")
		},
	}
	for name, rotate := range schemes {
		for _, count := range []int{1, 2, 4} {
			for _, down := range []bool{false, true} {
				t.Run(fmt.Sprint(name, ", ", count, " times, down ", down), func(t *testing.T) {
					n := newNode(t, "")
					n.write("a.log", "from before the first start\n")
					rotate(n, 0)
					n.awaitClock()
					n.write("a.log", "")
					n.start()
					n.writeAndExpect("a.log", "first")
					if down {
						n.stop()
					}
					var want []string
					for i := 1; i <= count; i++ {
						want = append(want, fmt.Sprint(i))
						n.write("a.log", fmt.Sprintln(i))
						rotate(n, i)
					}
					n.write("a.log", "last\n")
					if down {
						n.start()
					}
					n.expect(append(want, "last")...)
					n.stop()
				})
			}
		}
	}
}

func TestMissedRotationsAreNamedAsTheKnownFileIs(t *testing.T) {
	t.Parallel()
	for _, names := range [][]string{
		{"a-2026-01-05.log", "a-2026-01-06.log", "a-2026-01-07.log"},
		{"a.3.log.gz", "a.2.log.gz", "a.1.log.gz"},
		{"a-1.log.gz", "a-2.log.gz", "a-3.log.gz"},
	} {
		t.Run(names[0], func(t *testing.T) {
			n := startNode(t, "paths = ['LOGS/a.log']")
			n.writeAndExpect("a.log", "first")
			n.stop()
			for i, name := range names {
				n.write("a.log", fmt.Sprintln(i))
				plain, compressed := strings.CutSuffix(name, gzipSuffix)
				n.move("a.log", plain)
				if compressed {
					n.compressNow(plain)
				}
			}
			n.write("a_2.log", "another log\n")
			n.write("a.log", "last\n")
			n.start()
			n.expect("0", "1", "2", "last")
			n.stop()
		})
	}
}

func TestANumberedLogThatStartsAlikeIsNoCopy(t *testing.T) {
	t.Parallel()
	for first, second := range map[string]string{"worker.log": "worker-2.log", "web": "web-2"} {
		for _, down := range []bool{false, true} {
			t.Run(fmt.Sprint(first, ", down ", down), func(t *testing.T) {
				n := startNode(t, "paths = ['LOGS/*']")
				n.write(first, "starting\n")
				n.expect("starting")
				if down {
					n.stop()
				}
				n.write(second, "starting\n")
				// A file that may be a copy would wait for as long as its time is recent.
				soon := time.Now().Add(copyWait - time.Second)
				check(t, os.Chtimes(n.path(second), soon, soon))
				if down {
					check(t, os.Truncate(n.path(first), 0))
					n.start()
				}
				n.expectFrom(second, "starting")
				if time.Now().After(soon.Add(copyWait)) {
					t.Error("the line was held back")
				}
				check(t, os.Truncate(n.path(first), 0))
				n.write(first, "again\n")
				n.expectFrom(first, "again")
				n.write(second, "more\n")
				n.expectFrom(second, "more")
				n.stop()
			})
		}
	}
}

func TestANumberedLogIsNoMissedRotation(t *testing.T) {
	n := startNode(t, "paths = ['LOGS/*']")
	n.writeAndExpect("web", "one")
	n.stop()
	n.awaitClock()
	n.write("web-2", "two\n")
	check(t, os.Remove(n.path("web")))
	n.start()
	n.expectFrom("web-2", "two")
	n.stop()
}

func TestALongCopyThatMatchesThePatternRepeatsNothing(t *testing.T) {
	n := startNode(t, "")
	text, messages := numbered("line", provenLength/10)
	n.write("a.log", text)
	n.expect(messages...)
	n.copy("a.log", "a.1.log")
	check(t, os.Truncate(n.path("a.log"), 0))
	n.writeAndExpect("a.log", "next")
	n.stop()
	n.start()
	n.writeAndExpect("a.log", "last")
	n.stop()
}

func TestABackupIsNoMissedRotation(t *testing.T) {
	n := startNode(t, "")
	n.writeAndExpect("a.log", "one")
	n.copy("a.log", "a.log.20260105")
	n.rename("a.log")
	n.writeAndExpect("a.log", "two")
	n.stop()

	n.copy("a.log", "a.log.20260106")
	n.compress("a.log.20260106")
	n.rename("a.log")
	n.write("a.log", "two\n") // a rotation that has the same lines is no backup
	n.rename("a.log")
	n.write("a.log", "three\n")
	n.copy("a.log", "a.log.20260107")
	n.write("a.log", "four\n")
	n.rename("a.log")
	n.write("a.log", "five\n")
	n.copy("a.log", "a.log.20260108")
	n.start()
	n.expect("two", "three", "four", "five")
	n.stop()
}

func TestAFolderThatComesLateKeepsItsPositions(t *testing.T) {
	n := startNode(t, "paths = ['LOGS/mount*/*.log']")
	n.writeAndExpect("mount/a.log", "one")
	n.stop()
	n.write("mount/a.log", "two\n")
	n.rename("mount/a.log")
	n.write("mount/a.log", "three\n")
	n.move("mount", "away")
	for i := range 2 {
		n.start()
		n.write(fmt.Sprint("mount-other/", i, ".log"), "other\n")
		n.expect("other")
		if i == 0 {
			n.stop()
		}
	}
	n.move("away", "mount")
	n.expect("two", "three")
	n.stop()

	n.write("mount/a.log", "four\n")
	n.move("mount", "mount-renamed")
	n.start()
	n.expect("four")
	n.stop()
}

func TestAnEmptyMountPointKeepsItsPositions(t *testing.T) {
	n := startNode(t, "paths = ['LOGS/mount/*.log']")
	n.writeAndExpect("mount/a.log", "one")
	n.stop()

	// The file was on another device than its folder is now.
	store := positions.NewStore(n.data)
	saved, err := store.Load()
	check(t, err)
	saved.Records[0].Device++
	check(t, store.Replace(saved))
	store.Close()
	n.move("mount/a.log", "away")
	n.start()
	n.stop()

	n.start()
	n.write("away", "two\n")
	n.move("away", "mount/a.log")
	n.expect("two")
	n.stop()
}

// A daemon that is frozen or starved can fall behind by whole rotations in the middle of looking at one.
func TestAFileThatIsCompressedInTheMiddleOfALookIsReadOnce(t *testing.T) {
	n := newNode(t, "start = 'beginning'")
	n.write("app.log", "one\n")
	n.beforeRun = func(t *tracker) {
		s := t.catalog.sources[n.path("app.log")]
		n.rename("app.log")
		n.write("app.log", "three\n")
		t.checker.markRotated(s.current())
		arrived, _ := t.checker.admit(s, false)
		t.locator.checkRotated(s, true)

		n.write("app.log.1", "two\n")
		n.compress("app.log.1")
		n.rename("app.log")
		n.write("app.log", "")
		n.awaitClock()
		n.write("app.log.1", "four\n") // so it is newer than the empty file that follows it
		n.compress("app.log.1")
		n.rename("app.log")
		n.write("app.log", "five\n")

		t.checker.adoptMissed(s, arrived, false, true)
		t.checker.attachArrived(s, arrived)
		t.scheduler.changed[s] = struct{}{}
	}
	n.start()
	n.expect("one", "two", "three", "four", "five")
	n.stop()
}

func TestACompressedRotationThatStartsWithAllOfADeletedOneIsRead(t *testing.T) {
	n := newNode(t, "start = 'beginning'")
	n.write("app.log", "header\n")
	n.beforeRun = func(*tracker) {
		n.rename("app.log")
		n.write("app.log", "header\nrow\n")
		n.compress("app.log.1")
		n.rename("app.log")
		n.compress("app.log.1")
		n.write("app.log", "last\n")
	}
	n.start()
	n.expect("header", "header", "row", "last")
	n.stop()
}

// The clock that stamps files is coarse, so a writer's last line in one file and its first in the next can have one time.
func TestDatedRotationsWithOneTimeAreReadInTheOrderOfTheirDates(t *testing.T) {
	n := newNode(t, "start = 'beginning'")
	n.write("app.log", "one\n")
	n.start()
	n.expect("one")
	n.stop()
	n.move("app.log", "app.log-20260101")
	n.awaitClock()
	now := time.Now()
	for name, text := range map[string]string{"app.log-20260102": "two\n", "app.log-20260103": "three\n"} {
		n.write(name, text)
		check(t, os.Chtimes(n.path(name), now, now))
	}
	n.write("app.log", "four\n")
	n.start()
	n.expect("two", "three", "four")
	n.stop()
}

// A new log has the time at which it was made, and the writer goes on with the old one until it is told.
func TestARotationThatIsStillEmptyComesAfterThoseMadeBeforeIt(t *testing.T) {
	for name, opensItFirst := range map[string]bool{"found rotated": false, "rotated once it was open": true} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t, "start = 'beginning'")
			n.write("app.log", "one\n")
			n.beforeRun = func(tracker *tracker) {
				s := tracker.catalog.sources[n.path("app.log")]
				if s.current().Born == 0 {
					t.Skip("the filesystem keeps no time of birth")
				}
				n.rename("app.log")
				n.write("app.log", "two\n")
				n.rename("app.log")
				n.write("app.log", "")
				n.awaitClock()
				n.write("app.log.1", "three\n")
				var arrived *file
				if opensItFirst {
					tracker.checker.markRotated(s.current())
					arrived, _ = tracker.checker.admit(s, false)
				}
				n.rename("app.log")
				n.write("app.log", "")
				if opensItFirst {
					tracker.checker.adoptMissed(s, arrived, false, true)
					tracker.checker.attachArrived(s, arrived)
				}
				tracker.checker.check(s, false)
				n.write("app.log.1", "four\n")
				n.write("app.log", "five\n")
			}
			n.start()
			n.expect("one", "two", "three", "four", "five")
			n.stop()
		})
	}
}

// A folder is listed once for all the files that are looked at together, and a rotation can come in between.
func TestARotationSinceTheFolderWasListedIsNotMissed(t *testing.T) {
	n := newNode(t, "start = 'beginning'")
	n.write("app.log", "")
	n.beforeRun = func(tracker *tracker) {
		n.write("app.log", "one\n")
		tracker.listings.list(n.logs, false)
		n.awaitClock()
		n.copy("app.log", "app.log-20260101")
		check(t, os.Truncate(n.path("app.log"), 0))
		n.write("app.log", "two\n")
		tracker.checker.check(tracker.catalog.sources[n.path("app.log")], false)
		n.write("app.log", "three\n")
	}
	n.start()
	n.expect("one", "two", "three")
	n.stop()
}

func TestAFileThatIsCompressedUnderItsOwnNameIsFinishedThere(t *testing.T) {
	t.Parallel()
	for _, pattern := range []string{"*.log", "*"} {
		for _, state := range []string{"running", "down"} {
			t.Run(pattern+", "+state, func(t *testing.T) {
				n := startNode(t, "paths = ['LOGS/"+pattern+"']")
				n.writeAndExpect("a.log", "one")
				if state == "down" {
					n.stop()
				}
				n.write("a.log", "two\n")
				n.compress("a.log")
				n.awaitClock()
				n.write("a.log", "three\n")
				if state == "down" {
					n.start()
				}
				n.expect("two", "three")
				n.stop()
				n.start()
				n.writeAndExpect("a.log", "four")
				n.stop()
			})
		}
	}
	t.Run("read mode", func(t *testing.T) {
		n := newNode(t, "mode = 'read'\npaths = ['LOGS/*']")
		n.write("a.log", "one\n")
		n.readOnce(nil, "one")
		n.write("a.log", "two\n")
		n.compress("a.log")
		n.readOnce(nil, "two")
		n.readOnce(nil)
	})
	t.Run("after Logstash", func(t *testing.T) {
		n := newNode(t, "")
		n.readByLogstash("a.log", "one\n")
		n.write("a.log", "two\n")
		n.compress("a.log")
		n.expectOnly(0, "two")
	})
}
