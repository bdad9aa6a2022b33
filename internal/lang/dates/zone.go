package dates

import (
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
