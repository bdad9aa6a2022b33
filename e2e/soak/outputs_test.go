//go:build soak

package soak

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	logs "go.opentelemetry.io/proto/otlp/logs/v1"
	"google.golang.org/protobuf/proto"

	"github.com/pipeline/pipeline/internal/s3test"
)

// drawnOutputs are the keys of the outputs that the drawn pipelines deliver through. Each keeps to one
// prefix or stream, so that the destination gets the events in order.
var drawnOutputs = []struct{ format, keys string }{
	{"s3", `type = "s3", endpoint = "@DESTINATION@", bucket = "logs", compression = "zstd", max_size = "2MiB", max_age = "100ms", batch.linger = "20ms", ` +
		`region = "us-east-1", access_key_id = "key", secret_access_key = "secret"`},
	{"loki", `type = "loki", url = "@DESTINATION@", structured_metadata.address = "%{address}", compression = "gzip"`},
	{"grpc", `type = "otlp", url = "@DESTINATION@", protocol = "grpc"`},
	{"splunk", `type = "splunk_hec", url = "@DESTINATION@", token = "token", host = "%{address}"`},
	{"otlp", `type = "otlp", url = "@DESTINATION@", compression = "gzip"`},
	{"lines", `type = "http", url = "@DESTINATION@"`},
	{"lines", `type = "http", url = "@DESTINATION@", compression = "gzip"`},
}

// drawOutput gives each output its turn. Its headers tell the destination the route, and how to read the body.
func (s *soak) drawOutput(route string, index int) string {
	output := drawnOutputs[(int(*seed%100)-1+len(drawnOutputs)+s.round*len(drawnPipelines)+index)%len(drawnOutputs)]
	s.counts["output "+output.format]++
	return fmt.Sprintf(`name = "main", %s, headers = { X-Route = %q, X-Format = %q }`, output.keys, route, output.format)
}

// linesOf returns a line for each event of a request.
func linesOf(r *http.Request, body []byte) (lines []byte, err error) {
	switch r.Header.Get("X-Format") {
	case "s3":
		return s3test.Text(r.URL.Path, bytes.NewReader(body))
	case "loki":
		var push struct{ Streams []struct{ Values [][]any } }
		err = json.Unmarshal(body, &push)
		for _, stream := range push.Streams {
			for _, entry := range stream.Values {
				lines = fmt.Appendln(lines, entry[1])
			}
		}
		return lines, err
	case "grpc":
		return recordLines(body[5:])
	case "otlp":
		return recordLines(body)
	}
	return body, nil
}

func recordLines(message []byte) (lines []byte, err error) {
	var request logs.LogsData
	err = proto.Unmarshal(message, &request)
	for _, resource := range request.ResourceLogs {
		for _, record := range resource.ScopeLogs[0].LogRecords {
			lines = append(lines, record.Body.GetStringValue()...)
			for _, attribute := range record.Attributes {
				lines = fmt.Appendf(lines, " %q", attribute.Key)
			}
			lines = append(lines, '\n')
		}
	}
	return lines, err
}

// confirm answers a request whose events were taken.
func confirm(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("X-Format") == "grpc" {
		w.Header().Set("Grpc-Status", "0")
	}
}

// checkCompressedFiles reads the files that the kills and the full disks have had their chance to tear.
func (s *soak) checkCompressedFiles() {
	paths, _ := filepath.Glob(filepath.Join(s.disk, "data-archive", "*"))
	events := 0
	for _, path := range paths {
		content, _ := os.ReadFile(path)
		if len(content) == 0 {
			continue
		}
		text, err := s3test.Text(path, bytes.NewReader(content))
		if err != nil {
			s.t.Errorf("%s: %v", path, err)
		}
		for line := range strings.Lines(string(text)) {
			events++
			if !json.Valid([]byte(line)) {
				s.t.Fatalf("%s has the line %.200q", path, line)
			}
		}
	}
	if events == 0 {
		s.t.Error("the compressed files have no events")
	}
}
