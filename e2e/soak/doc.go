// Package soak is `make soak`: one daemon with every network input, both kinds of queue, plugins, TLS
// and filter chains drawn from a seed, on a small disk and with few descriptors, under load and a
// seeded series of faults.
//
// Nothing acknowledged may be lost, nothing may be altered or reordered, the memory limit must hold,
// a pipeline that no fault is aimed at must keep delivering, and no stall may outlast its cause.
package soak
