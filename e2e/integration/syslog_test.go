//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pipeline/pipeline/e2e/harness"
)

// syslogServer is a daemon with a syslog input for UDP and for each framing.
type syslogServer struct {
	*harness.Daemon
	ports map[string]string // by the input's name
}

type syslogEvent struct {
	Timestamp time.Time `json:"@timestamp"`
	Via       string
	Message   string
	Tags      []string
	Host      struct{ Hostname string }
	Process   struct {
		Name string
		PID  int
	}
	Log struct {
		Syslog struct {
			Priority       int
			MsgID          string
			StructuredData map[string]map[string]string `json:"structured_data"`
		}
	}
}

func startSyslogServer(t *testing.T) syslogServer {
	config := `
[[pipeline]]
name = "syslog"
filter = [{ type = "mutate", set = { via = "%{@metadata.input}" } }]
output = [{ type = "stdout" }]
`
	ports := map[string]string{}
	for _, name := range []string{"udp", "newline", "octet_counted", "auto"} {
		address, transport := harness.Address(t), fmt.Sprintf("type = 'tcp'\nframing = %q", name)
		if name == "udp" {
			transport = "type = 'udp'"
		}
		_, ports[name], _ = net.SplitHostPort(address)
		config += fmt.Sprintf("[[pipeline.input]]\nname = %q\nlisten = %q\ncodec = 'syslog'\n%s\n", name, address, transport)
	}
	return syslogServer{harness.Start(t, config), ports}
}

// await returns so many events, having checked the fields that runLogger gives them all.
func (s syslogServer) await(t *testing.T, count int) (events []syslogEvent) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint(count, " events"), func() bool { return strings.Count(s.Stdout(), "\n") >= count })
	for line := range strings.Lines(s.Stdout()) {
		var e syslogEvent
		err := json.Unmarshal([]byte(line), &e)
		if err != nil || e.Tags != nil || e.Log.Syslog.Priority != 156 || e.Process.Name != "shop" || e.Process.PID != 4711 ||
			e.Host.Hostname == "" || time.Since(e.Timestamp).Abs() > 10*time.Minute {
			t.Fatalf("wrong fields (%v): %s", err, line)
		}
		events = append(events, e)
	}
	if len(events) != count {
		t.Fatalf("got %d events, want %d", len(events), count)
	}
	return events
}

func runLogger(t *testing.T, stdin string, args ...string) {
	t.Helper()
	command := exec.Command("logger", append([]string{"--priority", "local3.warning", "--tag", "shop", "--id=4711"}, args...)...)
	command.Stdin = strings.NewReader(stdin)
	if out, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", command, err, out)
	}
}

func TestLoggerDeliversInBothFormatsOverUDPAndBothFramings(t *testing.T) {
	s, sent := startSyslogServer(t), 0
	for _, format := range []string{"--rfc3164", `--rfc5424 --msgid ORDER --sd-id cart@1 --sd-param item="a\]b"`} {
		for _, way := range []struct{ input, flags, text string }{
			{"udp", "--udp", "two\nlines"},
			{"newline", "--tcp", `"quoted" café`},
			{"octet_counted", "--tcp --octet-count", "two\nlines"},
			{"auto", "--tcp", `"quoted" café`},
			{"auto", "--tcp --octet-count", "two\nlines"},
		} {
			runLogger(t, "", append(strings.Fields(format+" "+way.flags), "--server", "127.0.0.1", "--port", s.ports[way.input], way.text)...)
			sent++
			e := s.await(t, sent)[sent-1]
			if e.Via != way.input || e.Message != way.text {
				t.Errorf("%s %v gave %+v", format, way, e)
			}
			if got := e.Log.Syslog; format != "--rfc3164" && (got.MsgID != "ORDER" || got.StructuredData["cart@1"]["item"] != "a]b") {
				t.Errorf("%s %v gave %+v", format, way, got)
			}
		}
	}
	s.Stop()
}

func TestRsyslogForwardsInEachFormatOverUDPAndBothFramings(t *testing.T) {
	const messages = 100 // which the smallest usual buffer for UDP holds
	for _, template := range []string{"RSYSLOG_TraditionalForwardFormat", "RSYSLOG_ForwardFormat", "RSYSLOG_SyslogProtocol23Format"} {
		t.Run(template, func(t *testing.T) {
			s := startSyslogServer(t)
			var actions string
			for input, transport := range map[string]string{
				"udp":           `protocol="udp"`,
				"newline":       `protocol="tcp"`,
				"octet_counted": `protocol="tcp" TCP_Framing="octet-counted"`,
				"auto":          `protocol="tcp" TCP_Framing="octet-counted"`,
			} {
				actions += fmt.Sprintf("local3.* action(type=\"omfwd\" target=\"127.0.0.1\" port=%q template=%q %s)\n", s.ports[input], template, transport)
			}
			socket := startRsyslog(t, actions)
			var lines strings.Builder
			for i := range messages {
				fmt.Fprintf(&lines, "order %d\n", i)
			}
			runLogger(t, lines.String(), "--socket", socket, "--socket-errors=on")

			next := map[string]int{}
			for _, e := range s.await(t, len(s.ports)*messages) {
				// In RFC 5424, rsyslog passes on the space that followed the tag.
				if want := fmt.Sprint("order ", next[e.Via]); strings.TrimPrefix(e.Message, " ") != want {
					t.Fatalf("by %s came %q, want %q", e.Via, e.Message, want)
				}
				next[e.Via]++
			}
			s.Stop()
		})
	}
}

// startRsyslog runs a private rsyslogd, and returns the one socket that it reads.
func startRsyslog(t *testing.T, actions string) (socket string) {
	dir, err := os.MkdirTemp("", "rsyslog") // a socket's path must be shorter than a test's folder is
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	socket, path := filepath.Join(dir, "log"), filepath.Join(dir, "rsyslog.conf")
	config := fmt.Sprintf("module(load=\"imuxsock\" SysSock.Use=\"off\")\ninput(type=\"imuxsock\" Socket=%q)\n%s", socket, actions)
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	program, err := exec.LookPath("rsyslogd")
	if err != nil {
		program = "/usr/sbin/rsyslogd" // which only root has on its path
	}
	rsyslog := harness.Spawn(t, exec.Command(program, "-n", "-f", path, "-i", filepath.Join(dir, "pid")))
	harness.Eventually(t, "rsyslog's socket", func() bool {
		if rsyslog.Exited() {
			t.Fatal("rsyslogd has exited")
		}
		_, err := os.Stat(socket)
		return err == nil
	})
	return socket
}
