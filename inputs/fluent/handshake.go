package fluent

import (
	"crypto/rand"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/hex"
	"errors"

	"github.com/pipeline/pipeline/plugins/sdk"
)

type credentials struct {
	hostname string
	key      sdk.Secret
	users    map[string]sdk.Secret
}

// handshake is how a client and the server prove to each other that they have the shared key.
type handshake struct {
	*credentials
	nonce        string
	passwordSalt string // empty unless there are users
}

func newHandshake(c *credentials) *handshake {
	h := &handshake{credentials: c, nonce: rand.Text()}
	if len(c.users) > 0 {
		h.passwordSalt = rand.Text()
	}
	return h
}

// helo returns ["HELO", {"nonce": ..., "auth": ..., "keepalive": true}].
func (h *handshake) helo() []byte {
	helo := appendStrings([]byte{shortArray + 2}, "HELO")
	helo = appendStrings(append(helo, shortMap+3), "nonce", h.nonce, "auth", h.passwordSalt, "keepalive")
	return append(helo, trueByte)
}

// answer checks ["PING", hostname, salt, key's digest, user, password's digest], and returns
// ["PONG", whether it is right, why not, hostname, key's digest].
func (h *handshake) answer(ping []byte) (pong []byte, err error) {
	fields, ok := readPing(ping)
	hostname, salt, keyDigest, user, passwordDigest := fields[1], fields[2], fields[3], fields[4], fields[5]
	password, known := h.users[user]
	switch {
	case !ok:
		err = errors.New("the first message is not a PING: give the client the shared_key")
	case !equal(keyDigest, digest(salt, hostname, h.nonce, string(h.key))):
		err = errors.New("shared_key mismatch")
	case len(h.users) > 0 && (!equal(passwordDigest, digest(h.passwordSalt, user, string(password))) || !known):
		err = errors.New("username/password mismatch")
	}
	pong = appendStrings([]byte{shortArray + 5}, "PONG")
	if err != nil {
		return appendStrings(append(pong, falseByte), err.Error(), "", ""), err
	}
	return appendStrings(append(pong, trueByte), "", h.hostname, digest(salt, h.hostname, h.nonce, string(h.key))), nil
}

// readPing reads a whole value.
func readPing(ping []byte) (fields [6]string, ok bool) {
	r := reader{rest: ping}
	if array := r.next(); array.kind != kindArray || array.length != int64(len(fields)) {
		return fields, false
	}
	for i := range fields {
		field := r.next()
		if field.kind != kindString && field.kind != kindNil {
			return fields, false
		}
		fields[i] = string(r.payload(field))
	}
	return fields, fields[0] == "PING"
}

func digest(parts ...string) string {
	hash := sha512.New()
	for _, part := range parts {
		hash.Write([]byte(part))
	}
	return hex.EncodeToString(hash.Sum(nil))
}

func equal(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }
