// Package libusb lists USB devices on machines without sysfs.
// It needs cgo, so it is behind the build tag libusb, and the default build stays static.
package libusb
