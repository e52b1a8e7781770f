package devicedoc

import (
	"reflect"
	"regexp"
	"strings"

	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/pkg/device"
)

// This file warns of values that are valid but can never match, because the kernel and Kubernetes never spell them that way.

var spellings = map[string]struct {
	form     *regexp.Regexp
	expected string
}{
	"address":    {regexp.MustCompile(`^[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$`), "lower case with the domain, such as 0000:0a:00.0"},
	"port":       {regexp.MustCompile(`^(usb\d+|\d+-\d+(\.\d+)*)$`), "the bus and its ports as `hwrules scan` prints them, such as 1-1.2"},
	"serial":     {regexp.MustCompile(`(?s)^\S(.*\S)?$`), "no space at either end"},
	"nodeName":   {regexp.MustCompile(`^[-a-z0-9.]+$`), "a node's name, which is lower case; a pattern goes under nodeNamePattern"},
	"compatible": {regexp.MustCompile(`^[^\s*?^$|\\[]+$`), `exact text with no space or wildcard, such as "nvidia,ga10b"`},
	"modules":    {regexp.MustCompile(`^[-\w]+$`), "a module's name, without .ko"},
}

func (c *checker) spelling(name, value string, here fieldPath) {
	if s, ok := spellings[name]; ok && !s.form.MatchString(value) {
		c.Warnf(here.pos(), "%s %q can never match; expected %s", name, value, s.expected)
	}
	switch name {
	case "manufacturer", "productName", "serial":
		c.copiedFromByID(name, value, here)
	case "path":
		c.absentNode(value, here)
	}
}

var (
	wholeByIDName = regexp.MustCompile(`^/dev/serial/by-id/|^usb-\S+_|-if[0-9a-f]{2}(-port\d+)?$`)
	// An underscore that is escaped or in brackets is meant.
	underscoreOrEscape = regexp.MustCompile(`\\.|\[[^]]*]|_`)
)

// copiedFromByID catches text from /dev/serial/by-id, where udev joins a device's strings and writes _ for each space.
func (c *checker) copiedFromByID(name, value string, here fieldPath) {
	if wholeByIDName.MatchString(value) {
		c.Warnf(here.pos(), "%s %q can never match: a name in /dev/serial/by-id joins the manufacturer, product name and serial; "+
			"write the %[1]s alone, as `hwrules scan -o json` prints it", name, value)
		return
	}
	// Serials have underscores of their own, and text with a space did not come from udev.
	if name == "serial" || strings.Contains(value, " ") {
		return
	}
	dotted := underscoreOrEscape.ReplaceAllStringFunc(value, func(token string) string {
		if token == "_" {
			return "."
		}
		return token
	})
	if dotted != value {
		c.Warnf(here.pos(), "%s %q has underscores, which in /dev/serial/by-id stand for spaces; write '%s', which fits both, "+
			"and leave out any part that is not the %[1]s", name, value, dotted)
	}
}

// absentNodes are forms of dev.path that fit no node in sysfs. The first that fits applies, and its advice may use its groups.
var absentNodes = []struct {
	form   *regexp.Regexp
	advice string
}{
	// The one real node among its directory's links.
	{regexp.MustCompile(`^/dev/mapper/(?:control|\*)$`), ""},
	{
		regexp.MustCompile(`^/dev/(?:serial|[^/]+/by-[^/]+)(?:/.*)?$|(?i)^/dev/(?:tty)?(?:zigbee|z-?wave|conbee)\d*$`),
		"udev makes that link, and only the kernel's names are seen; match the hardware with a usb or pci entry, or write the link's target",
	},
	{
		regexp.MustCompile(`^/dev/(?:(?:disk|mapper|char|block)(?:/.*)?|rtc|cdrom|dvd|serial\d)$`),
		"udev makes that link, and only the kernel's names are seen; write the link's target, which `readlink -f` prints",
	},
	{regexp.MustCompile(`^/dev/bus(?:/usb)?(?:/\*)?$`), "that is a directory; write /dev/bus/usb/*/*, or match the device with a usb entry"},
	{regexp.MustCompile(`^(/dev/(?:dvb|cpu))(?:/\*)?$`), "that is a directory; write $1/*/*"},
	{regexp.MustCompile(`^(/dev/(?:accel|bsg|dma_heap|dri|infiniband|input|net|rngd|snd|tenstorrent|usb|vfio|vfio/devices|(?:dvb/adapter|bus/usb/|cpu/)[^/]*))$`), "that is a directory; write $1/*"},
	{regexp.MustCompile(`^/dev/(?:(?:pts|shm|fd|mqueue|hugepages)(?:/.*)?|std(?:in|out|err)|log)$`), "that is no device in sysfs; remove it"},
	{
		regexp.MustCompile(`^/dev/nvidia(?:[\d*?[].*|ctl|-uvm.*|-modeset|-caps.*)$`),
		"NVIDIA's driver does not list its nodes in sysfs; use the Device nvidia-gpu",
	},
	{regexp.MustCompile(`^/dev/tun$`), "write /dev/net/tun"},
	{regexp.MustCompile(`^/dev/((?:renderD|card)[\d*?[].*)$`), "write /dev/dri/$1"},
	{regexp.MustCompile(`^.*[{}].*$`), "a glob has no {braces}; write a list of paths"},
	// A dot is part of some names, such as spidev0.1 and dfl-port.0, but never follows these.
	{regexp.MustCompile(`^.*(?:(?:/|tty[A-Za-z]*|video|card|renderD|hidraw|event|sd|sr|sg|accel|apex_|hailo|gpiochip|i2c-|spidev|loop|nvme)\.\*|\\d|[+|$()]).*$`), "it is a glob, not a regular expression; write * for any text, or a range such as [0-9]"},
	{regexp.MustCompile(`^(.*\S)\s+$`), "it ends in a space; write $1"},
}

func (c *checker) absentNode(glob string, here fieldPath) {
	for _, absent := range absentNodes {
		if absent.form.MatchString(glob) {
			if absent.advice != "" {
				c.Warnf(here.pos(), "path %q can never match: %s", glob, absent.form.ReplaceAllString(glob, absent.advice))
			}
			return
		}
	}
	// These two are valid, but mean something else in a shell.
	if strings.Contains(glob, "**") {
		c.Warnf(here.pos(), "path %q does not reach into directories, since ** is the same as *; write /* for each level", glob)
	}
	if strings.Contains(glob, "[!") {
		c.Warnf(here.pos(), "path %q takes ! as a character; to negate the range, write %q", glob, strings.ReplaceAll(glob, "[!", "[^"))
	}
}

// exceptOnOtherBus warns of an entry under except that names another bus than its parent, and so excludes nothing.
func (c *checker) exceptOnOtherBus(m, except *device.Match, here fieldPath) {
	bus, _ := match.FieldsOf(m)
	if other, _ := match.FieldsOf(except); other != "" && other != bus {
		c.Warnf(here.pos(), "this vetoes nothing: it is tried on the %s devices that its entry fits, and asks for %s", bus, other)
	}
}

// exceptOnInterface warns of an attempt to exclude one interface, since except always excludes whole devices.
func (c *checker) exceptOnInterface(except *device.Match, here fieldPath) {
	if u := except.USB; u != nil && len(u.Interface) > 0 && reflect.DeepEqual(*u, device.USB{Interface: u.Interface}) {
		c.Warnf(here.pos(), "this vetoes the whole of each device that has the interface; list the interfaces that you want in the entry's own usb.interface")
	}
}
