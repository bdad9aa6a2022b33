// Package s3test is as much of S3 as the s3 output uses, in memory, for tests.
package s3test

import (
	"bytes"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"path"
	"strconv"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// Keys are the settings that keep an output from looking for credentials.
const Keys = `region = "us-east-1"
access_key_id = "test-key"
secret_access_key = "test-secret"
`

const leastPart = 5 << 20

// Store is an http.Handler. It checks each body's checksums, and no signature.
type Store struct {
	// Complete is given each object, one at a time, with its path: /BUCKET/KEY.
	Complete func(path string, content []byte)

	mu      sync.Mutex
	uploads map[string]map[int][]byte // parts by number, by upload ID
	lastID  int
}

// Uploads returns how many multipart uploads are neither complete nor aborted.
func (s *Store) Uploads() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.uploads)
}

// Forget drops those uploads, as a store may when it restarts.
func (s *Store) Forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.uploads)
}

func (s *Store) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	sum := md5.Sum(body)
	if r.Header.Get("X-Amz-Content-Sha256") != fmt.Sprintf("%x", sha256.Sum256(body)) ||
		r.Method == http.MethodPut && r.Header.Get("Content-Md5") != base64.StdEncoding.EncodeToString(sum[:]) {
		Refuse(w, http.StatusBadRequest, "BadDigest")
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	query := r.URL.Query()
	id := query.Get("uploadId")
	switch {
	case query.Has("uploads"):
		if s.uploads == nil {
			s.uploads = map[string]map[int][]byte{}
		}
		s.lastID++
		s.uploads[fmt.Sprint("id/+ ", s.lastID)] = map[int][]byte{}
		fmt.Fprintf(w, "<InitiateMultipartUploadResult><UploadId>id/+ %d</UploadId></InitiateMultipartUploadResult>", s.lastID)
	case id == "":
		s.Complete(r.URL.Path, body)
	case s.uploads[id] == nil:
		Refuse(w, http.StatusNotFound, "NoSuchUpload")
	case r.Method == http.MethodDelete:
		delete(s.uploads, id)
	case r.Method == http.MethodPut:
		number, _ := strconv.Atoi(query.Get("partNumber"))
		s.uploads[id][number] = body
		w.Header().Set("Etag", etag(body))
	default:
		s.join(w, r.URL.Path, id, body)
	}
}

func etag(part []byte) string { return fmt.Sprintf(`"%x"`, md5.Sum(part)) }

func (s *Store) join(w http.ResponseWriter, path, id string, body []byte) {
	var list struct {
		Part []struct {
			PartNumber int
			ETag       string
		}
	}
	if xml.Unmarshal(body, &list) != nil || len(list.Part) == 0 {
		Refuse(w, http.StatusBadRequest, "MalformedXML")
		return
	}
	var content []byte
	for i, p := range list.Part {
		part := s.uploads[id][p.PartNumber]
		if p.ETag != etag(part) || len(part) < leastPart && i < len(list.Part)-1 {
			Refuse(w, http.StatusBadRequest, "InvalidPart")
			return
		}
		content = append(content, part...)
	}
	delete(s.uploads, id)
	s.Complete(path, content)
	fmt.Fprint(w, "<CompleteMultipartUploadResult/>")
}

// Refuse answers as S3 does.
func Refuse(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
}

// Text returns an object's lines, inflated as the end of its key says.
func Text(key string, content io.Reader) ([]byte, error) {
	switch path.Ext(key) {
	case ".gz":
		r, err := gzip.NewReader(content)
		if err != nil {
			return nil, err
		}
		content = r
	case ".zst":
		r, err := zstd.NewReader(content)
		if err != nil {
			return nil, err
		}
		defer r.Close()
		content = r
	}
	var text bytes.Buffer
	_, err := text.ReadFrom(content)
	return text.Bytes(), err
}
