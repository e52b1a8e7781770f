// Package health checks a node's devices, and decides which are Faulty. The source runs its Monitor.
// Below it are the one-shot commands that verify and reset devices. Start reading at Monitor.poll.
package health

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
	"github.com/hwrules/hwrules/internal/node/protocol"
	"github.com/hwrules/hwrules/pkg/device"
)

// Subject is a device that some Device matches.
type Subject struct {
	sysfs.Device
	Matches []string
	checks  []check
}

// check is one of a Device's.
type check struct {
	device.Check
	owner, digest string
}

// Subjects picks a scan's devices that are to be checked. matches has the names of each one's Devices.
func Subjects(devices []sysfs.Device, matches [][]string, specs map[string]device.Spec) []Subject {
	var subjects []Subject
	for i, d := range devices {
		s := Subject{Device: d, Matches: matches[i]}
		for _, name := range s.Matches {
			for _, written := range specs[name].Health {
				s.checks = append(s.checks, check{written, name, protocol.CheckDigest(written)})
			}
		}
		if len(s.checks) > 0 || (len(s.Matches) > 0 && isPhysical(d)) {
			subjects = append(subjects, s)
		}
	}
	return subjects
}

func isPhysical(d sysfs.Device) bool { return d.Bus != sysfs.Dev && d.PhysFn == "" }

// files holds the text of each file that an attribute stands for, by its path. It is empty while that is unknown.
type files map[string]string

// values returns each file's value, or that of its line which begins with a word.
func (f files) values(line string) files {
	values := files{}
	for name, text := range f {
		if line == "" {
			values[name] = strings.TrimSpace(text)
			continue
		}
		for candidate := range strings.Lines(text) {
			if words := strings.Fields(candidate); len(words) > 0 && strings.TrimSuffix(words[0], ":") == line {
				values[name] = strings.Join(words[1:], " ")
			}
		}
	}
	return values
}

// number reads a whole value as decimal, or as hex after 0x.
func number(value string) (int64, bool) {
	base := 10
	if digits, isHex := strings.CutPrefix(value, "0x"); isHex {
		value, base = digits, 16
	}
	n, err := strconv.ParseInt(value, base, 64)
	return n, err == nil
}

// total is unknown if any value is no number.
func (f files) total() (sum int64, known bool) {
	for _, value := range f {
		n, isNumber := number(value)
		if !isNumber {
			return 0, false
		}
		sum += n
	}
	return sum, len(f) > 0
}

// whyFails says how a value fails a check that needs no memory, or gives "".
func (c check) whyFails(values files) string {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value := values[name]
		switch n, isNumber := number(value); {
		case c.Below != nil && isNumber && n < int64(*c.Below):
			return fmt.Sprintf("%s has read %d, which is below %d", name, n, *c.Below)
		case c.Above != nil && isNumber && n > int64(*c.Above):
			return fmt.Sprintf("%s has read %d, which is above %d", name, n, *c.Above)
		case value == "":
			// Drivers give this when they have no answer.
		case slices.Contains(c.Equals, value), len(c.NotEquals) > 0 && !slices.Contains(c.NotEquals, value):
			return fmt.Sprintf("%s has read %.64q", name, value)
		}
	}
	return ""
}

// failure is a check that fails at one poll. It becomes a fault once it has done so for delay.
type failure struct {
	protocol.Fault
	delay time.Duration
}

const (
	untilItPasses  = "it has passed for a while"
	untilReplugged = "it is plugged in again or the node reboots"
)

func (c check) failure(cause string) failure {
	f := failure{Fault: protocol.Fault{Device: c.owner, Check: c.Name, Digest: c.digest, Cause: protocol.Text(cause), Until: untilItPasses}}
	if c.Rises {
		f.Until = untilReplugged
	}
	f.delay, _ = time.ParseDuration(c.For) // It was checked with the Device, and is 0 if absent.
	return f
}

func builtIn(name string, cause, until protocol.Text, delay time.Duration) failure {
	return failure{protocol.Fault{Check: name, Cause: cause, Until: until}, delay}
}
