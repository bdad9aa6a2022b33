package s3

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/pipeline/pipeline/outputs/internal/awsauth"
	"github.com/pipeline/pipeline/outputs/internal/httpclient"
	"github.com/pipeline/pipeline/plugins/sdk"
)

const (
	partSize  = 8 << 20
	maxAnswer = 16 << 10
	// abortTimeout is short, because an upload is also aborted at a stop.
	abortTimeout = 500 * time.Millisecond
)

// bucket makes the requests of the S3 API.
type bucket struct {
	*httpclient.Client
	root   url.URL // keys follow its path
	region string
	header http.Header // for a new object
}

func newBucket(s settings) (*bucket, error) {
	signer, err := s.Signer("s3", "")
	if err != nil {
		return nil, err
	}
	root, rootErr := s.endpointURL(signer.Region)
	header, headerErr := s.objectHeader()
	client, clientErr := httpclient.Settings{Headers: s.Headers, TLS: s.TLS, Timeout: s.Timeout}.Client(root)
	if err := errors.Join(rootErr, headerErr, clientErr); err != nil {
		return nil, err
	}
	client.Signer = withMD5{signer}
	b := &bucket{Client: client, root: *root, region: signer.Region, header: header}
	if s.Addressing == "path" || s.Addressing == "auto" && !s.fitsInHost(signer.Region) {
		b.root.Path += "/" + s.Bucket
	} else {
		b.root.Host = s.Bucket + "." + b.root.Host
	}
	return b, nil
}

func (s settings) endpointURL(region string) (*url.URL, error) {
	if !regexp.MustCompile(`^\w[\w.-]*$`).MatchString(s.Bucket) {
		return nil, sdk.Invalid("bucket", "%q is not a bucket's name: write the name alone, and put any folders in prefix", s.Bucket)
	}
	endpoint := s.Endpoint
	if endpoint == "" {
		standard, _ := awsauth.Endpoint("s3", region)
		endpoint = sdk.Secret(standard)
	}
	u, err := httpclient.ParseURL("endpoint", endpoint)
	if err != nil {
		return nil, err
	}
	return &url.URL{Scheme: u.Scheme, Host: u.Host, Path: strings.TrimRight(u.Path, "/")}, nil
}

// fitsInHost reports whether the store is Amazon's, and its certificate covers the bucket's host name.
func (s settings) fitsInHost(region string) bool {
	_, custom := awsauth.Endpoint("s3", region)
	return s.Endpoint == "" && !custom && regexp.MustCompile(`^[a-z0-9-]+$`).MatchString(s.Bucket)
}

// withMD5 adds the checksum that a bucket with Object Lock insists on.
type withMD5 struct{ *awsauth.Signer }

func (s withMD5) Sign(r *http.Request) error {
	if r.Method == http.MethodPut {
		hash := md5.New()
		if err := awsauth.CopyBody(hash, r); err != nil {
			return err
		}
		r.Header.Set("Content-Md5", base64.StdEncoding.EncodeToString(hash.Sum(nil)))
	}
	return s.Signer.Sign(r)
}

// url spells a key as a signature does, where all but letters, digits, slashes and -._~ is escaped.
func (b *bucket) url(key string, query url.Values) *url.URL {
	u := b.root
	u.Path += "/" + key
	u.RawPath = strings.NewReplacer("%2F", "/", "+", "%20").Replace(url.QueryEscape(u.Path))
	u.RawQuery = query.Encode()
	return &u
}

func (b *bucket) headerFor(contentType string) http.Header {
	header := b.header.Clone()
	header.Set("Content-Type", contentType)
	return header
}

// multipart is how far an upload in parts has come.
type multipart struct {
	id    string
	etags []string
}

// upload stores an object. After a failure it goes on from where progress says.
func (b *bucket) upload(ctx context.Context, key, contentType string, content *io.SectionReader, progress *multipart) error {
	if content.Size() <= partSize {
		return b.Do(ctx, httpclient.Request{Method: http.MethodPut, URL: b.url(key, nil), Header: b.headerFor(contentType), Content: content})
	}
	err := b.uploadParts(ctx, key, contentType, content, progress)
	// The store may have lost the upload or a part, or have completed it without our hearing of that.
	if status := httpclient.Status(err); status == http.StatusNotFound || status == http.StatusBadRequest || errors.Is(err, errNotCompleted) {
		b.abort(ctx, key, progress)
	}
	return err
}

var errNotCompleted = errors.New("the store did not complete an upload")

func (b *bucket) uploadParts(ctx context.Context, key, contentType string, content *io.SectionReader, progress *multipart) error {
	if progress.id == "" {
		answer, err := b.post(ctx, httpclient.Request{URL: b.url(key, url.Values{"uploads": {""}}), Header: b.headerFor(contentType)})
		if err != nil {
			return err
		}
		if answer.UploadID == "" {
			return errors.New("the store did not start an upload; check that endpoint points to an S3 API")
		}
		progress.id = answer.UploadID
	}
	for from := int64(len(progress.etags)) * partSize; from < content.Size(); from += partSize {
		err := b.Do(ctx, httpclient.Request{
			Method:  http.MethodPut,
			URL:     b.url(key, url.Values{"uploadId": {progress.id}, "partNumber": {strconv.Itoa(len(progress.etags) + 1)}}),
			Content: io.NewSectionReader(content, from, min(partSize, content.Size()-from)),
			Headers: func(header, _ http.Header) error {
				progress.etags = append(progress.etags, header.Get("Etag"))
				return nil
			},
		})
		if err != nil {
			return err
		}
	}
	return b.complete(ctx, key, progress)
}

func (b *bucket) complete(ctx context.Context, key string, progress *multipart) error {
	list := bytes.NewBufferString(`<CompleteMultipartUpload xmlns="http://s3.amazonaws.com/doc/2006-03-01/">`)
	for i, etag := range progress.etags {
		fmt.Fprintf(list, "<Part><PartNumber>%d</PartNumber><ETag>", i+1)
		_ = xml.EscapeText(list, []byte(etag)) // a buffer cannot fail
		list.WriteString("</ETag></Part>")
	}
	list.WriteString("</CompleteMultipartUpload>")
	answer, err := b.post(ctx, httpclient.Request{
		URL:     b.url(key, url.Values{"uploadId": {progress.id}}),
		Header:  http.Header{"Content-Type": {"application/xml"}},
		Content: io.NewSectionReader(bytes.NewReader(list.Bytes()), 0, int64(list.Len())),
	})
	if err != nil {
		return err
	}
	// The store answers 200 before it begins, and so reports a failure in the body.
	if answer.XMLName.Local != "CompleteMultipartUploadResult" {
		return fmt.Errorf("%w: %q", errNotCompleted, b.Excerpt(answer.Code+": "+answer.Message))
	}
	*progress = multipart{}
	return nil
}

// abort has the store drop the parts. If it does not, a lifecycle rule can.
func (b *bucket) abort(ctx context.Context, key string, progress *multipart) {
	if progress.id == "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, abortTimeout)
	defer cancel()
	_ = b.Do(ctx, httpclient.Request{Method: http.MethodDelete, URL: b.url(key, url.Values{"uploadId": {progress.id}})})
	*progress = multipart{}
}

// answer is what is read of the store's XML documents.
type answer struct {
	XMLName       xml.Name
	UploadID      string `xml:"UploadId"`
	Code, Message string
}

func (b *bucket) post(ctx context.Context, r httpclient.Request) (a answer, err error) {
	r.ResponseMemory = 2 * maxAnswer
	r.Response = func(body io.Reader) error {
		if err := xml.NewDecoder(io.LimitReader(body, maxAnswer)).Decode(&a); err != nil {
			return fmt.Errorf("the store's answer cannot be read: %w", err)
		}
		return nil
	}
	err = b.Do(ctx, r)
	return a, err
}

// explain makes every refusal temporary, since none is an event's fault.
func (b *bucket) explain(err error) error {
	if refusal, ok := errors.AsType[*httpclient.StatusError](err); ok {
		if region := refusal.Header.Get("X-Amz-Bucket-Region"); region != "" && region != b.region {
			return fmt.Errorf("%s; the bucket is in another region, so set region = %.40q", err.Error(), region)
		}
	}
	return httpclient.Temporary(err, "check bucket, region and endpoint")
}
