package tlsconfig

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/youmark/pkcs8"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/pipeline/pipeline/plugins/sdk"
)

// The types of PEM block.
const (
	certificateBlock  = "CERTIFICATE"
	keyBlock          = "PRIVATE KEY" // PKCS#8. The types of all other keys end in this.
	encryptedKeyBlock = "ENCRYPTED PRIVATE KEY"
)

func readPair(cert, key sdk.FilePath, passphrase sdk.Secret) ([]tls.Certificate, error) {
	if cert == "" {
		return nil, nil
	}
	chain, err := readCertificates(cert)
	if err != nil {
		return nil, sdk.Invalid("tls.cert", "%w", err)
	}
	block, err := readKey(key)
	if err != nil {
		return nil, sdk.Invalid("tls.key", "%w", err)
	}
	block, err = decrypt(block, key, passphrase)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(encode(chain), pem.EncodeToMemory(block))
	if err != nil {
		return nil, sdk.Invalid("tls.cert", "%s and %s are not a certificate and its key: %w", cert, key, err)
	}
	return []tls.Certificate{pair}, nil
}

func readAuthorities(path sdk.FilePath) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	blocks, err := readCertificates(path)
	if err != nil {
		return nil, sdk.Invalid("tls.ca", "%w", err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(encode(blocks)) {
		return nil, sdk.Invalid("tls.ca", "%s holds no PEM certificate that can be read", path)
	}
	return pool, nil
}

// readCertificates returns a file's certificates, of which there is at least one.
func readCertificates(path sdk.FilePath) ([]*pem.Block, error) {
	blocks, err := readPEM(path)
	if err != nil {
		return nil, err
	}
	first := blocks[0].Type
	blocks = slices.DeleteFunc(blocks, func(b *pem.Block) bool { return b.Type != certificateBlock })
	if len(blocks) == 0 && first == "PKCS7" {
		return nil, fmt.Errorf("%s is a PKCS#7 bundle: take its certificates out with `openssl pkcs7 -print_certs -in FILE -out cert.pem`", path)
	}
	if len(blocks) == 0 {
		return nil, fmt.Errorf("%s holds no PEM certificate, but a %q", path, first)
	}
	return blocks, nil
}

func readKey(path sdk.FilePath) (*pem.Block, error) {
	blocks, err := readPEM(path)
	if err != nil {
		return nil, err
	}
	for _, block := range blocks {
		if strings.HasSuffix(block.Type, keyBlock) {
			return block, nil
		}
	}
	return nil, fmt.Errorf("%s holds no PEM private key, but a %q", path, blocks[0].Type)
}

// readPEM returns a file's blocks, of which there is at least one. It accepts what editors and shells
// make of PEM: byte order marks, UTF-16, indentation, and files joined without a newline.
func readPEM(path sdk.FilePath) ([]*pem.Block, error) {
	raw, err := os.ReadFile(string(path))
	if err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	text = bytes.ReplaceAll(text, []byte("\ufeff"), nil)
	text = bytes.ReplaceAll(text, []byte("-----BEGIN "), []byte("\n-----BEGIN "))
	var clean []byte
	for line := range bytes.Lines(text) {
		clean = append(clean, bytes.TrimSpace(line)...)
		clean = append(clean, '\n')
	}
	var blocks []*pem.Block
	for block, rest := pem.Decode(clean); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	if len(blocks) == 0 {
		return nil, fmt.Errorf("%s %s", path, describeOtherFormat(raw))
	}
	return blocks, nil
}

// describeOtherFormat says what a file that is not PEM is, and how to convert it.
func describeOtherFormat(raw []byte) string {
	const (
		javaKeystoreMagic = "\xfe\xed\xfe\xed"
		pkcs12Version     = 3
		signedDataID      = "\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x02" // 1.2.840.113549.1.7.2
	)
	var sequence asn1.RawValue
	_, err := asn1.Unmarshal(raw, &sequence)
	isDER := err == nil && sequence.Tag == asn1.TagSequence && sequence.IsCompound
	var version int
	_, _ = asn1.Unmarshal(sequence.Bytes, &version) // it stays 0 if the first element is no number
	_, certificateErr := x509.ParseCertificate(raw)
	switch {
	case len(bytes.TrimSpace(raw)) == 0:
		return "is empty"
	case bytes.HasPrefix(raw, []byte(javaKeystoreMagic)):
		return "is a Java keystore, and PEM is needed: export it with `keytool -importkeystore -deststoretype PKCS12`, and convert that with `openssl pkcs12`"
	case isDER && version == pkcs12Version, bytes.HasPrefix(raw, []byte("\x30\x80\x02\x01\x03")): // some writers leave the length open
		return "is PKCS#12, and PEM is needed: convert it with `openssl pkcs12 -in FILE -out both.pem`, which serves as both cert and key"
	case isDER && bytes.HasPrefix(sequence.Bytes, []byte(signedDataID)):
		return "is a PKCS#7 bundle in DER, and PEM is needed: convert it with `openssl pkcs7 -inform DER -print_certs -in FILE -out cert.pem`"
	case certificateErr == nil:
		return "is a DER certificate, and PEM is needed: convert it with `openssl x509 -inform DER -in FILE -out cert.pem`"
	case isDER:
		return "is DER, and PEM is needed: convert a key with `openssl pkey -inform DER -in FILE -out key.pem`"
	}
	return "holds no PEM certificate or key: look for whole -----BEGIN and -----END lines, with nothing but base64 between them"
}

func encode(blocks []*pem.Block) (text []byte) {
	for _, block := range blocks {
		text = append(text, pem.EncodeToMemory(block)...)
	}
	return text
}

// decrypt returns a key in the clear. One that is not encrypted is returned as it is.
func decrypt(block *pem.Block, path sdk.FilePath, passphrase sdk.Secret) (*pem.Block, error) {
	decrypter := decryptPKCS8
	if strings.Contains(block.Headers["Proc-Type"], "ENCRYPTED") {
		decrypter = decryptLegacy
	} else if block.Type != encryptedKeyBlock {
		return block, nil
	}
	if passphrase == "" {
		return nil, sdk.Invalid("tls.key", "%s is encrypted: set tls.key_passphrase", path)
	}
	block, err := decrypter(block, []byte(passphrase))
	if errors.Is(err, x509.IncorrectPasswordError) {
		return nil, sdk.Invalid("tls.key_passphrase", "is not the passphrase of %s", path)
	}
	if err != nil {
		return nil, sdk.Invalid("tls.key", "%s cannot be decrypted (%w): encrypt it again with `openssl pkcs8 -topk8 -v2 aes256 -in FILE -out key.pem`", path, err)
	}
	return block, nil
}

func decryptPKCS8(block *pem.Block, passphrase []byte) (_ *pem.Block, err error) {
	defer func() {
		if recover() != nil { // the library does not check the lengths that it gives the cipher
			err = errors.New("it is damaged")
		}
	}()
	key, err := pkcs8.ParsePKCS8PrivateKey(block.Bytes, passphrase)
	if err != nil && strings.Contains(err.Error(), "incorrect password") {
		return nil, x509.IncorrectPasswordError
	}
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return &pem.Block{Type: keyBlock, Bytes: der}, err
}

// decryptLegacy reads OpenSSL's traditional format, which has a DEK-Info header.
func decryptLegacy(block *pem.Block, passphrase []byte) (*pem.Block, error) {
	der, err := x509.DecryptPEMBlock(block, passphrase) //nolint:staticcheck // its flaw is a padding oracle, and a local file offers none
	if err != nil {
		return nil, err
	}
	// The format checks only its padding, which one wrong passphrase in 256 gets right.
	var key asn1.RawValue
	if rest, err := asn1.Unmarshal(der, &key); err != nil || len(rest) > 0 {
		return nil, x509.IncorrectPasswordError
	}
	return &pem.Block{Type: block.Type, Bytes: der}, nil
}
