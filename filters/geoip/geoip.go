// Package geoip looks an IP address up in a MaxMind database.
package geoip

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/pipeline/pipeline/core/event"
	"github.com/pipeline/pipeline/filters/internal/ipaddr"
	"github.com/pipeline/pipeline/filters/internal/shape"
	"github.com/pipeline/pipeline/filters/internal/sharedfile"
	"github.com/pipeline/pipeline/internal/compat"
	"github.com/pipeline/pipeline/internal/edit"
	"github.com/pipeline/pipeline/internal/mmdb"
	"github.com/pipeline/pipeline/plugins/sdk"
)

type config struct {
	Field           event.Path    `toml:"field" required:"true" help:"The field that holds the address. Of a list, the first element."`
	Target          event.Path    `toml:"target" help:"The object that gets the results. Default: the one that holds a field named ip, or with legacy names geoip."`
	Database        sdk.FilePath  `toml:"database" help:"An .mmdb file. Default: GeoLite2-City.mmdb or GeoLite2-ASN.mmdb in $PIPELINE_GEOIP_DIR, else where geoipupdate puts it."`
	DatabaseType    string        `toml:"database_type" default:"city" enum:"city,asn" help:"Which of those two is the default."`
	Fields          []string      `toml:"fields" help:"The results to add, such as city_name and location. Default: the usual ones of the database's type."`
	Names           string        `toml:"names" default:"ecs" enum:"ecs,legacy" help:"Whether the results are geo.city_name and so on, or city_name and so on."`
	RefreshInterval time.Duration `toml:"refresh_interval" default:"1m" help:"How often to look for a new version of the file. With 0s it is opened again only on reload."`
	edit.SuccessSettings
	TagOnFailure []string `toml:"tag_on_failure" default:"_geoip_lookup_failure" help:"The tags of an event without an address that the database knows."`
	compat.Logstash
}

// Spec describes the geoip filter.
func Spec() sdk.Spec[sdk.Filter] {
	return sdk.NewSpec("geoip", "Adds the place or the network that an IP address belongs to, from a MaxMind database.", build)
}

type filter struct {
	config
	file                *sharedfile.File[database]
	chosen              selection
	legacy              bool
	shape               *shape.Shape
	ipPath, networkPath event.Path
	ipIsField           bool
	success             *edit.Success
	logger              *slog.Logger
}

func build(c config) (sdk.Filter, error) {
	success, err := c.Success()
	f := &filter{config: c, legacy: c.Names == "legacy", success: success}
	errs := []error{err, f.chooseTarget(), f.openDatabase()}
	f.chosen, err = selectFields(c.Fields)
	if err != nil {
		errs = append(errs, sdk.Invalid("fields", "%w", err))
	}
	keys := fieldKeys(f.legacy)
	f.shape = shape.New(f.Target, keys)
	f.shape.Assume(f.Field)
	f.ipPath = f.Target.Child(keys[ip]...)
	f.networkPath = f.Target.Child(keys[network]...)
	f.ipIsField = f.ipPath.String() == f.Field.String()
	return f, errors.Join(errs...)
}

func (f *filter) chooseTarget() error {
	switch keys := f.Field.Keys(); {
	case !f.Target.IsZero():
	case f.legacy:
		f.Target = event.PathOf("geoip")
	case len(keys) > 1 && keys[len(keys)-1] == "ip":
		f.Target = event.PathOf(keys[:len(keys)-1]...)
	default:
		return sdk.Invalid("target", "is required unless the address is in a field such as [client][ip], or the names are the legacy ones")
	}
	return nil
}

func (f *filter) openDatabase() (err error) {
	path := string(f.Database)
	if path == "" {
		path, err = mmdb.Find(strings.NewReplacer("city", "City", "asn", "ASN").Replace(f.DatabaseType))
	}
	if err == nil {
		f.file, err = openDatabase(path)
	}
	if err != nil {
		return sdk.Invalid("database", "%w", err)
	}
	return nil
}

// Open implements sdk.Opener.
func (f *filter) Open(_ context.Context, env sdk.Env) error {
	f.logger = env.Log
	return nil
}

// Assets implements sdk.AssetHolder. Later versions of a database are a little larger.
func (f *filter) Assets() []sdk.Asset {
	size := f.file.Contents().Size()
	size += size / 8
	return []sdk.Asset{{ID: f.file, Size: size + cacheSize, Mapped: size}}
}

// Filter implements sdk.Filter.
func (f *filter) Filter(ctx context.Context, events []*event.Event) error {
	// A file that is overwritten in place is cut short for a while, which must not end the process.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	f.file.Refresh(f.RefreshInterval, f.logger)
	return edit.Func(f.apply).Filter(ctx, events)
}

func (f *filter) apply(e *event.Event, s *edit.Scratch) {
	source := shape.First(e.Get(f.Field))
	text := bytes.TrimSpace(source.Bytes())
	if source.Kind() != event.String || len(text) == 0 {
		e.Fail(func() string { return f.Field.String() + " is " + edit.Describe(source) + ", not an IP address" }, f.TagOnFailure...)
		return
	}
	if f.locate(e, text, s) {
		f.success.Apply(e, s)
		return
	}
	if f.FollowsLogstash() && e.Get(f.Target).Kind() <= event.Null {
		e.Set(f.Target, event.ParseJSON([]byte("{}")))
	}
	e.Fail(func() string { return f.whyNot(e, text) }, f.TagOnFailure...)
}

func (f *filter) whyNot(e *event.Event, text []byte) string {
	address, ok := ipaddr.Parse(text)
	switch target := e.Get(f.Target); {
	case !ok:
		return f.Field.String() + " is " + edit.Quote(text) + ", not an IP address"
	case edit.Obstacle(e, f.Target) != "", target.Kind() > event.Null && target.Kind() != event.Object:
		return edit.WhyNotFilled(e, f.Target)
	case address.IsPrivate(), address.IsLoopback(), address.IsLinkLocalUnicast():
		return address.String() + " is a private address, which the database does not know"
	}
	return "the database has none of the wanted fields for " + address.String()
}

func (f *filter) locate(e *event.Event, text []byte, s *edit.Scratch) bool {
	address, ok := ipaddr.Parse(text)
	if !ok {
		return false
	}
	address = address.Unmap()
	d := f.file.Contents()
	defer runtime.KeepAlive(d)
	found := d.Reader.Lookup(address)
	if !found.Found() {
		return false
	}
	selected := d.edition.fields(f.chosen, f.legacy)
	described := d.describe(found, selected, f.legacy, f.shape)
	if !described.usable || !described.object.Value.Exists() && !selected.has(ip) && !selected.has(network) {
		return false
	}
	ok = f.shape.Merge(e, &described.object)
	if selected.has(network) {
		prefix := found.Prefix()
		s.Text = append(f.appendAddress(s.Text[:0], prefix.Addr()), '/')
		s.Text = strconv.AppendInt(s.Text, int64(prefix.Bits()), 10)
		ok = ok && e.Set(f.networkPath, event.TextBytes(s.Text))
	}
	if selected.has(ip) && (!f.ipIsField || f.FollowsLogstash()) {
		s.Text = f.appendAddress(s.Text[:0], address)
		if !f.ipIsField || !bytes.Equal(s.Text, e.Get(f.Field).Bytes()) {
			ok = ok && e.Set(f.ipPath, event.TextBytes(s.Text))
		}
	}
	return ok
}

// appendAddress spells out all eight groups of an IPv6 address for a Logstash config, as Java does.
func (f *filter) appendAddress(dst []byte, address netip.Addr) []byte {
	if address.Is4() || !f.FollowsLogstash() {
		return address.AppendTo(dst)
	}
	octets := address.As16()
	for i := 0; i < len(octets); i += 2 {
		dst = strconv.AppendUint(dst, uint64(octets[i])<<8|uint64(octets[i+1]), 16)
		dst = append(dst, ':')
	}
	return dst[:len(dst)-1]
}
