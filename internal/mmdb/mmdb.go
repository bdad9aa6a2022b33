// Package mmdb finds and maps databases in the MaxMind DB format.
package mmdb

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/oschwald/maxminddb-golang/v2"
	"golang.org/x/sys/unix"
)

// Find returns the path of the GeoLite2 database of an edition, "City" or "ASN".
func Find(edition string) (string, error) {
	folders := []string{"/var/lib/GeoIP", "/usr/share/GeoIP", "/usr/local/share/GeoIP"} // as geoipupdate is packaged
	if folder := os.Getenv("PIPELINE_GEOIP_DIR"); folder != "" {
		folders = []string{folder}
	}
	name := "GeoLite2-" + edition + ".mmdb"
	for _, folder := range folders {
		path := filepath.Join(folder, name)
		if _, err := os.Stat(path); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", fmt.Errorf("there is no %s in %s: download it with geoipupdate, or name its folder in PIPELINE_GEOIP_DIR, or set database",
		name, strings.Join(folders, " or "))
}

// Database is a mapped file. It is unmapped once it is unreachable, so keep it alive while its Reader or a
// Result is in use. Reading faults if the file has been cut short since: see debug.SetPanicOnFault.
type Database struct {
	Reader *maxminddb.Reader
	data   []byte
}

// Open maps a file.
func Open(path string) (*Database, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	const remedy = "%s is not a MaxMind database: name an .mmdb file that is whole and not compressed"
	if !info.Mode().IsRegular() || info.Size() == 0 {
		return nil, fmt.Errorf(remedy, path)
	}
	data, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("mapping %s: %w", path, err)
	}
	d := &Database{data: data}
	runtime.AddCleanup(d, func(data []byte) { _ = unix.Munmap(data) }, data)
	d.Reader, err = maxminddb.OpenBytes(data)
	if err != nil {
		return nil, fmt.Errorf(remedy+" (%w)", path, err)
	}
	return d, nil
}

// Size returns the file's size, all of which may become resident.
func (d *Database) Size() int { return len(d.data) }

// Evict makes the pages that have been read no longer resident. Lookups go on working.
func (d *Database) Evict() {
	_ = unix.Madvise(d.data, unix.MADV_DONTNEED)
	runtime.KeepAlive(d)
}
