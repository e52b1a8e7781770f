package match

import (
	"regexp"

	"github.com/hwrules/hwrules/pkg/device"
)

// These warnings are of exact text in a form that the kernel and Kubernetes never use, so that it silently fits nothing.

var spellings = map[string]struct {
	form     *regexp.Regexp
	expected string
}{
	"address":  {regexp.MustCompile(`^[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$`), "lower case with the domain, such as 0000:0a:00.0"},
	"port":     {regexp.MustCompile(`^(usb\d+|\d+-\d+(\.\d+)*)$`), "the bus and its ports as `hwrules scan` prints them, such as 1-1.2"},
	"serial":   {regexp.MustCompile(`(?s)^\S(.*\S)?$`), "no space at either end"},
	"nodeName": {regexp.MustCompile(`^[-a-z0-9.]+$`), "a node's name, which is lower case; a pattern goes under nodeNamePattern"},
	"modules":  {regexp.MustCompile(`^[-\w]+$`), "a module's name, without .ko"},
}

func (c *checker) spelling(name, value string, here place) {
	if s, ok := spellings[name]; ok && !s.form.MatchString(value) {
		c.Warnf(here.pos(), "%s %q can never match; expected %s", name, value, s.expected)
	}
}

// vetoBus catches an entry under except that is tried only on devices of another bus.
func (c *checker) vetoBus(m, veto *device.Match, here place) {
	bus, _ := fieldsOf(m)
	if other, _ := fieldsOf(veto); other != "" && other != bus {
		c.Warnf(here.pos(), "this vetoes nothing: it is tried on the %s devices that its entry fits, and asks for %s", bus, other)
	}
}
