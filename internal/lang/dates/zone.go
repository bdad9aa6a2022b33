package dates

import (
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // a container may have no zone files
)

// Senders can name zones, so both a name and the cache are bounded.
const (
	maxZoneName    = 40
	maxCachedZones = 512
)

// zones spares each event the reading of a file. It holds nil for a name that is no zone.
var zones struct {
	sync.RWMutex
	byName map[string]*time.Location
}

// Zone returns the zone that an IANA name or an offset such as +02:00 stands for, or nil.
func Zone(name []byte) *time.Location {
	if len(name) == 0 || len(name) > maxZoneName {
		return nil
	}
	zones.RLock()
	zone, known := zones.byName[string(name)]
	zones.RUnlock()
	if known {
		return zone
	}
	r := reading{rest: name}
	r.readOffset()
	if !r.failed && len(r.rest) == 0 {
		zone = time.FixedZone(string(name), r.offset)
	} else if zoneNameLength(name) == len(name) && string(name) != "Local" { // that is Go's name for the machine's zone
		zone, _ = time.LoadLocation(string(name))
	}
	zones.Lock()
	defer zones.Unlock()
	if zones.byName == nil || len(zones.byName) == maxCachedZones {
		zones.byName = map[string]*time.Location{}
	}
	zones.byName[string(name)] = zone
	return zone
}

func zoneNameLength(text []byte) (n int) {
	for ; n < len(text); n++ {
		if c := text[n]; c|0x20-'a' >= 26 && c-'0' > 9 && c != '/' && c != '_' && c != '+' && c != '-' {
			break
		}
	}
	return n
}

// abbreviatedOffset returns the offset that an abbreviation stands for. Many are ambiguous, so it
// knows those that the given zone uses within half a year of the wall time, and then those of RFC 822.
func abbreviatedOffset(name []byte, wall int64, zone *time.Location) (seconds int, known bool) {
	const hour, day = 60 * 60, 24 * 60 * 60
	if zone != nil {
		_, offset := time.Unix(wall, 0).In(zone).Zone()
		for _, days := range [...]int64{0, -1, 1, -91, 91, -182, 182} {
			used, seconds := time.Unix(wall-int64(offset)+days*day, 0).In(zone).Zone()
			if strings.EqualFold(used, string(name)) {
				return seconds, true
			}
		}
	}
	switch strings.ToUpper(string(name)) {
	case "UT", "UTC", "GMT", "Z":
		return 0, true
	case "EDT":
		return -4 * hour, true
	case "EST", "CDT":
		return -5 * hour, true
	case "CST", "MDT":
		return -6 * hour, true
	case "MST", "PDT":
		return -7 * hour, true
	case "PST":
		return -8 * hour, true
	}
	return 0, false
}
