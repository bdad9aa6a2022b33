package tlsconfig

import (
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/pipeline/pipeline/internal/transport/tlsconfig/tlstest"
	"github.com/pipeline/pipeline/plugins/sdk"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func write(t *testing.T, text string) sdk.FilePath {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return sdk.FilePath(path)
}

func expectError(t *testing.T, settings Server, want ...string) {
	t.Helper()
	_, err := settings.Load()
	for _, part := range want {
		if !strings.Contains(fmt.Sprint(err), part) {
			t.Errorf("got %v, want %q in it", err, part)
		}
	}
}

func TestEncryptedKeysLoadWithTheirPassphraseAndNoOther(t *testing.T) {
	const cert = "testdata/cert.pem"
	for _, name := range []string{"pkcs8-aes", "pkcs8-des3", "pkcs8-scrypt", "legacy-aes", "legacy-des3"} {
		key := sdk.FilePath("testdata/" + name + ".key")
		if _, err := (&Server{Cert: cert, Key: key, KeyPassphrase: "sesame"}).Load(); err != nil {
			t.Errorf("server with %s: %v", name, err)
		}
		if _, err := (&Client{Cert: cert, Key: key, KeyPassphrase: "sesame"}).Load(); err != nil {
			t.Errorf("client with %s: %v", name, err)
		}
		expectError(t, Server{Cert: cert, Key: key}, "is encrypted: set tls.key_passphrase")
		expectError(t, Server{Cert: cert, Key: key, KeyPassphrase: "barley"}, "tls.key_passphrase: is not the passphrase")
	}
	for i := range 1000 { // some of these leave valid padding
		expectError(t, Server{Cert: cert, Key: "testdata/legacy-aes.key", KeyPassphrase: sdk.Secret(fmt.Sprint(i))}, "is not the passphrase")
	}
	expectError(t, Server{Cert: cert, Key: "testdata/pkcs8-v1.key", KeyPassphrase: "sesame"}, "openssl pkcs8 -topk8")
}

func TestADamagedEncryptedKeyIsAnError(t *testing.T) {
	block, _ := pem.Decode([]byte(read(t, "testdata/pkcs8-aes.key")))
	// Shorten the ciphertext by one byte, in the outer length and in its own.
	const ciphertext = 144
	block.Bytes[2]--
	block.Bytes[len(block.Bytes)-ciphertext-1]--
	block.Bytes = block.Bytes[:len(block.Bytes)-1]
	expectError(t, Server{Cert: "testdata/cert.pem", Key: write(t, string(pem.EncodeToMemory(block))), KeyPassphrase: "sesame"}, "it is damaged")
}

func TestPEMLoadsAsEditorsAndShellsSaveIt(t *testing.T) {
	cert, key := read(t, "testdata/cert.pem"), read(t, "testdata/legacy-aes.key")
	for name, save := range map[string]func(string) string{
		"a byte order mark": func(s string) string { return "\ufeff" + s },
		"CRLF":              func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"indentation":       func(s string) string { return "  " + strings.ReplaceAll(s, "\n", " \n  ") },
		"no last newline":   strings.TrimSpace,
		"UTF-16": func(s string) string {
			wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
			return wide
		},
	} {
		joined := write(t, save(cert)+save(cert)+save(key))
		source, err := (&Server{Cert: joined, Key: joined, CA: write(t, save(cert)), KeyPassphrase: "sesame"}).Load()
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := len(source.Config().Certificates[0].Certificate); got != 2 {
			t.Errorf("%s: the chain has %d certificates, want 2", name, got)
		}
	}
}

func TestOtherFormatsAreNamed(t *testing.T) {
	const cert, key = "testdata/cert.pem", "testdata/plain.key"
	for path, want := range map[sdk.FilePath]string{
		"testdata/both.p12":              "is PKCS#12",
		"testdata/cert.der":              "is a DER certificate",
		"testdata/key.der":               "is DER",
		write(t, "\xfe\xed\xfe\xed\x00"): "is a Java keystore",
		write(t, "\x30\x0b\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x02"): "is a PKCS#7 bundle",
		write(t, "\n"):    "is empty",
		write(t, "hello"): "holds no PEM",
	} {
		expectError(t, Server{Cert: path, Key: key}, "tls.cert: ", want)
		expectError(t, Server{Cert: cert, Key: path}, "tls.key: ", want)
		expectError(t, Server{Cert: cert, Key: key, CA: path}, "tls.ca: ", want)
	}
	bundle := write(t, "-----BEGIN PKCS7-----\nMAA=\n-----END PKCS7-----\n")
	expectError(t, Server{Cert: bundle, Key: key}, "tls.cert: ", "openssl pkcs7 -print_certs")
	expectError(t, Server{Cert: key, Key: cert}, `holds no PEM certificate, but a "PRIVATE KEY"`)
}

func TestCertificatesNearOrPastTheirEndAreWarnedOf(t *testing.T) {
	const day = 24 * time.Hour
	for _, c := range []struct {
		from, until time.Duration
		want        string
	}{
		{-300 * day, 31 * day, ""},
		{-300 * day, 29 * day, "expires on"},
		{-16 * time.Hour, 8 * time.Hour, ""},
		{-20 * time.Hour, 4 * time.Hour, "expires on"},
		{-300 * day, -day, "expired on"},
		{day, 300 * day, "is not valid until"},
	} {
		a := tlstest.NewValid(t, time.Now().Add(c.from), time.Now().Add(c.until))
		cert, ca := sdk.FilePath(a.Cert), sdk.FilePath(a.CA)
		for _, got := range [][]error{(&Server{Cert: cert, CA: ca}).Warnings(), (&Client{Cert: cert, CA: ca}).Warnings()} {
			if c.want == "" && len(got) > 0 || c.want != "" && (len(got) != 2 || strings.Count(fmt.Sprint(got), c.want) != 2) {
				t.Errorf("from %v until %v: got %v, want %q", c.from, c.until, got, c.want)
			}
		}
	}
}

func TestAChainNeedsEveryCertificateAndABundleOnlyOne(t *testing.T) {
	expired := tlstest.NewValid(t, time.Now().Add(-2*time.Hour), time.Now().Add(-time.Hour))
	mixed := write(t, read(t, tlstest.New(t).Cert)+read(t, expired.CA))
	got := (&Server{Cert: mixed, CA: mixed}).Warnings()
	if len(got) != 1 || !strings.HasPrefix(got[0].Error(), `cert: the certificate "CN=test authority"`) {
		t.Errorf("got %v", got)
	}
}
