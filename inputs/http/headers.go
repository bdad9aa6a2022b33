package http

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/pipeline/pipeline/internal/transport/httpserver"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// responseHeader checks the setting response_headers.
func responseHeader(values map[string]string) (http.Header, error) {
	header := http.Header{}
	var faults []error
	for name, value := range values {
		key := "response_headers." + name
		switch canonical := http.CanonicalHeaderKey(name); {
		case !httpguts.ValidHeaderFieldName(name):
			faults = append(faults, sdk.Invalid("response_headers", "%q is not a header's name", name))
		case !httpguts.ValidHeaderFieldValue(value):
			faults = append(faults, sdk.Invalid(key, "cannot hold a line break or another control character"))
		case slices.Contains([]string{"Connection", "Content-Length", "Content-Encoding", "Transfer-Encoding", "Trailer"}, canonical):
			faults = append(faults, sdk.Invalid(key, "is set automatically for each response: remove it"))
		case header[canonical] != nil:
			faults = append(faults, sdk.Invalid("response_headers", "%s is given twice, in different case", canonical))
		default:
			header[canonical] = []string{value} // with no room to append to, since answers share it
		}
	}
	return header, errors.Join(faults...)
}

// cors is the table of that name. A nil *cors stands for none.
type cors struct {
	Origins []string      `toml:"origins" required:"true" help:"The origins, such as https://app.example.com. https://*.example.com is every subdomain, and * is every origin."`
	MaxAge  time.Duration `toml:"max_age" default:"10m" help:"How long a browser may remember that it is allowed to send."`
}

func (c *cors) check() error {
	if c == nil {
		return nil
	}
	if len(c.Origins) == 0 {
		return sdk.Invalid("cors.origins", `is empty: name an origin, such as "https://app.example.com", or remove cors`)
	}
	var faults []error
	for _, origin := range c.Origins {
		plain := strings.Replace(origin, "://*.", "://", 1)
		u, err := url.Parse(plain)
		valid := err == nil && u.Host != "" && strings.EqualFold(plain, u.Scheme+"://"+u.Host) && !strings.Contains(plain, "*")
		switch {
		case origin == "*":
		case !valid:
			faults = append(faults, sdk.Invalid("cors.origins",
				"%q is not an origin: write a scheme and a host with no path or final slash, such as https://app.example.com", origin))
		case u.Scheme == "https" && u.Port() == "443", u.Scheme == "http" && u.Port() == "80":
			faults = append(faults, sdk.Invalid("cors.origins", "%q would never match, since browsers leave out the usual port: remove it", origin))
		}
	}
	return errors.Join(faults...)
}

// lists reports whether an origin is allowed by name or by its domain, and not only by "*".
func (c *cors) lists(origin string) bool {
	origin = strings.ToLower(origin)
	return slices.ContainsFunc(c.Origins, func(allowed string) bool {
		scheme, domain, wild := strings.Cut(strings.ToLower(allowed), "://*.")
		if wild {
			return strings.HasPrefix(origin, scheme+"://") && strings.HasSuffix(origin, "."+domain)
		}
		return allowed != "*" && scheme == origin
	})
}

// intercept sets the headers that let a page read the answer, and answers a browser's preflight.
func (c *cors) intercept(w http.ResponseWriter, message *http.Request, conn *httpserver.Conn) (answered bool) {
	if c == nil {
		return false
	}
	header, origin := w.Header(), message.Header.Get("Origin")
	header.Add("Vary", "Origin")
	preflight := message.Method == http.MethodOptions && message.Header.Get("Access-Control-Request-Method") != ""
	switch {
	case origin == "":
		return false
	case c.lists(origin):
		header.Set("Access-Control-Allow-Origin", origin)
		header.Set("Access-Control-Allow-Credentials", "true") // which navigator.sendBeacon needs
	case slices.Contains(c.Origins, "*"):
		header.Set("Access-Control-Allow-Origin", "*")
	case preflight:
		conn.Refuse(w, httpserver.Refuse(http.StatusForbidden, "the origin %.128q may not send events: add it to cors.origins", origin))
		return true
	default:
		return false
	}
	if !preflight {
		header.Add("Access-Control-Expose-Headers", "Retry-After")
		return false
	}
	header.Set("Access-Control-Allow-Methods", allowedMethods)
	header["Access-Control-Allow-Headers"] = message.Header["Access-Control-Request-Headers"]
	header.Set("Access-Control-Max-Age", strconv.Itoa(int(c.MaxAge.Seconds())))
	w.WriteHeader(http.StatusNoContent)
	return true
}
