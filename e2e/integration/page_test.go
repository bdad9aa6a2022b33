//go:build integration

package integration

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pipeline/pipeline/e2e/harness"
)

func TestPage(t *testing.T) {
	b := openBrowser(t)
	faults := startFaults(t, b) // first, so that its slow cases ripen while the others run
	for _, c := range []struct {
		name string
		test func(*testing.T, *browser)
	}{
		{"the header and the title agree on a reload, a freeze and a stop", headerAndTitleAgree},
		{"each pipeline is drawn, and a pause is explained as in the status", pipelinesAreDrawn},
		{"a thousand pipelines stay usable", thousandPipelinesStayUsable},
		{"an open filter follows failures and reloads", openFilterStaysCurrent},
		{"the token is asked for, and foreign text stays text", tokenIsAskedFor},
	} {
		b.run(c.name, func(t *testing.T) {
			defer b.leave()
			c.test(t, b)
		})
	}
	for _, c := range []struct {
		name string
		test func()
	}{
		{"rejected events mark their output", faults.rejectedEventsMarkTheirOutput},
		{"dropped events are lost and not waiting", faults.droppedEventsAreLostAndNotWaiting},
		{"refused senders are counted", faults.refusedSendersAreCounted},
		{"losses and backlogs are found as problems", faults.lossesAndBacklogsAreFoundAsProblems},
		{"links and the search outlive a reload", faults.linksAndSearchOutliveAReload},
		{"codec failures are counted", faults.codecFailuresAreCounted},
		{"rare events have a steady rate", faults.rareEventsHaveASteadyRate},
		{"every name is readable", faults.everyNameIsReadable},
		{"errors of other systems are shown", faults.errorsOfOtherSystemsAreShown},
		{"a broken pattern is understood, fixed and replayed", faults.brokenPatternIsUnderstoodFixedAndReplayed},
	} {
		b.run(c.name, func(*testing.T) {
			c.test()
			b.checkClean(faults.origin)
		})
	}
}

// repeat sends what lines returns, at once and then at each interval, until the test ends.
func repeat(t *testing.T, address string, interval time.Duration, lines func(tick int) string) {
	conn := harness.Dial(t, address)
	var sender sync.WaitGroup
	sender.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for tick := 0; ; tick++ {
			if _, err := io.WriteString(conn, lines(tick)); err != nil {
				return
			}
			select {
			case <-ticker.C:
			case <-t.Context().Done():
				return
			}
		}
	})
	t.Cleanup(func() {
		_ = conn.Close()
		sender.Wait()
	})
}

// trickle sends about perSecond lines a second, in waves, until the test ends. One in eight has no status code.
func trickle(t *testing.T, address string, perSecond float64) {
	repeat(t, address, 100*time.Millisecond, func(tick int) string {
		at := perSecond + float64(tick)/10
		lines := int(perSecond / 10 * (1 + 0.3*math.Sin(at/2) + 0.15*math.Sin(at*1.3)))
		padding := strings.Repeat("x", 200) + "\n"
		return strings.Repeat("GET /checkout/basket 200 "+padding, lines-lines/8) + strings.Repeat("GET /checkout/pay - "+padding, lines/8)
	})
}

// pipelinesAreDrawn also takes the manual's picture: light.png is docs/status.png.
func pipelinesAreDrawn(t *testing.T, b *browser) {
	sink, stopped := harness.NewSink(t, func([]byte) {}), harness.NewSink(t, func([]byte) {})
	stopped.Close()
	web, audit, syslog := harness.Address(t), harness.Address(t), harness.Address(t)
	d := harness.Start(t, fmt.Sprintf(`
node = "edge-1"
memory.limit = "128MiB"

[[pipeline]]
name = "web"
queue = "wal"
wal.max_size = "256MiB"
input = [{ type = "tcp", listen = %[1]q }, { type = "http", listen = %[4]q }]
filter = [{ type = "grok", match = "%%{WORD:method} %%{NOTSPACE:path} %%{INT:code}" }, { type = "mutate", add_tags = "edge" }]
output = [{ name = "search", type = "tcp", address = %[5]q }, { name = "archive", type = "tcp", address = %[5]q }]

[[pipeline]]
name = "audit"
input = [{ type = "tcp", listen = %[2]q }]
output = [{ name = "siem", type = "tcp", address = %[6]q }]

[[pipeline]]
name = "syslog"
input = [{ type = "tcp", listen = %[3]q }]
output = [{ name = "central", type = "tcp", address = %[5]q }]
`, web, audit, syslog, harness.Address(t), sink.Address, stopped.Address))
	origin := "http://" + d.Admin + "/"
	b.visit(origin)
	b.await(`all("article h2").map((h) => h.textContent)`, "web,audit,syslog")
	trickle(t, web, 6000)
	trickle(t, syslog, 900)
	trickle(t, audit, 30000)

	b.await(`all("article .badge").map((b) => b.textContent)`, "stuck,warning,flowing")
	b.await(`all("article .inputs .facts")[1].textContent.startsWith("paused")`, "true")
	b.await(`all("#health .badge").map((b) => b.textContent)`, "1 stuck,1 warning")
	sentence := b.eval(`all("article .sentence")[0].textContent`)
	if !strings.HasPrefix(sentence, `Input "tcp" is paused because output "siem" has a full queue and cannot deliver`) ||
		!strings.Contains(sentence, "connection refused") {
		t.Errorf("the page says %q", sentence)
	}
	if report := d.Command("status").Stdout; !strings.Contains(report, sentence) {
		t.Errorf("the page says %q, but the command says\n%s", sentence, report)
	}
	b.await(`parseFloat(all("article .outputs .borrowed")[0].getAttribute("width")) > 80`, "true")
	b.await(`all("article .outputs .facts").some((f) => f.textContent.startsWith("SUBSCRIPTION_MEMORY_QUOTA"))`, "true")
	samples := 3
	if os.Getenv("PIPELINE_SCREENSHOTS") != "" {
		samples = 30
	}
	b.await(fmt.Sprintf(`all("#totals polyline")[0].points.length >= %d`, samples), "true")

	b.resize(1240, 1060)
	backgrounds := map[string]bool{}
	for _, scheme := range []string{"light", "dark"} {
		b.prefer(scheme)
		backgrounds[b.eval(`getComputedStyle(document.body).backgroundColor`)] = true
		b.photograph(scheme)
	}
	if len(backgrounds) != 2 {
		t.Errorf("light and dark have the backgrounds %v", backgrounds)
	}
	b.resize(400, 1600)
	b.await(`document.documentElement.scrollWidth`, "400")
	b.photograph("narrow")

	stopped.Listen()
	b.await(`all(".problem.stuck:not([hidden])").length`, "0")
	d.Kill()
	b.await(`all("#offline")[0].hidden`, "false")
	b.checkClean(origin)
}

func thousandPipelinesStayUsable(t *testing.T, b *browser) {
	sink, stopped := harness.NewSink(t, func([]byte) {}), harness.Address(t)
	var config strings.Builder
	config.WriteString("node = \"edge-1\"\nmemory.limit = \"256MiB\"\n")
	addresses := make([]string, 1000)
	for i := range addresses {
		destination := sink.Address
		addresses[i] = harness.Address(t)
		if i == 777 {
			destination = stopped
		}
		fmt.Fprintf(&config, "[[pipeline]]\nname = \"tenant-%d\"\ninput = { type = \"tcp\", listen = %q }\noutput = { type = \"tcp\", address = %q }\n",
			i, addresses[i], destination)
	}
	d := harness.Start(t, config.String())
	for i := 0; i < len(addresses); i += 37 {
		trickle(t, addresses[i], 50)
	}
	origin := "http://" + d.Admin + "/"
	b.visit(origin)

	b.await(`all("article h2")[0].textContent`, "tenant-777")
	b.await(`[all("article").length, all("#overview i").length, all("#overview .ok").length, all("*").length < 4000]`, "20,1000,27,true")
	for _, scheme := range []string{"light", "dark"} {
		b.prefer(scheme)
		b.photograph("thousand-" + scheme)
	}
	b.click("#next")
	b.await(`all("#range")[0].textContent`, "21–40 of 1,000")
	b.click("#troubled")
	b.await(`all("article h2").map((h) => h.textContent)`, "tenant-777")
	b.click(`#overview [title="tenant-77"]`)
	b.await(`all("article h2")[0].textContent`, "tenant-77")
	b.click("#all")
	b.await(`all("article").length`, "20")
	b.fill("#search", "ANT-999")
	b.await(`all("article h2").map((h) => h.textContent)`, "tenant-999")
	b.checkClean(origin)
	d.CheckMemory(256)
}

func tokenIsAskedFor(t *testing.T, b *browser) {
	const markup = `<img id=injected src=x>`
	destination := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, markup, http.StatusServiceUnavailable)
	}))
	defer destination.Close()
	listen := harness.Address(t)
	d := harness.Start(t, fmt.Sprintf(`
node = %q
pipeline = { name = "web", input = { type = "tcp", listen = %q }, output = { type = "http", url = %q } }
[admin]
listen = "${ADMIN}"
token = "sésame"
`, markup, listen, destination.URL))
	trickle(t, listen, 50)
	origin := "http://" + d.Admin + "/"
	b.visit(origin)

	b.await(`[all("#login")[0].hidden, all("#refused")[0].hidden]`, "false,true")
	// The daemon answers the second with 431, and the page does not send the third.
	for _, wrong := range []string{"barley", strings.Repeat("x", 12<<10), strings.Repeat("x", 1<<20)} {
		b.eval(`all("#refused")[0].hidden = true`)
		b.eval(fmt.Sprintf(`all("#token")[0].value = %q`, wrong))
		b.click("#login button")
		b.await(`all("#login, #refused, #offline").map((e) => e.hidden).concat(all("article").length)`, "true,false,false,0")
	}
	b.fill("#token", "sésame")
	b.click("#login button")
	b.await(fmt.Sprintf(`all("#daemon, .sentence").map((e) => e.textContent.includes(%q))`, markup), "true,true")
	b.await(`all("img").length`, "0")
	b.checkClean(origin)
}

func openFilterStaysCurrent(t *testing.T, b *browser) {
	listen := harness.Address(t)
	config := fmt.Sprintf(`[[pipeline]]
name = "web"
input = { type = "tcp", listen = %q }
filter = { type = "grok", match = "^%%{INT:code}$" }
output = { type = "null" }`, listen)
	d := harness.Start(t, config)
	origin := "http://" + d.Admin + "/"
	b.visit(origin + "#pipeline=web&filter=grok")
	b.awaitText("#failures", "has not failed")

	if _, err := io.WriteString(harness.Dial(t, listen), "200\nOK\nOK\n"); err != nil {
		t.Fatal(err)
	}
	b.awaitText(".failure", "does not fit")
	b.awaitText(".sentence", "66% of recent events")
	b.awaitText(".filter.warning", "66% fail")
	b.await(`parseInt(all(".failure summary")[0].textContent) >= 3`, "true")
	b.click(".failure button")
	b.awaitText("#steps", "does not fit")

	if !d.Reload(strings.Replace(config, "INT", "WORD", 1)) {
		t.Fatal(d.Log())
	}
	b.awaitText("#failures", "has not failed")
	b.awaitText("#steps", `+ code: "OK"`)
	b.checkClean(origin)
}
