// Package cidr tests whether an address is in one of some networks.
package cidr

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"strconv"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/filters/internal/sharedfile"
	"github.com/pipeline/pipeline/internal/compat"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type config struct {
	Field           event.Path       `toml:"field" help:"The field that holds an address, or a list of them."`
	Addresses       []event.Template `toml:"addresses" help:"Instead of field, templates that each give one address."`
	Networks        []event.Template `toml:"networks" help:"The networks, such as 10.0.0.0/8. Each may be a template, and may hold several between commas."`
	NetworksFile    sdk.FilePath     `toml:"networks_file" help:"Instead of networks, a file with one network per line. A # begins a comment."`
	Separator       string           `toml:"separator" default:"," help:"The separator between networks on one line of the file."`
	RefreshInterval time.Duration    `toml:"refresh_interval" default:"10m" help:"How often to look for a change in the file. With 0s it is read again only on reload."`
	edit.SuccessSettings
	compat.Logstash
}

// Spec describes the cidr filter.
func Spec() sdk.Spec[sdk.Filter] {
	return sdk.NewSpec("cidr", "Checks whether an IP address is in one of the given networks. If it is, add_tags, add_fields and the like are applied.", build)
}

type filter struct {
	config
	fixed     networks
	templates []event.Template
	file      *sharedfile.File[networks] // nil without one
	success   *edit.Success
	logger    *slog.Logger
}

func build(c config) (sdk.Filter, error) {
	success, err := c.Success()
	f := &filter{config: c, success: success}
	errs := []error{err, f.readNetworks()}
	if !c.Field.IsZero() && len(c.Addresses) > 0 || c.Field.IsZero() && c.Addresses == nil {
		errs = append(errs, sdk.Invalid("field", "give either this or addresses"))
	}
	if c.NetworksFile != "" && len(c.Networks) > 0 || c.NetworksFile == "" && c.Networks == nil {
		errs = append(errs, sdk.Invalid("networks", "give either this or networks_file"))
	}
	if c.Separator == "" {
		errs = append(errs, sdk.Invalid("separator", "cannot be empty"))
	} else if c.NetworksFile != "" {
		f.file, err = openFile(string(c.NetworksFile), c.Separator, c.FollowsLogstash())
		if err != nil {
			errs = append(errs, sdk.Invalid("networks_file", "%w", err))
		}
	}
	return f, errors.Join(errs...)
}

func (f *filter) readNetworks() error {
	var fixed []netip.Prefix
	var errs []error
	for i, template := range f.Networks {
		if !template.IsLiteral() {
			f.templates = append(f.templates, template)
			continue
		}
		for text := range bytes.SplitSeq([]byte(template.String()), []byte(",")) {
			if network, ok := parseNetwork(text); ok {
				fixed = append(fixed, network)
			} else if !f.FollowsLogstash() {
				errs = append(errs, sdk.Invalid("networks."+strconv.Itoa(i), "%w", notANetwork(text)))
			}
		}
	}
	f.fixed = newNetworks(fixed)
	return errors.Join(errs...)
}

// Open implements sdk.Opener.
func (f *filter) Open(_ context.Context, env sdk.Env) error {
	f.logger = env.Log
	return nil
}

// Assets implements sdk.AssetHolder.
func (f *filter) Assets() []sdk.Asset {
	const prefixSize = 32
	if f.file == nil {
		return []sdk.Asset{{Size: prefixSize * len(f.fixed)}}
	}
	size := prefixSize * len(*f.file.Contents())
	return []sdk.Asset{{ID: f.file, Size: size, Loading: 4 * size}}
}

// Filter implements sdk.Filter.
func (f *filter) Filter(ctx context.Context, events []*event.Event) error {
	if f.file != nil {
		f.file.Refresh(f.RefreshInterval, f.logger)
	}
	return edit.Func(f.apply).Filter(ctx, events)
}

func (f *filter) apply(e *event.Event, s *edit.Scratch) {
	known := f.fixed
	if f.file != nil {
		known = *f.file.Contents()
	}
	own := f.networksOf(e, s)
	matches := func(text []byte) bool {
		address, ok := parseNetwork(text)
		if ok && address.IsSingleIP() && address.Addr().Is4In6() && !f.FollowsLogstash() {
			address = netip.PrefixFrom(address.Addr().Unmap(), 32)
		}
		return ok && (known.hold(address) || own.hold(address))
	}
	found := false
	if !f.Field.IsZero() {
		v := e.Get(f.Field)
		found = v.Kind() == event.String && matches(v.Bytes())
		for element := range v.Elements() {
			found = found || matches(element.Bytes())
		}
	}
	for i := 0; i < len(f.Addresses) && !found; i++ {
		s.Text = f.Addresses[i].Append(s.Text[:0], e)
		found = matches(s.Text)
	}
	if found {
		f.success.Apply(e, s)
	}
}

// networksOf returns the networks that an event's fields give, up to edit.MaxFields.
func (f *filter) networksOf(e *event.Event, s *edit.Scratch) networks {
	var all []netip.Prefix
	for _, template := range f.templates {
		s.Text = template.Append(s.Text[:0], e)
		for text := range bytes.SplitSeq(s.Text, []byte(",")) {
			if network, ok := parseNetwork(text); ok && len(all) < edit.MaxFields {
				all = append(all, network)
			}
		}
	}
	if all == nil {
		return nil
	}
	return newNetworks(all)
}
