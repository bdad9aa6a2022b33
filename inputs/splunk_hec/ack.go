package splunkhec

import (
	"errors"
	"io"
	"net/http"

	"github.com/pipeline/pipeline/inputs/internal/httpingest"
	"github.com/pipeline/pipeline/inputs/internal/spool"
	"github.com/pipeline/pipeline/inputs/internal/transcode"
	"github.com/pipeline/pipeline/internal/transport/httpserver"
)

// serveAck answers a sender that asks whether its requests are safe. They all are, since it is given an ID
// only after that.
func (in *input) serveAck(w http.ResponseWriter, message *http.Request, conn *httpserver.Conn) {
	answer := in.NewFrame()
	defer answer.Reset()
	refusal := in.Ingest(message, conn, func(r *httpingest.Request) error {
		return r.DecodeWhole(1, func(body []byte, _ int) (int, error) { return 0, confirmAll(r, &answer, transcode.Trim(body)) })
	})
	if refusal != nil {
		conn.Refuse(w, refusal)
		return
	}
	// A sender that misses any of this asks again.
	_, _ = io.WriteString(w, `{"acks":{`)
	in.WriteFrame(w, conn, &answer)
	_, _ = io.WriteString(w, "}}")
}

// confirmAll keeps a member of the answer for each ID in the query.
func confirmAll(r *httpingest.Request, answer *spool.Frame, query []byte) error {
	malformed := errors.New(`the body must be like {"acks":[1,2]}`)
	if !transcode.IsObject(query) {
		return malformed
	}
	var ids transcode.Cursor
	for key, value := range transcode.Members(query) {
		if string(key) == "acks" {
			ids = value
		}
	}
	if !ids.Skip('[') {
		return malformed
	}
	var member []byte
	for more := !ids.Skip(']'); more; more = ids.Skip(',') {
		const longestID = len("18446744073709551615")
		id := ids.Value()
		if id[0] < '0' || id[0] > '9' || len(id) > longestID {
			return malformed
		}
		member = append(append(append(member, '"'), id...), `":true`...)
		if err := r.Keep(answer, member); err != nil {
			return err
		}
		member = append(member[:0], ',')
	}
	return nil
}
