package file

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestEveryLineArrivesInOrderAcrossRotations(t *testing.T) {
	t.Parallel()
	rotations := map[string]func(n *node){
		"rename":            func(n *node) { n.rename("a.log") },
		"rename and create": func(n *node) { n.rename("a.log"); n.write("a.log", "") },
		"rename and gzip":   func(n *node) { n.rename("a.log"); n.compress("a.log.1") },
		"copy":              func(n *node) { n.copyTruncate("a.log") },
		"copy and gzip":     func(n *node) { n.copyTruncate("a.log"); n.compress("a.log.1") },
	}
	// Each generation starts with the same 2 KiB, so the head does not tell them apart.
	banner := strings.Repeat("#", 2*sampleSize)
	for name, rotate := range rotations {
		for _, pattern := range []string{"*.log", "*"} {
			for _, state := range []string{"running", "paused", "down"} {
				t.Run(fmt.Sprint(name, ", ", pattern, ", ", state), func(t *testing.T) {
					n := newNode(t, "paths = ['LOGS/"+pattern+"']")
					n.start()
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
					n.write("a.log", "last\n")
					n.expect("last")
					n.stop()
				})
			}
		}
	}
}

func TestAWriterThatGoesOnWithTheRenamedFileKeepsItsOrder(t *testing.T) {
	n := newNode(t, "")
	n.start()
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
	n := newNode(t, "")
	n.start()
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
	n := newNode(t, "")
	n.start()
	n.write("a.log", "one\n")
	n.expect("one")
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
	n := newNode(t, "")
	n.start()
	n.write("a.log", "one\n")
	n.expect("one")
	check(t, os.Rename(n.path("a.log"), n.path("b.log")))
	n.write("b.log", "two\n")
	n.expect("two")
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
	n := newNode(t, "")
	n.start()
	text, messages := numbered("line", provenLength/10)
	n.write("a.log", text)
	n.expect(messages...)
	n.write(".temporary", text+"more\n")
	check(t, os.Rename(n.path(".temporary"), n.path("a.log")))
	n.expect("more")
	n.stop()
}

func TestAHoleLeftByATruncationIsSkipped(t *testing.T) {
	n := newNode(t, "")
	n.start()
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
	n.write("pod/0.log", "once\n")
	n.expect("once")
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
