package e2e

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pipeline/pipeline/e2e/harness"
)

// inputRecording is what Logstash 9.2.8 made of some bytes. The inputs are model-written.
type inputRecording struct {
	Name, Input, Send string
	ECS               string `json:"ecs_compatibility"`
	SendHex           string `json:"send_hex"`
	Write             map[string]string
	Expected          []map[string]any
	AtShutdown        []map[string]any `json:"at_shutdown"`
	Metadata          []map[string]any
	Ignore            []string

	address, dir string
}

// TestInputsSetTheFieldsThatLogstashDoes runs each recording as a pipeline of one daemon.
func TestInputsSetTheFieldsThatLogstashDoes(t *testing.T) {
	t.Parallel()
	recordings := readInputRecordings(t)
	var mu sync.Mutex
	got := map[string][]map[string]any{}
	sink := harness.NewSink(t, func(line []byte) {
		var e map[string]any
		if err := json.Unmarshal(line, &e); err != nil {
			t.Errorf("%q: %v", line, err)
		}
		mu.Lock()
		defer mu.Unlock()
		name, _ := e["recording"].(string)
		got[name] = append(got[name], e)
	})

	files := map[string]string{"logstash.yml": "memory.limit: 1GiB"}
	for i, r := range recordings {
		r.address = harness.Address(t)
		r.dir = t.TempDir()
		saveSettings(t, r.dir, r.Write)
		files["pipelines.yml"] += fmt.Sprintf("- { pipeline.id: p%d, path.config: %[1]d.conf, pipeline.ecs_compatibility: %s }\n", i, r.ECS)
		files[fmt.Sprint(i, ".conf")] = strings.NewReplacer("@PORT@", portIn(r.address), "@REPO@", r.dir).Replace(r.Input) + fmt.Sprintf(`
			filter { mutate { copy => { "[@metadata]" => "metadata" } add_field => { "recording" => %q } } }
			output { tcp { %s codec => json_lines } }`, r.Name, loopbackOptions(sink.Address))
	}
	d := newWithSettings(t, files)
	d.Prepare = inUTC(d.Prepare)
	d.Start()
	for _, r := range recordings {
		r.send(t)
		r.keepWhatLogstashLoses()
		r.keepLinesOfFiles()
	}
	for _, r := range recordings {
		harness.Eventually(t, "the events of "+r.Name, func() bool {
			mu.Lock()
			defer mu.Unlock()
			return len(got[r.Name]) >= len(r.Expected)
		})
	}
	d.Stop()
	harness.Eventually(t, "the sink to have read all", func() bool { return sink.Connections() == 0 })
	for _, r := range recordings {
		r.Expected = append(r.Expected, r.AtShutdown...)
		for len(r.Metadata) < len(r.Expected) { // those at the shutdown are from the same file
			r.Metadata = append(r.Metadata, r.Metadata[0])
		}
		r.compare(t, got[r.Name])
	}
}

func inUTC(prepare func(*exec.Cmd)) func(*exec.Cmd) {
	return func(command *exec.Cmd) {
		prepare(command)
		command.Env = append(command.Env, "TZ=UTC")
	}
}

func readInputRecordings(t *testing.T) (recordings []*inputRecording) {
	text, err := os.ReadFile(filepath.Join("testdata", "logstash", "inputs.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(text) {
		r := new(inputRecording)
		if err := json.Unmarshal(line, r); err != nil {
			t.Fatal(err)
		}
		recordings = append(recordings, r)
	}
	return recordings
}

func (r *inputRecording) send(t *testing.T) {
	decoded, err := hex.DecodeString(r.SendHex)
	if err != nil {
		t.Fatal(err)
	}
	payload := append(decoded, r.Send...)
	if len(payload) == 0 {
		return
	}
	network := "tcp"
	if strings.Contains(r.Input, "{ udp {") || strings.Contains(r.Input, "{ gelf {") {
		network = "udp"
	}
	conn, err := net.Dial(network, r.address)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := conn.Write(payload); err != nil {
		t.Fatal(err)
	}
	if strings.HasPrefix(r.Name, "http/") || strings.HasPrefix(r.Name, "beats/") {
		if _, err := io.ReadFull(conn, make([]byte, 1)); err != nil {
			t.Fatalf("%s got no answer: %v", r.Name, err)
		}
	}
}

// keepWhatLogstashLoses adds the events that are delivered here, and that Logstash discards.
func (r *inputRecording) keepWhatLogstashLoses() {
	if !strings.HasPrefix(r.Name, "tcp/json-bad-") {
		return
	}
	// The third line has text after its object, and the fourth a second object.
	trailing := maps.Clone(r.Expected[0])
	trailing["message"] = "trailing"
	second := maps.Clone(r.Expected[3])
	second["b"] = 2.0
	r.Expected = slices.Insert(r.Expected, 3, trailing)
	r.Expected = slices.Insert(r.Expected, 5, second)
	r.Metadata = append(r.Metadata, r.Metadata[:2]...)
}

// keepLinesOfFiles expects the events of a file with the codec line or json_lines, of which Logstash makes none.
func (r *inputRecording) keepLinesOfFiles() {
	if !strings.HasPrefix(r.Name, "file/") || len(r.Expected) > 0 {
		return
	}
	const path = "@REPO@/logs/a.log"
	r.Ignore = []string{"[@metadata][host]", "[@timestamp]", "[host][name]"}
	for line := range strings.Lines(r.Write["logs/a.log"]) {
		line = strings.TrimSuffix(line, "\n")
		e := map[string]any{"@timestamp": "", "@version": "1", "host": map[string]any{"name": ""}, "log": map[string]any{"file": map[string]any{"path": path}}}
		if json.Unmarshal([]byte(line), &e) != nil {
			e["message"] = line
			e["event"] = map[string]any{"original": line}
		}
		r.Expected = append(r.Expected, e)
		r.Metadata = append(r.Metadata, map[string]any{"host": "", "path": path})
	}
}

func (r *inputRecording) compare(t *testing.T, got []map[string]any) {
	if len(got) != len(r.Expected) {
		t.Errorf("%s: got %d events, want %d: %v", r.Name, len(got), len(r.Expected), got)
		return
	}
	for i, e := range got {
		e["@metadata"] = e["metadata"]
		delete(e, "metadata")
		delete(e, "recording")
		r.Expected[i]["@metadata"] = r.Metadata[i]
		if have, want := r.comparable(e), r.comparable(r.Expected[i]); !reflect.DeepEqual(have, want) {
			t.Errorf("%s, event %d:\n got %v\nwant %v", r.Name, i, have, want)
		}
	}
}

// comparable returns a copy of an event in which what varies from run to run only has to be there.
func (r *inputRecording) comparable(e map[string]any) (copied map[string]any) {
	text, _ := json.Marshal(e) // it came from JSON
	_ = json.Unmarshal(bytes.ReplaceAll(text, []byte(r.dir), []byte("@REPO@")), &copied)
	for _, reference := range r.Ignore {
		keys := strings.Split(strings.Trim(reference, "[]"), "][")
		object := copied
		for _, key := range keys[:len(keys)-1] {
			object, _ = object[key].(map[string]any)
		}
		if last := keys[len(keys)-1]; object[last] != nil {
			object[last] = "ignored"
		}
	}
	return copied
}
