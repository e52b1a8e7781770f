// Package uevent receives the kernel's uevents, which announce that devices were added, changed or removed.
package uevent

import (
	"bytes"
	"errors"
)

// Event is one uevent.
type Event struct {
	// Action is add, remove, change, bind, unbind and so on.
	Action string
	// Path is the object's directory below the root of sysfs.
	Path      string
	Subsystem string
	// Wedged is set when a GPU has hung. It lists the ways to recover, or is "none" if the driver has done so.
	Wedged string
}

// Parse reads a datagram: "action@path", then KEY=value pairs, each ended by a NUL.
func Parse(datagram []byte) (Event, error) {
	header, pairs, _ := bytes.Cut(datagram, []byte{0})
	action, path, _ := bytes.Cut(header, []byte("@"))
	if len(action) == 0 || !bytes.HasPrefix(path, []byte("/")) {
		return Event{}, errors.New("a uevent begins with action@/path")
	}
	event := Event{Action: string(action), Path: string(path)}
	event.Subsystem, event.Wedged = first(pairs, "SUBSYSTEM="), first(pairs, "WEDGED=")
	return event, nil
}

// first returns the kernel's own value. Later pairs can hold text that a device supplied.
func first(pairs []byte, prefix string) string {
	for pair := range bytes.SplitSeq(pairs, []byte{0}) {
		if value, ok := bytes.CutPrefix(pair, []byte(prefix)); ok {
			return string(value)
		}
	}
	return ""
}
