// Package toml is the config's TOML front end.
package toml

import "github.com/pipeline/pipeline/internal/config"

// Load reads and checks a config file. Its error has a line for each fault, which starts FILE:LINE:.
func Load(path string, catalog config.Catalog) (*config.Config, error) {
	return config.Load(path, catalog)
}
