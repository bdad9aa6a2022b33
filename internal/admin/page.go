package admin

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"io"
	"net/http"
	"strings"
)

var (
	//go:embed page/index.html
	pageMarkup string
	//go:embed page/style.css
	pageStyle string
	//go:embed page/draw.js
	pageDrawing string
	//go:embed page/watch.js
	pageWatching string
)

// page serves the status page as one document that holds no data. So it can also be the body of a
// 401, and ask for the token that a browser cannot send by itself.
func page(g guard) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		script := pageDrawing + pageWatching
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", "default-src 'none'; connect-src 'self'; img-src data:; base-uri 'none'; "+
			"form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "+
			"style-src "+hashSource(pageStyle)+"; script-src "+hashSource(script))
		if !g.credentials.Allows(r) {
			w.Header().Set("WWW-Authenticate", g.credentials.Challenge())
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = io.WriteString(w, strings.NewReplacer("/* style */", pageStyle, "/* script */", script).Replace(pageMarkup))
	}
}

func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
