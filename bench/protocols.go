package main

import (
	"bytes"
	"encoding/json"
	"net/http"
	"time"

	"github.com/pipeline/pipeline/internal/shipper"
)

// protocolWorkloads are those in other products' protocols.
func protocolWorkloads() []workload {
	return []workload{
		{"otlp", "otlp", "otlp", accessLine, overOTLP(), hasBody, 3},
		{"fluent", "fluent", "fluent", jsonLine, overForward(), decoded(func(map[string]any) {}), 3},
	}
}

// overOTLP sends requests of as many records as an SDK's.
func overOTLP() load {
	return load{
		connections: 16, linesPerBlock: 500,
		encode: func(block []byte) []byte { return shipper.Logs(bytes.Split(bytes.TrimSpace(block), []byte{'\n'})) },
		send: func(c *connection, _ int, block []byte) (bool, error) {
			return c.postTo("/v1/logs", "Content-Type: application/x-protobuf\r\n", block, http.StatusTooManyRequests, http.StatusServiceUnavailable)
		},
	}
}

// overForward sends each line as a record's fields, and waits for each chunk to be acknowledged.
func overForward() load {
	const entriesPerChunk = 1000
	return load{
		connections: 8, linesPerBlock: entriesPerChunk,
		encode: func(block []byte) []byte {
			var entries []byte
			for line := range bytes.Lines(block) {
				var record map[string]any
				_ = json.Unmarshal(line, &record) // the check would show a failure
				entries = shipper.AppendEntry(entries, time.Now(), record)
			}
			return shipper.Forward(entries, entriesPerChunk)
		},
		send: func(c *connection, _ int, block []byte) (bool, error) {
			if _, err := c.Write(block); err != nil {
				return false, err
			}
			return true, shipper.AwaitAck(c)
		},
	}
}

// hasBody accepts an object with a line as our "message", or as Fluent Bit's "log".
func hasBody(c corpus) check {
	sent := relayed(c)
	return func(line []byte) bool {
		var event struct{ Message, Log string }
		return json.Unmarshal(line, &event) == nil && sent([]byte(event.Message+event.Log))
	}
}
