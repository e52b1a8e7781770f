//go:build !libusb

package libusb

import (
	"strings"
	"testing"
)

func TestDefaultBuildSaysHowToGetLibusb(t *testing.T) {
	if _, _, err := Scan(); err == nil || !strings.Contains(err.Error(), "-tags libusb") {
		t.Errorf("got %v", err)
	}
}
