package s3

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/pipeline/pipeline/core/delivery"
	"github.com/pipeline/pipeline/internal/s3test"
	"github.com/pipeline/pipeline/internal/settings/settingstest"
	"github.com/pipeline/pipeline/outputs/internal/outputtest"
)

const lines = "codec = 'line'\nmax_age = '1h'\n"

func from(host, message string) string { return fmt.Sprintf(`{"host":%q,"message":%q}`, host, message) }

func TestADeliveryIsAcceptedOnlyOnceAllItsObjectsAreComplete(t *testing.T) {
	f := open(t, roomy, lines+"max_size = 8")
	f.write("one", "two", "six")
	f.write("ten", "a longer line")
	f.await(1, delivery.Accepted)
	f.await(2, delivery.Accepted)
	f.write("end")
	f.want("one\ntwo\n", "six\nten\n", "a longer line\n")
	if len(f.answers) > 0 {
		t.Fatal("a delivery was answered while its object was open")
	}
	if err := f.flush(); err != nil {
		t.Fatal(err)
	}
	f.await(3, delivery.Accepted)
}

func TestAnObjectIsCompletedAtItsAgeOrWhenTheQueueNeedsAnswers(t *testing.T) {
	aged := open(t, roomy, "max_age = '20ms'")
	aged.write("a")
	aged.await(1, delivery.Accepted)
	aged.want(`{` + outputtest.Stamp + `,"message":"a"}` + "\n")

	pressed := open(t, roomy, lines)
	pressed.write("a")
	pressed.needs.Store(true)
	pressed.await(1, delivery.Accepted)
	pressed.want("a\n")
}

func TestKeysHaveThePrefixAUniqueNameAndTheExtension(t *testing.T) {
	for compression, extension := range map[string]string{"none": "", "gzip": ".gz", "zstd": ".zst"} {
		// The budget is too small for a compressor, which must not change what is stored.
		f := open(t, limits{memory: 256 << 10, disk: 1 << 30}, lines+"prefix = 'day=%{+yyyy-MM-dd}/%{host}/'\ncompression = '"+compression+"'")
		f.write(from("../a b+?#é%", "1"), from("z", "2"), from("../a b+?#é%", "3"))
		if err := f.flush(); err != nil {
			t.Fatal(err)
		}
		f.want("1\n3\n", "2\n")
		keys, _ := f.stored()
		pattern := `^/logs/day=2023-11-14/_\._a b\+\?#é%/\d{8}T\d{6}\.\d{6}Z-[a-z2-7]{16}\.log` + extension + `$`
		if !regexp.MustCompile(pattern).MatchString(keys[0]) {
			t.Errorf("the key is %s", keys[0])
		}
	}
}

func TestAnEventThatMakesThePrefixTooLongIsADeadLetter(t *testing.T) {
	f := open(t, roomy, lines+"prefix = '%{host}/'")
	f.write(from("a", "1"), `{"host":[`+strings.Repeat(`"0123456789",`, 100)+`""]}`)
	_ = f.flush()
	if got := f.await(1, delivery.Accepted).Except; len(got) != 1 || got[0].Offset != 1 || got[0].Verdict != delivery.Rejected {
		t.Errorf("got %+v", got)
	}
	f.want("1\n")
}

func TestAFailedUploadIsRetriedThroughTheQueueAndRepeatsNothing(t *testing.T) {
	for _, status := range []int{400, 403, 404, 503} {
		f := open(t, roomy, lines)
		f.setFault(func(w http.ResponseWriter, _ *http.Request) bool {
			s3test.Refuse(w, status, "SomeCode")
			return true
		})
		f.write("a")
		f.write("b")
		_ = f.flush()
		if cause := f.await(1, delivery.Retry).Cause; !strings.Contains(cause.Error(), "SomeCode") {
			t.Errorf("the cause is %v", cause)
		}
		for serial, text := range map[uint64]string{1: "a", 3: "c"} {
			if _, err := f.deliver(serial, text); err == nil {
				t.Fatalf("delivery %d succeeded during the outage", serial)
			}
			f.await(1, delivery.Retry)
		}
		f.setFault(nil)
		if deferred, err := f.deliver(1, "a"); deferred || err != nil {
			t.Fatalf("deferred is %v, and the error %v", deferred, err)
		}
		f.await(1, delivery.Accepted)
		f.await(2, delivery.Accepted)
		f.want("a\nb\n")
	}
}

func TestALargeObjectSurvivesFaultsInItsParts(t *testing.T) {
	t.Parallel()
	texts := outputtest.Numbered(9, "%d"+strings.Repeat("x", 1<<20))
	f := open(t, roomy, lines)
	var requests atomic.Int32
	f.setFault(func(w http.ResponseWriter, r *http.Request) bool {
		switch requests.Add(1) {
		case 3: // the second part
			s3test.Refuse(w, http.StatusServiceUnavailable, "SlowDown")
			return true
		case 4:
			if r.URL.Query().Get("partNumber") != "2" {
				t.Errorf("the upload went on with %s", r.URL)
			}
		case 5:
			s3test.Refuse(w, http.StatusOK, "InternalError")
			return true
		case 8: // after an abort and a new start
			f.store.Forget()
		}
		return false
	})
	f.write(texts...)
	err := f.flush()
	for _, cause := range []string{"SlowDown", "InternalError", "NoSuchUpload"} {
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Fatalf("got the error %v, want %s", err, cause)
		}
		f.await(1, delivery.Retry)
		_, err = f.deliver(1, "the output has these events already")
	}
	f.await(1, delivery.Accepted)
	f.want(strings.Join(texts, "\n") + "\n")
	if n := f.store.Uploads(); n != 0 {
		t.Errorf("%d uploads are left", n)
	}
}

func TestAnObjectWhoseAnswerWasLostIsStoredOnce(t *testing.T) {
	f := open(t, roomy, lines)
	f.setFault(func(_ http.ResponseWriter, r *http.Request) bool {
		f.setFault(nil)
		f.store.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	})
	f.write("a")
	_ = f.flush()
	f.await(1, delivery.Retry)
	if _, err := f.deliver(1, "a"); err != nil {
		t.Fatal(err)
	}
	f.want("a\n")
}

func TestEveryEventIsStoredOnceAndInOrderHoweverLittleRoomThereIs(t *testing.T) {
	t.Parallel()
	for seed := range 12 {
		l := limits{memory: []int64{16 << 10, 256 << 10, 8 << 20}[seed%3], disk: []int64{0, 16 << 10, 200 << 10, 1 << 30}[seed%4]}
		maxSize := []int{3000, 1 << 20}[seed/6]
		f := open(t, l, fmt.Sprintf("%sprefix = '%%{host}/'\ncompression = 'gzip'\nmax_size = %d", lines, maxSize))
		want := map[string]string{}
		for i, hosts := range rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(0, 9), 1, 30), 4, 4).Example(seed) {
			var texts []string
			for j, host := range hosts {
				message := fmt.Sprint(i, ".", j, strings.Repeat("x", host*200))
				texts = append(texts, from(fmt.Sprint(host), message))
				want[fmt.Sprint("/logs/", host)] += message + "\n"
			}
			f.write(texts...)
			if used := f.Account.Usage(); used.Used > used.Max+1<<20 { // and the spare compressor
				t.Errorf("seed %d: %d bytes are charged", seed, used.Used)
			}
		}
		_ = f.flush()
		for serial := range f.serial {
			f.await(serial+1, delivery.Accepted)
		}
		got := map[string]string{}
		keys, texts := f.stored()
		for i, key := range keys {
			got[path.Dir(key)] += texts[i]
		}
		if fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("seed %d: got %.200q, want %.200q", seed, got, want)
		}
		f.Close()
	}
}

func TestObjectSettingsBecomeSignedHeaders(t *testing.T) {
	f := open(t, roomy, "storage_class = 'GLACIER_IR'\nkms_key_id = 'k'\nacl = 'private'\nsession_token = 'the-token'\ncompression = 'zstd'")
	f.setFault(func(w http.ResponseWriter, r *http.Request) bool {
		const signed = "content-length;content-md5;content-type;host;x-amz-acl;x-amz-content-sha256;x-amz-date;x-amz-security-token;" +
			"x-amz-server-side-encryption;x-amz-server-side-encryption-aws-kms-key-id;x-amz-storage-class,"
		if !strings.Contains(r.Header.Get("Authorization"), signed) || r.Header.Get("Content-Type") != "application/zstd" {
			t.Errorf("the headers are %v", r.Header)
		}
		w.Header().Set("X-Amz-Bucket-Region", "eu-west-1")
		s3test.Refuse(w, http.StatusMovedPermanently, "the-token")
		return true
	})
	f.write("a")
	if err := fmt.Sprint(f.flush()); !strings.Contains(err, `set region = "eu-west-1"`) || strings.Contains(err, "the-token") {
		t.Errorf("the error is %s", err)
	}
}

func TestTheBucketsURL(t *testing.T) {
	for settings, want := range map[string]string{
		"bucket = 'logs'":                                                         "https://logs.s3.us-east-1.amazonaws.com/a%3Db/c%20d",
		"bucket = 'a.b'\nregion = 'cn-north-1'":                                   "https://s3.cn-north-1.amazonaws.com.cn/a.b/a%3Db/c%20d",
		"bucket = 'logs'\nendpoint = 'http://localhost:9000/s3/'":                 "http://localhost:9000/s3/logs/a%3Db/c%20d",
		"bucket = 'logs'\nendpoint = 'https://localhost'\naddressing = 'virtual'": "https://logs.localhost/a%3Db/c%20d",
	} {
		// The output is built and never opened.
		if got := settingstest.Build(t, Spec(), settings).(*output).url("a=b/c d", nil).String(); got != want {
			t.Errorf("%s: got %s, want %s", settings, got, want)
		}
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	outputtest.Refuses(t, Spec(), "", map[string]string{"bucket = 's3://logs/web'": "put any folders in prefix"})
	outputtest.Refuses(t, Spec(), "bucket = 'logs'", map[string]string{
		"prefix = '/logs/'":                       `cannot start with "/"`,
		"prefix = 'a/../b'":                       `cannot start with "/"`,
		"endpoint = 'localhost:9000'":             "is not a URL",
		"region = 'a/b'":                          "is not a region",
		"access_key_id = 'a'":                     "needs secret_access_key",
		"external_id = 'a'":                       "needs role_arn",
		"encryption = 'AES256'\nkms_key_id = 'k'": "aws:kms",
	})
}
