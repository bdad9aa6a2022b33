package file

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

func (n *node) setModified(name string, to time.Time) {
	n.t.Helper()
	check(n.t, os.Chtimes(n.path(name), to, to))
}

// A writer can finish one file and write all of the next within one tick of the clock that stamps files. With two
// writers, the older file can even be written last.
func TestAMissedRotationNeedsNoLaterTimeThanTheFileBeforeIt(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name string
		// The names of the rotations, oldest first. The input has seen only the first.
		rotations []string
		earlier   []time.Duration // by how much the second was last written before the first
	}{
		{"both compressed", []string{"a.log.2.gz", "a.log.1.gz"}, []time.Duration{0}},
		{"only the older compressed", []string{"a.log.2.gz", "a.log.1"}, []time.Duration{0, time.Second}},
		{"three rotations", []string{"a.log.3.gz", "a.log.2.gz", "a.log.1"}, []time.Duration{0, time.Second}},
		{"two digits", []string{"a.log.10.gz", "a.log.9.gz"}, []time.Duration{0}},
		{"dated", []string{"a.log-20260105.gz", "a.log-20260106.gz"}, []time.Duration{0, time.Second}},
	} {
		for _, earlier := range c.earlier {
			t.Run(fmt.Sprint(c.name, ", earlier by ", earlier), func(t *testing.T) {
				n := startNode(t, "")
				n.writeAndExpect("a.log", "read")
				n.stop()

				var want []string
				now := time.Now()
				times := []time.Time{now.Add(earlier), now, now.Add(earlier + time.Millisecond)}
				for i, name := range c.rotations {
					want = append(want, fmt.Sprint("generation ", i))
					n.write("a.log", want[i]+"\n")
					n.setModified("a.log", times[i])
					n.rotateTo(name)
				}
				n.write("a.log", "current\n")
				n.expectOnly(0, append(want, "current")...)
			})
		}
	}
}

// rotateTo moves a.log to a name, and compresses it if the name says so.
func (n *node) rotateTo(name string) {
	n.t.Helper()
	plain, compressed := strings.CutSuffix(name, gzipSuffix)
	n.move("a.log", plain)
	if compressed {
		n.compress(plain)
	}
}

func TestAnOldRotationIsNotReadForItsNameAlone(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, old, next string
		age             time.Duration // of the old rotation, at the last write to the next
	}{
		{"counting upwards", "a.log.1", "a.log.2", time.Second},
		{"counting upwards, with one time", "a.log.1", "a.log.2", 0},
		{"counting upwards, compressed", "a.log.1.gz", "a.log.2.gz", time.Second},
		{"a leftover with a lower count", "a.log.1", "a.log.2.gz", time.Hour},
		{"a leftover with a later date", "a.log-20990101.gz", "a.log-20260105.gz", time.Hour},
		{"a time and a shorter count", "a-2026-01-05-10-30-9.log.gz", "a-2026-01-05-10-30-10.log.gz", time.Second},
		{"an earlier date, with one time", "a.log-20260104.gz", "a.log-20260105.gz", 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			n := newNode(t, "")
			n.needBirthTimes()
			n.write("a.log", "old\n")
			n.rotateTo(c.old)
			n.setModified(c.old, time.Now().Add(-time.Hour))
			n.start()
			n.writeAndExpect("a.log", "read")
			n.stop()

			n.write("a.log", "unread\n")
			now := time.Now()
			n.setModified("a.log", now)
			n.setModified(c.old, now.Add(-c.age))
			n.rotateTo(c.next)
			n.write("a.log", "current\n")
			n.expectOnly(0, "unread", "current")
		})
	}
}

// The input opens a new log, and is then held up for two more rotations. The second leaves a file that is still empty,
// and so has an earlier time than the one that was opened.
func TestARotationThatWasMadeAfterTheOpenedFileIsReadAfterIt(t *testing.T) {
	n := newNode(t, "start = 'beginning'")
	n.write("a.log", "one\n")
	n.needBirthTimes()
	n.beforeRun = func(tracker *tracker) {
		s := tracker.catalog.sources[n.path("a.log")]
		n.rename("a.log")
		n.write("a.log", "")
		tracker.checker.markRotated(s.current())
		arrived, _ := tracker.checker.admit(s, false)

		n.rename("a.log")
		n.write("a.log", "")
		n.awaitClock()
		n.write("a.log.1", "two\n")
		n.compress("a.log.1")
		n.rename("a.log")
		n.write("a.log", "")

		tracker.checker.adoptMissed(s, arrived, false, true)
		tracker.checker.attachArrived(s, arrived)
		n.write("a.log.1", "three\n")
		n.write("a.log", "four\n")
		tracker.checker.check(s, true)
	}
	n.start()
	n.expect("one", "two", "three", "four")
	n.stop()
}

// The input opens a new log, and is then held up while that and its neighbours are rotated and compressed.
func TestRotationsWithOneTimeKeepTheirOrderAroundTheOpenedFile(t *testing.T) {
	n := newNode(t, "start = 'beginning'")
	n.write("a.log", "one\n")
	n.beforeRun = func(tracker *tracker) {
		s := tracker.catalog.sources[n.path("a.log")]
		n.rename("a.log")
		n.write("a.log", "two\n")
		n.rename("a.log")
		n.write("a.log", "three\n")
		tracker.checker.markRotated(s.current())
		arrived, _ := tracker.checker.admit(s, false)

		n.rename("a.log")
		n.write("a.log", "four\n")
		n.rename("a.log")
		now := time.Now()
		for _, name := range []string{"a.log.3", "a.log.2", "a.log.1"} {
			n.setModified(name, now)
			n.compress(name)
		}
		n.write("a.log", "five\n")

		tracker.checker.adoptMissed(s, arrived, false, true)
		tracker.checker.attachArrived(s, arrived)
		tracker.checker.check(s, true)
	}
	n.start()
	n.expect("one", "two", "three", "four", "five")
	n.stop()
}

// The input stops between a rotation and the writer's turn to the new file, and stays down until the next rotation
// has compressed the old one.
func TestLinesThatARotatedFileGetsAfterAStopAreFoundInItsArchive(t *testing.T) {
	t.Parallel()
	for _, before := range []string{"", "read\n"} {
		for _, outage := range []time.Duration{0, 2 * rotationWait} {
			for _, names := range [][2]string{{"a.log.2", "a.log.1"}, {"a.log-20260105", "a.log-20260106"}} {
				t.Run(fmt.Sprintf("%q, down for %v, as %s", before, outage, names[0]), func(t *testing.T) {
					n := newNode(t, "start = 'beginning'")
					n.write("a.log", before)
					n.setModified("a.log", time.Now().Add(-outage))
					n.start()
					n.expect(strings.Fields(before)...)
					n.move("a.log", names[0])
					n.write("a.log", "")
					n.awaitMetric("files", 2)
					n.stop()

					n.write(names[0], "late\n")
					n.compress(names[0])
					n.awaitClock()
					n.write("a.log", "next\n")
					n.move("a.log", names[1])
					n.write("a.log", "current\n")
					n.expectOnly(0, "late", "next", "current")
				})
			}
		}
	}
}

func TestARotationThatStayedEmptyIsNotTakenForTheOneBeforeIt(t *testing.T) {
	n := startNode(t, "")
	n.writeAndExpect("a.log", "one")
	n.rename("a.log")
	n.write("a.log", "")
	n.awaitClock()
	n.writeAndExpect("a.log.1", "two")
	n.rename("a.log")
	n.write("a.log", "")
	n.awaitMetric("files", 3)
	n.stop()

	n.compress("a.log.2")
	n.compress("a.log.1")
	n.write("a.log", "three\n")
	n.rename("a.log")
	n.write("a.log", "four\n")
	n.expectOnly(0, "three", "four")
}

func TestADeletedEmptyRotationIsNotTakenForTheOneBeforeIt(t *testing.T) {
	n := startNode(t, "")
	n.writeAndExpect("a.log", "one")
	n.move("a.log", "a.log-20260105")
	n.write("a.log", "")
	n.awaitMetric("files", 2)
	n.move("a.log", "a.log-20260106")
	n.writeAndExpect("a.log", "two")
	n.stop()

	check(t, os.Remove(n.path("a.log-20260106")))
	n.compressNow("a.log-20260105")
	n.move("a.log", "a.log-20260107")
	n.write("a.log", "current\n")
	n.start()
	n.expect("current")
	n.stop()
}

// With no new log, the source's newest record is the older archive once the later file has been dropped.
func TestARotationThatWasReadAndDroppedIsNotReadAgainForItsName(t *testing.T) {
	n := startNode(t, "")
	n.writeAndExpect("a.log", "one")
	n.stop()
	n.write("a.log", "two\n")
	n.rotateTo("a.log-20260105.gz")
	n.write("a.log", "three\n")
	n.start()
	n.expect("two", "three")

	n.rotateTo("a.log-20260106.gz")
	n.awaitMetric("files", 1)
	n.writeAndExpect("a.log", "four")
	n.stop()
}

func TestARotationFromBeforeTheFirstStartIsNotReadWhenTheCountWrapsRound(t *testing.T) {
	n := newNode(t, "")
	n.write("a.log", "old\n")
	n.setModified("a.log", time.Now().Add(-20*time.Second))
	n.rotateTo("a.log.2.gz")
	n.start()
	n.writeAndExpect("a.log", "read")
	n.stop()

	n.rotateTo("a.log.3.gz")
	n.write("a.log", "missed\n")
	n.rotateTo("a.log.1.gz")
	n.write("a.log", "current\n")
	n.expectOnly(0, "missed", "current")
}
