// Package build identifies this binary.
package build

// Version is pifleet's semantic version.
const Version = "0.1.0"
