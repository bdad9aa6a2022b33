package walview

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/core/wal"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var noon = time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)

// sample writes the events e0 to e5, two a second, of which the last two are from an upstream.
func sample(t *testing.T, dir string) string {
	log, err := wal.Open(wal.Options{Dir: dir})
	must(t, err)
	for n, writer := range []string{"", "", "edge\x1b[2J"} {
		batch, received := event.NewBatch(nil), noon.Add(time.Duration(n)*time.Second)
		batch.SetContext(received, []byte(`{"input":"tcp"}`))
		batch.AppendLine(fmt.Append(nil, "e", 2*n), 0)
		batch.AppendLine(fmt.Append(nil, "e", 2*n+1), 0)
		stamp := event.Stamp{Writer: writer, Sequence: 7, Time: received.UnixNano()}
		must(t, log.Append(wal.Entry{Stamp: stamp, Count: 2}, batch.Span().Records, wal.Normal, nil))
	}
	log.Commit("archive", wal.Cursor{Offset: 1})
	must(t, log.Close())
	return dir
}

func dump(t *testing.T, dir, from string, detailed bool) (lines []string, err error) {
	start, err := ParseFrom(from)
	must(t, err)
	var out strings.Builder
	err = Dump(&out, dir, start, detailed, nil)
	return strings.Fields(out.String()), err
}

func TestInspectShowsTheExtentCursorsAndWriters(t *testing.T) {
	dir := sample(t, t.TempDir())
	report, err := Inspect(dir, nil)
	must(t, err)
	want := "wal        " + dir + `
segments   1 (401 bytes)
entries    3
events     6
offsets    first 0, next 6
received   2026-01-02T12:00:00.000Z to 2026-01-02T12:00:02.000Z
checksums  ok

OUTPUT   COMMITTED  LAG
archive  1          5

WRITER         EPOCH  SEQUENCE  TIME                      FRONTIER
(local)        0      2         2026-01-02T12:00:01.000Z  -
"edge\x1b[2J"  0      7         2026-01-02T12:00:02.000Z  -
`
	if report.String() != want {
		t.Errorf("got:\n%s\nwant:\n%s", report, want)
	}
}

func TestDumpStartsAtAnOffsetOrATime(t *testing.T) {
	dir := sample(t, t.TempDir())
	for from, first := range map[string]int{
		"earliest": 0, "3": 3, "6": 6, "99": 6,
		"2026-01-02T13:00:00.5+01:00": 2, "1000-01-01T00:00:00Z": 0, "9999-01-01T00:00:00Z": 6,
	} {
		lines, err := dump(t, dir, from, false)
		must(t, err)
		var want []string
		for n := first; n < 6; n++ {
			want = append(want, fmt.Sprintf(`{"@timestamp":"2026-01-02T12:00:0%d.000Z","message":"e%d"}`, n/2, n))
		}
		if !slices.Equal(lines, want) {
			t.Errorf("from %s: got %s, want %s", from, lines, want)
		}
	}
	for _, from := range []string{"", "-1", "yesterday", "99999999999999999999"} {
		if _, err := ParseFrom(from); err == nil {
			t.Errorf("%q was taken", from)
		}
	}
}

func TestADetailedDumpHasOffsetsStampsAndMetadata(t *testing.T) {
	lines, err := dump(t, sample(t, t.TempDir()), "5", true)
	want := `{"offset":5,"writer":"edge\u001b[2J","epoch":0,"sequence":7,"time":"2026-01-02T12:00:02Z",` +
		`"metadata":{"input":"tcp"},"event":{"@timestamp":"2026-01-02T12:00:02.000Z","message":"e5"}}`
	if err != nil || !slices.Equal(lines, []string{want}) {
		t.Errorf("got %s, %v", lines, err)
	}
}

func TestCorruptEventsAreNamedAndTheRestAreRead(t *testing.T) {
	for n := range uint64(3) {
		dir := sample(t, t.TempDir())
		segments, _ := filepath.Glob(filepath.Join(dir, "*.wal"))
		data, err := os.ReadFile(segments[0])
		must(t, err)
		data[bytes.LastIndex(data, fmt.Append(nil, "\x00e", 2*n))+1] = 'E'
		must(t, os.WriteFile(segments[0], data, 0o600))

		report, err := Inspect(dir, nil)
		must(t, err)
		if !slices.Equal(report.Corrupt, []Gap{{2 * n, 2*n + 2}}) || report.Events != 4 || strings.Contains(report.String(), "checksums") {
			t.Errorf("entry %d:\n%s", n, report)
		}
		if lines, err := dump(t, dir, "earliest", false); len(lines) != 4 || err == nil || !strings.Contains(err.Error(), "2 of its events are lost") {
			t.Errorf("entry %d: dumped %s, %v", n, lines, err)
		}
		if files, _ := os.ReadDir(dir); len(files) != 3 {
			t.Errorf("the directory now holds %v", files)
		}
	}
}

func TestLogsAreFoundFromTheDataDirectoryDown(t *testing.T) {
	data := filepath.Join(t.TempDir(), "da[t]a")
	a, b := sample(t, filepath.Join(data, "wal", "a")), sample(t, filepath.Join(data, "wal", "wal"))
	for dir, want := range map[string][]string{data: {a, b}, filepath.Dir(a): {a, b}, a: {a}} {
		if got, err := Find(dir); err != nil || !slices.Equal(got, want) {
			t.Errorf("in %s: %q, %v", dir, got, err)
		}
	}
	for _, dir := range []string{t.TempDir(), filepath.Join(data, "missing"), filepath.Join(a, "cursors.0")} {
		if got, err := Find(dir); err == nil {
			t.Errorf("in %s: %q", dir, got)
		}
	}
}
