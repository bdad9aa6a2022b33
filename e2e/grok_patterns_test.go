package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
)

func TestThousandsOfGrokFiltersShareAPatternFileAndFollowItsChanges(t *testing.T) {
	n := harness.Scale(100, 2000)
	dir, listen := t.TempDir(), harness.Address(t)
	write := func(name, text string) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	writePatterns := func(field string) string {
		return write("patterns", repeatNumbered(n, "APP%d %%{SYSLOGTIMESTAMP:at} %%{IPORHOST:from} app%[1]d: %%{IP:"+field+"}", "\n"))
	}
	var before, after atomic.Int64
	sink := harness.NewSink(t, func(line []byte) {
		switch {
		case strings.Contains(string(line), `"before":"10.0.0.1"`):
			before.Add(1)
		case strings.Contains(string(line), `"after":"10.0.0.1"`):
			after.Add(1)
		}
	})
	endpoint := func(address string) string {
		return `host => "` + strings.Replace(address, ":", `" port => `, 1) + " codec => json_lines"
	}
	filters := repeatNumbered(n, `if [app] == "%d" { grok { patterns_dir => "`+writePatterns("before")+`" match => { "line" => "%%{APP%[1]d}" } } }`, "\n")
	config := write("logstash.conf", fmt.Sprintf("input { tcp { %s } }\nfilter { %s }\noutput { tcp { %s } }", endpoint(listen), filters, endpoint(sink.Address)))
	settings := fmt.Sprintf("memory.limit = \"256MiB\"\n[[pipeline]]\nname = \"p\"\nlogstash = %q", config)
	d := harness.Start(t, settings)

	conn := harness.Dial(t, listen)
	send := func(delivered *atomic.Int64) {
		if _, err := conn.Write([]byte(repeatNumbered(n, `{"app":"%d","line":"Oct 10 13:55:01 web-%[1]d app%[1]d: 10.0.0.1"}`+"\n", ""))); err != nil {
			t.Fatal(err)
		}
		harness.Eventually(t, "every event, parsed", func() bool { return delivered.Load() == int64(n) })
	}
	send(&before)
	d.CheckMemory(256)
	writePatterns("after")
	if !d.Reload(settings) {
		t.Fatalf("the reload failed: %s", d.Log())
	}
	send(&after)
	d.CheckMemory(256)
}
