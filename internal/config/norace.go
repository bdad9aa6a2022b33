//go:build !race

package config

import "github.com/pipeline/pipeline/internal/resident"

// binaryCost returns the part of the reserve that the binary takes. Even with every component at work, under
// two thirds of it becomes resident.
func binaryCost() int64 { return resident.Binary() * 2 / 3 }
