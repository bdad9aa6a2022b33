package dns

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
	"syscall"

	"golang.org/x/net/idna"

	"github.com/pipeline/pipeline/filters/internal/sharedfile"
	"github.com/pipeline/pipeline/plugins/sdk"
)

// errSilent is that no server answered.
var errSilent = errors.New("no name server answered")

// resolver asks hosts files and then name servers. Its methods return "" if there is no such record.
type resolver struct {
	*config
	hosts []*sharedfile.File[hosts]
	// servers has one address for each name server, or "" alone for the system's.
	servers []string
}

func newResolver(c *config) (*resolver, error) {
	r := &resolver{config: c}
	var errs []error
	for _, path := range c.HostsFiles {
		file, err := hostsFiles.Open(string(path), "", readHosts)
		if err != nil {
			errs = append(errs, sdk.Invalid("hosts_files", "%w", err))
		}
		r.hosts = append(r.hosts, file)
	}
	for _, server := range c.Nameservers {
		if _, _, err := net.SplitHostPort(server); err != nil {
			server = net.JoinHostPort(strings.Trim(server, "[]"), "53")
		}
		if host, _, _ := net.SplitHostPort(server); host == "" {
			errs = append(errs, sdk.Invalid("nameservers", "%q is not an address such as 10.0.0.2 or 10.0.0.2:5353", server))
		}
		r.servers = append(r.servers, server)
	}
	if len(r.servers) == 0 && len(r.hosts) == 0 {
		r.servers = []string{""}
	} else if system, err := hostsFiles.Open("/etc/hosts", "", readHosts); err == nil {
		r.hosts = append(r.hosts, system)
	}
	return r, errors.Join(errs...)
}

// address returns the first address of a name, of IPv4 if it has one.
func (r *resolver) address(ctx context.Context, name string) (string, error) {
	if _, err := netip.ParseAddr(name); err == nil {
		return name, nil
	}
	name, err := idna.Punycode.ToASCII(strings.ToLower(name))
	if err != nil {
		return "", nil
	}
	for _, file := range r.hosts {
		if address := file.Contents().addresses[name]; address.IsValid() {
			return address.String(), nil
		}
	}
	for _, candidate := range r.candidates(name) {
		for _, family := range [...]string{"ip4", "ip6"} {
			address, err := r.ask(ctx, func(ctx context.Context, server *net.Resolver) (string, error) {
				found, err := server.LookupNetIP(ctx, family, candidate)
				if len(found) == 0 {
					return "", err
				}
				return found[0].Unmap().String(), nil
			})
			if address != "" || err != nil {
				return address, err
			}
		}
	}
	return "", nil
}

// candidates returns the full names to try. The system's resolver has search domains of its own.
func (r *resolver) candidates(name string) []string {
	if len(r.Nameservers) == 0 && len(r.Search) == 0 || strings.HasSuffix(name, ".") {
		return []string{name}
	}
	var names []string
	for _, domain := range r.Search {
		names = append(names, name+"."+strings.Trim(domain, ".")+".")
	}
	if strings.Count(name, ".") >= r.Ndots {
		return append([]string{name + "."}, names...)
	}
	return append(names, name+".")
}

// name returns the first name of an address.
func (r *resolver) name(ctx context.Context, text string) (string, error) {
	address, err := netip.ParseAddr(text)
	if err != nil {
		return "", nil
	}
	for _, file := range r.hosts {
		if name := file.Contents().names[address]; name != "" {
			return name, nil
		}
	}
	return r.ask(ctx, func(ctx context.Context, server *net.Resolver) (string, error) {
		names, err := server.LookupAddr(ctx, text)
		if len(names) == 0 {
			return "", err
		}
		name := strings.TrimSuffix(names[0], ".")
		if unicode, err := idna.Punycode.ToUnicode(name); err == nil {
			name = unicode
		}
		return name, nil
	})
}

type question func(context.Context, *net.Resolver) (string, error)

// ask puts a question to each server in turn until one answers, and goes round again for each retry.
func (r *resolver) ask(ctx context.Context, q question) (string, error) {
	if len(r.servers) == 0 {
		return "", nil
	}
	for try := 0; try < (1+r.Retries)*len(r.servers) && ctx.Err() == nil; try++ {
		answer, err := r.askServer(ctx, r.servers[try%len(r.servers)], q)
		fault, isDNS := errors.AsType[*net.DNSError](err)
		if !isDNS || !isSilence(fault) {
			return answer, nil
		}
	}
	return "", errSilent
}

func (r *resolver) askServer(ctx context.Context, server string, q question) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	dial := func(_ context.Context, network, address string) (net.Conn, error) {
		if server != "" {
			address = server
		}
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err == nil {
			// The standard resolver returns at the deadline, but would keep its socket for seconds more.
			context.AfterFunc(ctx, func() { conn.Close() })
		}
		return conn, err
	}
	answer, err := q(ctx, &net.Resolver{PreferGo: true, Dial: dial})
	if answer == "" && ctx.Err() != nil {
		err = &net.DNSError{IsTimeout: true}
	}
	return answer, err
}

// isSilence tells a server that is not there from one that has no answer. The error keeps only its text.
func isSilence(fault *net.DNSError) bool {
	for _, cause := range [...]syscall.Errno{syscall.ECONNREFUSED, syscall.ENETUNREACH, syscall.EHOSTUNREACH} {
		if strings.HasSuffix(fault.Err, cause.Error()) {
			return true
		}
	}
	return fault.IsTimeout
}
