package admin

import (
	"crypto/sha256"
	"embed"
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
	//go:embed page/*.js
	pageScripts embed.FS
)

// pageScript joins the scripts into one module. watch.js comes last, since it starts the page.
func pageScript() string {
	var script strings.Builder
	for _, name := range []string{"dom", "format", "charts", "rates", "address", "api", "header", "cards", "inspect", "watch"} {
		text, _ := pageScripts.ReadFile("page/" + name + ".js") // it is embedded
		script.Write(text)
	}
	return script.String()
}

// page serves the status page as one document that holds no data. So it can also be the body of a
// 401, and ask for the token that a browser cannot send by itself.
func page(g *guard) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		script := pageScript()
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", "default-src 'none'; connect-src 'self'; img-src data:; base-uri 'none'; "+
			"form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "+
			"style-src "+hashSource(pageStyle)+"; script-src "+hashSource(script))
		credentials := g.token.Load().credentials
		if !credentials.Allows(r) {
			w.Header().Set("WWW-Authenticate", credentials.Challenge())
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = io.WriteString(w, strings.NewReplacer("/* style */", pageStyle, "/* script */", script).Replace(pageMarkup))
	}
}

func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
