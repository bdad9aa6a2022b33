package splunkhec

import (
	"encoding/json"
	"net/http"

	"github.com/pipeline/pipeline/internal/transport/httpserver"
)

const jsonType = "application/json; charset=UTF-8"

// reply is the body of an answer. Its texts and codes are Splunk's, since clients compare both.
type reply struct {
	Text    string `json:"text"`
	Code    int    `json:"code"`
	AckID   *int64 `json:"ackId,omitempty"`
	Invalid *int   `json:"invalid-event-number,omitempty"`
	Cause   string `json:"cause,omitempty"` // which Splunk does not give
}

func (r reply) encode() []byte {
	text, _ := json.Marshal(r) // it holds only strings and numbers
	return text
}

func (r reply) send(w http.ResponseWriter, status int) {
	w.WriteHeader(status)
	_, _ = w.Write(r.encode()) // a sender that misses it sends again
}

// render words a refusal as Splunk does.
func render(_ http.Header, message *http.Request, refusal *httpserver.Refusal) (status int, contentType string, body []byte) {
	status, r := refusal.Status, reply{Text: http.StatusText(refusal.Status), Code: refusal.Status, Cause: refusal.Error()}
	_, hasToken := tokenOf(message)
	switch {
	case endpointOf(message) == "health":
		r.Text, r.Code = "HEC is unhealthy, queues are full", 18
	case status == http.StatusTooManyRequests, status == http.StatusServiceUnavailable:
		status = http.StatusServiceUnavailable
		r.Text, r.Code = "Server is busy", 9
	case status == http.StatusBadRequest:
		r.Text, r.Code = "Invalid data format", 6
	case status != http.StatusUnauthorized:
	case hasToken:
		status = http.StatusForbidden
		r = reply{Text: "Invalid token", Code: 4}
	case message.Header.Get("Authorization") == "":
		r = reply{Text: "Token is required", Code: 2}
	default:
		r = reply{Text: "Invalid authorization", Code: 3}
	}
	return status, jsonType, r.encode()
}
