//go:build !libusb

package libusb

import (
	"errors"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
)

// Scan says how to get a build that has libusb.
func Scan() (devices []sysfs.Device, unopened []string, err error) {
	return nil, nil, errors.New("this build has no libusb; install libusb's headers (libusb-1.0-0-dev on Debian, libusb in Homebrew) " +
		"and build with: CGO_ENABLED=1 go build -tags libusb ./cmd/hwrules")
}
