package harness

import (
	"bytes"
	"io"
	"net"
	"net/http"
)

// Dial connects by TCP. The connection is closed when the test ends.
func Dial(t T, address string) *net.TCPConn {
	t.Helper()
	conn, err := net.DialTimeout("tcp", address, Patience)
	if err != nil {
		t.Fatalf("%v", err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn.(*net.TCPConn)
}

// Send writes count events of a stream as lines, and expects those of each write that succeeds.
func (o *Oracle) Send(w io.Writer, stream, count, size int) error {
	for perWrite := max(16<<10/size, 1); count > 0; count -= perWrite {
		lines, expect := o.Lines(stream, min(count, perWrite), size)
		if _, err := w.Write(lines); err != nil {
			return err
		}
		expect()
	}
	return nil
}

// Post sends count events of a stream as the lines of one request, and expects them if it gets 200.
func (o *Oracle) Post(client *http.Client, url string, stream, count, size int) (status int, err error) {
	lines, expect := o.Lines(stream, count, size)
	response, err := client.Post(url, "text/plain", bytes.NewReader(lines))
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		expect()
	}
	_, _ = io.Copy(io.Discard, response.Body) // so that the connection is used again
	return response.StatusCode, nil
}
