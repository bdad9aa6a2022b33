package plugin

import (
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pipeline/pipeline/internal/settings"
	"github.com/pipeline/pipeline/internal/transport/tlsconfig"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// tlsReader turns a plugin's ssl options into a component's `tls` table. While TLS is off it only
// declares them, with a note, since Logstash then ignores them too.
type tlsReader struct {
	*Options
	native  *Native
	enabled bool
	extra   tlsconfig.Extra
}

// ServerTLS reads the ssl options of a plugin that listens, under their old names too. A client needs a
// certificate if the options say so or name authorities, or else if requireByDefault is set.
func (o *Options) ServerTLS(n *Native, requireByDefault bool) {
	o.Renamed("ssl", "ssl_enabled")
	o.Renamed("ssl_enable", "ssl_enabled")
	t := tlsReader{Options: o, native: n, enabled: o.Bool("ssl_enabled", false)}
	t.readShared()
	t.extra.Chain = t.files("ssl_extra_chain_certs")
	o.Ignore("a handshake may take 10 s", "ssl_handshake_timeout")
	authorities := t.files("ssl_certificate_authorities")
	mode := t.clientAuthentication(requireByDefault || len(authorities) > 0)
	if !t.enabled {
		o.noteUnusedTLS("ssl_enabled is not true")
		return
	}
	if !o.Has("keystore") && !o.Has("ssl_keystore_path") {
		o.Require("ssl_certificate", "ssl_key")
	}
	if mode != "none" {
		if len(o.Strings("ssl_certificate_authorities")) == 0 {
			o.Fail("ssl_certificate_authorities", `is needed to check clients' certificates with: set it, or ssl_client_authentication => "none"`)
		}
		t.trust(authorities)
		n.Set("tls.require_client_cert", "ssl_client_authentication", mode == "required")
	}
	t.finish()
}

func (t *tlsReader) clientAuthentication(required bool) string {
	t.Renamed("verify_mode", "ssl_verify_mode")
	mode := "none"
	if t.Bool("ssl_verify", required) {
		mode = "required"
	}
	switch t.Enum("ssl_verify_mode", "", "none", "peer", "force_peer") {
	case "none":
		mode = "none"
	case "peer":
		mode = "optional"
	case "force_peer":
		mode = "required"
	}
	return t.Enum("ssl_client_authentication", mode, "none", "optional", "required")
}

// ClientTLS reads the ssl options of a plugin that connects out, under their old names too. The plugin
// itself says whether TLS is on. hosts are needed only for ca_trusted_fingerprint.
func (o *Options) ClientTLS(n *Native, enabled bool, hosts ...string) {
	o.Renamed("cacert", "ssl_certificate_authorities")
	o.Renamed("ssl_cacert", "ssl_certificate_authorities")
	o.Renamed("client_cert", "ssl_certificate")
	o.Renamed("client_key", "ssl_key")
	o.Renamed("ssl_verify", "ssl_certificate_verification")
	o.Renamed("ssl_certificate_validation", "ssl_certificate_verification")
	t := tlsReader{Options: o, native: n, enabled: enabled}
	t.readShared()
	authorities := t.files("ssl_certificate_authorities")
	t.extra.Unverified = !o.Bool("ssl_certificate_verification", true)
	if mode := o.Enum("ssl_verification_mode", "", "full", "none"); mode != "" {
		t.extra.Unverified = mode == "none"
	}
	t.extra.Addresses = hosts
	for _, text := range o.Strings("ca_trusted_fingerprint") {
		sum, err := hex.DecodeString(strings.ReplaceAll(text, ":", ""))
		if err != nil || len(sum) != sha256.Size {
			o.Fail("ca_trusted_fingerprint", "must be a SHA-256 sum, as 64 hexadecimal digits")
			continue
		}
		t.extra.Fingerprints = append(t.extra.Fingerprints, [sha256.Size]byte(sum))
	}
	if !enabled {
		o.noteUnusedTLS("TLS is not turned on by ssl_enabled or an https URL")
		return
	}
	t.trust(authorities)
	t.finish()
}

// TLSOption returns the name of one of the given options that apply only with TLS, or "" if there is none.
func (o *Options) TLSOption() string {
	for _, name := range slices.Sorted(maps.Keys(o.given)) {
		switch {
		case name == "ssl_enabled" || o.given[name].Value.String() == "":
		case strings.HasPrefix(name, "ssl_"), strings.HasPrefix(name, "tls_"):
			return name
		case name == "keystore", name == "truststore", name == "ca_trusted_fingerprint":
			return name
		}
	}
	return ""
}

func (o *Options) noteUnusedTLS(reason string) {
	if name := o.TLSOption(); name != "" {
		o.Note(name, "is ignored, like any other TLS option: connections are not encrypted, since %s", reason)
	}
}

// readShared reads what servers and clients have in common.
func (t *tlsReader) readShared() {
	t.Renamed("ssl_cert", "ssl_certificate")
	t.Renamed("cipher_suites", "ssl_cipher_suites")
	t.refuseKeystores()
	t.readProtocols()
	certificate := t.String("ssl_certificate", "")
	key := t.String("ssl_key", "")
	passphrase := t.String("ssl_key_passphrase", "")
	if !t.enabled {
		return
	}
	t.native.Table("tls")
	if certificate != "" || key != "" {
		t.native.Set("tls.cert", "ssl_certificate", t.File("ssl_certificate"))
		t.native.Set("tls.key", "ssl_key", t.File("ssl_key"))
		t.native.Set("tls.key_passphrase", "ssl_key_passphrase", passphrase)
	}
}

func (t *tlsReader) refuseKeystores() {
	instead := map[string]string{"keystore": "ssl_certificate and ssl_key", "truststore": "ssl_certificate_authorities"}
	for store, options := range instead {
		for _, name := range []string{store, "ssl_" + store + "_path"} {
			if t.String(name, "") != "" && t.enabled {
				t.Refuse("convert it to PEM with `openssl pkcs12`, after `keytool -importkeystore` if it is JKS, and use "+options, name)
			}
		}
		for _, name := range []string{store + "_password", store + "_type", "ssl_" + store + "_password", "ssl_" + store + "_type"} {
			t.Value(name)
		}
	}
}

// readProtocols reads the versions and the cipher suites.
func (t *tlsReader) readProtocols() {
	allows12 := t.Float("tls_min_version", 1.2) <= 1.2 && t.Float("tls_max_version", 1.3) >= 1.2
	allows13 := t.Float("tls_max_version", 1.3) >= 1.3
	if versions := t.Strings("ssl_supported_protocols"); len(versions) > 0 {
		allows12 = slices.Contains(versions, "TLSv1.2")
		allows13 = slices.Contains(versions, "TLSv1.3")
		if slices.Contains(versions, "TLSv1.1") {
			t.Note("ssl_supported_protocols", "TLSv1.1 is ignored: only TLS 1.2 and 1.3 are spoken")
		}
	}
	if names := t.Strings("ssl_cipher_suites"); len(names) > 0 {
		listed13 := 0
		for _, suite := range tls.CipherSuites() {
			switch {
			case !slices.Contains(names, suite.Name):
			case slices.Contains(suite.SupportedVersions, tls.VersionTLS13):
				listed13++
			default:
				t.extra.CipherSuites = append(t.extra.CipherSuites, suite.ID)
			}
		}
		allows12 = allows12 && len(t.extra.CipherSuites) > 0
		allows13 = allows13 && listed13 > 0
		if allows13 && listed13 < 3 {
			t.Note("ssl_cipher_suites", "TLS 1.3 may use any of its three suites, which cannot be turned off")
		}
	}
	switch {
	case !allows12 && !allows13 && t.enabled:
		t.Fail("", "its protocols and cipher suites leave neither TLS 1.2 nor 1.3: allow one of them")
	case !allows12:
		t.extra.MinVersion = tls.VersionTLS13
	case !allows13:
		t.extra.MaxVersion = tls.VersionTLS12
	}
}

// files reads a list of files, in which a folder stands for those in it.
func (t *tlsReader) files(name string) []sdk.FilePath {
	var files []sdk.FilePath
	for _, path := range t.Strings(name) {
		if path == "" || !t.enabled {
			continue
		}
		path = t.Abs(path)
		t.CheckExists(name, path)
		entries, err := os.ReadDir(path)
		if err != nil {
			files = append(files, sdk.FilePath(path))
		}
		for _, entry := range entries {
			if !entry.IsDir() {
				files = append(files, sdk.FilePath(filepath.Join(path, entry.Name())))
			}
		}
	}
	return files
}

func (t *tlsReader) trust(authorities []sdk.FilePath) {
	if len(authorities) > 0 {
		t.native.Set("tls.ca", "ssl_certificate_authorities", string(authorities[0]))
		t.extra.Authorities = authorities[1:]
	}
}

func (t *tlsReader) finish() {
	Adjust(t.native, func(decoded any) {
		for _, found := range settings.Find[interface{ SetExtra(tlsconfig.Extra) }](decoded) {
			found.Table.SetExtra(t.extra)
		}
	})
}
