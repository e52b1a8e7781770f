package sysfs

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"unicode"
)

// MaxValue is the most that a text attribute takes or shows, with a newline, in its one page.
const MaxValue = 4095

// notSettings are the attributes that take a device away, each with what to do in its place.
var notSettings = map[string]string{
	"remove":          "it removes the device",
	"reset":           "ask for a reset with the annotation hwrules.io/reset",
	"driver_override": "bind the device with vfio",
	"sriov_numvfs":    "make virtual functions with sriov",
}

// CheckSettable says why a path or a glob below a device's directory cannot be a setting, or returns nil.
func CheckSettable(attribute string) error {
	if attribute == "" {
		return errors.New("attribute is missing; expected a path below the device's directory, such as power/control")
	}
	if !fs.ValidPath(attribute) || attribute == "." || strings.ContainsFunc(attribute, unicode.IsControl) {
		return fmt.Errorf("attribute %.200q does not stay below the device's directory; expected a relative path without .., such as power/control", attribute)
	}
	if _, err := path.Match(attribute, ""); err != nil {
		return fmt.Errorf("attribute %.200q is no valid glob: %w", attribute, err)
	}
	if instead := notSettings[path.Base(attribute)]; instead != "" {
		return fmt.Errorf("%s is no setting; %s", path.Base(attribute), instead)
	}
	return nil
}
