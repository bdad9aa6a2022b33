package main

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/pipeline/pipeline/e2e/harness"
	"github.com/pipeline/pipeline/internal/mmdb/mmdbtest"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig/tlstest"
)

// beatsWindow is Filebeat's default number of events between two acknowledgements.
const beatsWindow = 1600

// wholeJob compares what most people run with the grok workload, which is one step of it.
func (b *bench) wholeJob() {
	const goal = 4
	must(func(t harness.T) {
		grok, authority := workloads()[2], tlstest.New(t)
		lines := newCorpus(accessLine)
		whole := job{lines: lines, load: overBeats(authority), check: enriched(lines), newSink: newBulkSink}
		subject := ours("whole", "", "@CERT@", authority.Cert, "@KEY@", authority.Key, "@DATABASE@", writeCities(t))
		r := b.compare(grok.job().trial(ours(grok.config, ""), b.duration), whole.trial(subject, b.duration))
		table("The whole job: thousands of events a second (CPU seconds per million)", "grok workload", "Whole job", "CPU", "Goal")
		row(r[0].String(), r[1].String(), fmt.Sprintf("%.1fx", r[1].cost()/r[0].cost()),
			b.judge("the whole job", fmt.Sprint(goal, "x"), r[1].cost() <= goal*r[0].cost()))
	})
}

// overBeats sends compressed windows over TLS, with the fields that Filebeat adds to each line.
func overBeats(authority tlstest.Authority) load {
	return load{connections: 8, linesPerBlock: beatsWindow, tls: authority.Config, encode: encodeWindow,
		send: func(c *connection, _ int, window []byte) (bool, error) {
			_, err := c.Write(window)
			var ack [6]byte
			for err == nil && binary.BigEndian.Uint32(ack[2:]) < beatsWindow {
				_, err = io.ReadFull(c, ack[:])
			}
			return true, err
		}}
}

func encodeWindow(block []byte) []byte {
	const document = `{"@timestamp":"2025-03-29T10:00:00.000Z","@metadata":{"beat":"filebeat","type":"_doc","version":"8.17.0"},` +
		`"message":%s,"log":{"offset":%d,"file":{"path":"/var/log/nginx/access.log"}},"input":{"type":"filestream"},` +
		`"host":{"name":"web-1"},"agent":{"type":"filebeat","version":"8.17.0"},"ecs":{"version":"8.0.0"}}`
	var frames bytes.Buffer
	deflater, _ := zlib.NewWriterLevel(&frames, 3) // the level is valid, and a bytes.Buffer takes every write
	sequence, offset := uint32(0), 0
	for line := range bytes.Lines(block) {
		message, _ := json.Marshal(string(bytes.TrimSpace(line)))
		payload := fmt.Appendf(nil, document, message, offset)
		sequence++
		offset += len(line)
		frame := binary.BigEndian.AppendUint32([]byte("2J"), sequence)
		frame = binary.BigEndian.AppendUint32(frame, uint32(len(payload)))
		_, _ = deflater.Write(append(frame, payload...))
	}
	_ = deflater.Close()
	window := binary.BigEndian.AppendUint32([]byte("2W"), sequence)
	window = binary.BigEndian.AppendUint32(append(window, "2C"...), uint32(frames.Len()))
	return append(window, frames.Bytes()...)
}

// writeCities makes a database with a city of its own for each /12 network, and returns its path.
func writeCities(t harness.T) string {
	records := map[string]mmdbtest.Record{}
	for i := range 1 << 12 {
		place := mmdbtest.Place{ContinentCode: "EU", CountryCode: "GB", Country: "United Kingdom", RegionCode: "ENG", Region: "England",
			City: fmt.Sprint("Town ", i), TimeZone: "Europe/London", Latitude: 50 + float64(i)/1000, Longitude: -float64(i) / 1000}
		records[fmt.Sprintf("%d.%d.0.0/12", i>>4, i&15<<4)] = place.Record()
	}
	path := filepath.Join(t.TempDir(), "GeoLite2-City.mmdb")
	database, err := mmdbtest.Build("GeoLite2-City", records)
	if err == nil {
		err = os.WriteFile(path, database, 0o600)
	}
	if err != nil {
		t.Fatalf("%v", err)
	}
	return path
}

// enriched accepts a document that was parsed, has its line's date, and has a city and a browser.
func enriched(c corpus) check {
	isParsed := parsed(c)
	return func(line []byte) bool {
		var document struct {
			Time      time.Time `json:"@timestamp"`
			Timestamp string
			Source    struct{ Geo map[string]any }
			UserAgent struct{ Name string } `json:"user_agent"`
		}
		if json.Unmarshal(line, &document) != nil {
			return false
		}
		isDated := strings.HasPrefix(document.Timestamp, document.Time.Format("02/Jan/2006:15:04:05"))
		return isParsed(line) && isDated && document.Source.Geo["city_name"] != nil && document.UserAgent.Name != ""
	}
}

// newBulkSink is a sink that takes bulk requests, and accepts every document.
func newBulkSink(t harness.T, check check, every time.Duration) *sink {
	s := &sink{address: harness.Address(t), check: check, every: every}
	listener, err := net.Listen("tcp", s.address)
	if err != nil {
		t.Fatalf("%v", err)
	}
	server := &http.Server{Handler: http.HandlerFunc(s.takeBulk), ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return s
}

func (s *sink) takeBulk(w http.ResponseWriter, request *http.Request) {
	body, err := readBody(request)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	documents := bytes.Count(body, []byte{'\n'}) / 2
	s.sample(body) // whose second line is a document
	s.lines.Add(int64(documents))
	items := strings.TrimSuffix(strings.Repeat(`{"index":{"status":201}},`, documents), ",")
	w.Header().Set("Content-Type", "application/json")
	_, _ = fmt.Fprintf(w, `{"errors":false,"items":[%s]}`, items)
}

func readBody(request *http.Request) ([]byte, error) {
	if request.Header.Get("Content-Encoding") != "gzip" {
		return io.ReadAll(request.Body)
	}
	inflater, err := gzip.NewReader(request.Body)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(inflater)
}
