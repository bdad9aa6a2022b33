package field

import (
	"bytes"
	"hash/maphash"

	"github.com/pipeline/pipeline/core/event"
)

// Equal reports whether two values are the same to Logstash: 2 is not 2.0, null is a missing field,
// and the order of an object's members does not count.
func Equal(a, b event.Value) bool {
	if a.Kind() != b.Kind() {
		return a.Kind() <= event.Null && b.Kind() <= event.Null
	}
	if bytes.Equal(a.Bytes(), b.Bytes()) {
		return true
	}
	switch a.Kind() {
	case event.Number:
		x, _ := a.Float()
		y, _ := b.Float()
		return x == y && IsFloat(a) && IsFloat(b)
	case event.Array, event.Object:
		// Matching up the members would take many times their size in memory, and a hash takes none.
		// The seed is random, so different values pass for equal about once in 2^64 comparisons.
		seed := maphash.MakeSeed()
		return hashOf(seed, a) == hashOf(seed, b)
	}
	return false
}

// hashOf returns a hash that depends neither on how a value is spelt nor on the order of members.
func hashOf(seed maphash.Seed, v event.Value) uint64 {
	pair := func(first, second uint64) uint64 { return maphash.Comparable(seed, [2]uint64{first, second}) }
	var contents uint64
	switch v.Kind() {
	case event.Array:
		for element := range v.Elements() {
			contents = pair(contents, hashOf(seed, element))
		}
	case event.Object:
		for key, member := range v.Members() {
			contents += pair(maphash.Bytes(seed, key), hashOf(seed, member))
		}
	case event.Number:
		contents = hashOfNumber(seed, v)
	default:
		contents = maphash.Bytes(seed, v.Bytes())
	}
	return pair(uint64(v.Kind()), contents)
}

func hashOfNumber(seed maphash.Seed, number event.Value) uint64 {
	if !IsFloat(number) {
		return maphash.Bytes(seed, number.Bytes())
	}
	f, _ := number.Float()
	return maphash.Comparable(seed, f)
}
