package geoip

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/oschwald/maxminddb-golang/v2"

	"github.com/pipeline/pipeline/filters/internal/memo"
	"github.com/pipeline/pipeline/filters/internal/shape"
	"github.com/pipeline/pipeline/filters/internal/sharedfile"
	"github.com/pipeline/pipeline/internal/mmdb"
)

const (
	cacheSize    = 4 << 20
	typicalEntry = 512
)

// database is one version of a file, with the objects that have been made of its records. All the filters
// that name the file share it.
type database struct {
	*mmdb.Database
	edition *edition
	cache   *memo.Table[description]
}

// description is the fields of a record.
type description struct {
	object shape.Object
	usable bool
}

var databases sharedfile.Registry[database]

func openDatabase(path string) (*sharedfile.File[database], error) {
	var previous *mmdb.Database
	return databases.Open(path, "", func(path string) (*database, error) {
		mapped, err := mmdb.Open(path)
		if err != nil {
			return nil, err
		}
		edition, err := editionOf(mapped.Reader.Metadata.DatabaseType)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if previous != nil { // which stays mapped until the collector finds it
			previous.Evict()
		}
		previous = mapped
		return &database{mapped, edition, memo.New[description](cacheSize, typicalEntry)}, nil
	})
}

func editionOf(databaseType string) (*edition, error) {
	var names []string
	for i := range editions {
		if strings.Contains(databaseType, editions[i].name) {
			return &editions[i], nil
		}
		names = append(names, editions[i].name)
	}
	return nil, fmt.Errorf("its type is %q: use a database of one of the types %s", databaseType, strings.Join(names, ", "))
}

// describe returns the selected fields of a record that was found, in the given shape.
func (d *database) describe(found maxminddb.Result, selected selection, legacy bool, s *shape.Shape) *description {
	var key [13]byte
	binary.LittleEndian.PutUint64(key[:], uint64(found.Offset()))
	binary.LittleEndian.PutUint32(key[8:], uint32(selected))
	if legacy {
		key[12] = 1
	}
	if known := d.cache.Get(key[:]); known != nil {
		return known
	}
	var made description
	if r, t, ok := d.decode(found); ok {
		values := r.values(t, selected, legacy)
		made = description{object: s.Object(values[:]), usable: true}
	}
	return d.cache.Put(key[:], made, made.object.Size())
}

// decode reports false for a damaged record, and for a City record that names no place.
func (d *database) decode(found maxminddb.Result) (_ *record, _ *traits, ok bool) {
	var r record
	var t traits
	switch d.edition.name {
	case "City":
		ok = found.Decode(&r) == nil && (r.Location.Latitude != nil || r.Location.Longitude != nil)
	case "Country":
		ok = found.Decode(&r) == nil
	case "Enterprise":
		ok = found.Decode(&r) == nil && found.DecodePath(&t, "traits") == nil
	default:
		ok = found.Decode(&t) == nil
	}
	return &r, &t, ok
}
