//go:build race

package config

// binaryCost is 0 with the race detector. Nobody judges that build's memory, and its larger binary would leave
// the heap so little that the collector would never rest.
func binaryCost() int64 { return 0 }
