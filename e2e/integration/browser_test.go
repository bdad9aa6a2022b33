//go:build integration

package integration

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pipeline/pipeline/e2e/harness"
)

// browser is a tab of headless Chromium, driven by the DevTools protocol over a pair of pipes.
type browser struct {
	t                 *testing.T
	commands, answers *os.File
	reader            *bufio.Reader
	session           string
	lastID            int
	// faults are the page's exceptions and policy violations, and requests the URLs that it fetched.
	faults, requests []string
}

func openBrowser(t *testing.T) *browser {
	t.Helper()
	pipe := func() (r, w *os.File) {
		r, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _, _ = r.Close(), w.Close() })
		return r, w
	}
	theirCommands, commands := pipe()
	answers, theirAnswers := pipe()
	command := exec.Command("chromium", "--headless", "--remote-debugging-pipe", "--disable-gpu", "--hide-scrollbars",
		"--no-sandbox", // it refuses to start as root otherwise
		"--no-first-run", "--no-proxy-server", "--disable-background-networking", "--disable-component-update",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir="+t.TempDir(), "about:blank")
	command.ExtraFiles = []*os.File{theirCommands, theirAnswers}
	process := harness.Spawn(t, command)
	_ = theirAnswers.Close()
	b := &browser{t: t, commands: commands, answers: answers, reader: bufio.NewReader(answers)}
	t.Cleanup(func() {
		_ = commands.Close() // which ends it
		process.Wait()
	})

	var tab struct{ TargetID, SessionID string }
	b.call("Target.createTarget", map[string]any{"url": "about:blank"}, &tab)
	b.call("Target.attachToTarget", map[string]any{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	for _, domain := range []string{"Runtime", "Log", "Network"} {
		b.call(domain+".enable", nil, nil)
	}
	b.resize(1240, 800)
	return b
}

func (b *browser) call(method string, params map[string]any, result any) {
	b.t.Helper()
	b.lastID++
	request, err := json.Marshal(struct {
		ID      int            `json:"id"`
		Session string         `json:"sessionId,omitempty"`
		Method  string         `json:"method"`
		Params  map[string]any `json:"params,omitempty"`
	}{b.lastID, b.session, method, params})
	if err == nil {
		_, err = b.commands.Write(append(request, 0))
	}
	_ = b.answers.SetReadDeadline(time.Now().Add(harness.Patience))
	for err == nil {
		var text []byte
		if text, err = b.reader.ReadBytes(0); err != nil {
			break
		}
		var message struct {
			ID            int
			Method        string
			Result, Error json.RawMessage
			Params        struct {
				Request struct{ URL string }
				Entry   struct{ Source string }
			}
		}
		err = json.Unmarshal(text[:len(text)-1], &message)
		switch {
		case message.Method == "Runtime.exceptionThrown", message.Params.Entry.Source == "security":
			b.faults = append(b.faults, string(text))
		case message.Method == "Network.requestWillBeSent":
			b.requests = append(b.requests, message.Params.Request.URL)
		case message.ID != b.lastID:
		case message.Error != nil:
			err = fmt.Errorf("%s", message.Error)
		case result == nil:
			return
		default:
			err = json.Unmarshal(message.Result, result)
			if err == nil {
				return
			}
		}
	}
	b.t.Fatalf("%s: %v", method, err)
}

func (b *browser) visit(url string) { b.call("Page.navigate", map[string]any{"url": url}, nil) }

// reload returns once the new document has replaced the old.
func (b *browser) reload() {
	b.eval("window.old = true")
	b.call("Page.reload", nil, nil)
	b.await(`[window.old, document.readyState]`, ",complete")
}

// run gives the tab to a subtest, at the usual size and with no faults noted.
func (b *browser) run(name string, test func(*testing.T)) {
	parent := b.t
	parent.Run(name, func(t *testing.T) {
		b.t = t
		defer func() { b.t = parent }()
		b.resize(1240, 800)
		b.prefer("light")
		b.faults = nil
		b.requests = nil
		test(t)
	})
}

// leave goes to an empty page, so that the last one's requests end.
func (b *browser) leave() {
	b.visit("about:blank")
	b.await("location.href", "about:blank")
}

func (b *browser) resize(width, height int) {
	b.call("Emulation.setDeviceMetricsOverride", map[string]any{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}, nil)
}

func (b *browser) prefer(scheme string) {
	b.call("Emulation.setEmulatedMedia", map[string]any{"features": []map[string]string{{"name": "prefers-color-scheme", "value": scheme}}}, nil)
}

// eval returns the value of JavaScript as text. In it, all(selector) is an array of elements.
func (b *browser) eval(expression string) string {
	b.t.Helper()
	var answer struct{ Result struct{ Value string } }
	b.call("Runtime.evaluate", map[string]any{"returnByValue": true, "expression": "try { " +
		"const all = (selector) => [...document.querySelectorAll(selector)]; String(" + expression + ") } catch (e) { String(e) }"}, &answer)
	return answer.Result.Value
}

func (b *browser) await(expression, want string) {
	b.t.Helper()
	last := ""
	defer func() {
		if last != want {
			b.t.Logf("it was %q, with faults %q", last, b.faults)
		}
	}()
	harness.Eventually(b.t, fmt.Sprintf("%s to be %q", expression, want), func() bool {
		last = b.eval(expression)
		return last == want
	})
}

// awaitText waits until the elements that match a selector have all the texts between them.
func (b *browser) awaitText(selector string, texts ...string) {
	b.t.Helper()
	wanted, _ := json.Marshal(texts) // they are strings
	b.await(fmt.Sprintf(`((text) => %s.every((part) => text.includes(part)) || text)(all(%q).map((e) => e.textContent).join())`, wanted, selector), "true")
}

func (b *browser) click(selector string) { b.eval(fmt.Sprintf("all(%q)[0].click()", selector)) }

func (b *browser) fill(selector, text string) {
	b.eval(fmt.Sprintf("(all(%[1]q)[0].focus(), all(%[1]q)[0].select())", selector))
	b.call("Input.insertText", map[string]any{"text": text}, nil)
}

// checkClean fails the test if the page threw, broke its policy or fetched from anywhere but origin.
func (b *browser) checkClean(origin string) {
	b.t.Helper()
	for _, fault := range b.faults {
		b.t.Errorf("the page reported %s", fault)
	}
	for _, url := range b.requests {
		if !strings.HasPrefix(url, origin) && !strings.HasPrefix(url, "data:") {
			b.t.Errorf("the page fetched %s", url)
		}
	}
}

// photograph saves the window as NAME.png in the folder $PIPELINE_SCREENSHOTS, if that is set.
func (b *browser) photograph(name string) {
	b.t.Helper()
	dir := os.Getenv("PIPELINE_SCREENSHOTS")
	if dir == "" {
		return
	}
	var picture struct{ Data []byte }
	b.call("Page.captureScreenshot", nil, &picture)
	if err := os.WriteFile(filepath.Join(dir, name+".png"), picture.Data, 0o600); err != nil {
		b.t.Fatal(err)
	}
}

// photographEachWay saves the light, the dark and a phone's view.
func (b *browser) photographEachWay(name string) {
	b.t.Helper()
	b.photograph(name + "-light")
	b.prefer("dark")
	b.photograph(name + "-dark")
	b.resize(390, 1400)
	b.await(`all("html, dialog").every((e) => e.scrollWidth <= e.clientWidth)`, "true")
	b.photograph(name + "-phone")
	b.prefer("light")
	b.resize(1240, 800)
}
