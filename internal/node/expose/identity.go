package expose

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/hardware/sysfs"
)

// Identity is what is remembered of a device, so that it keeps its id when it comes back.
// The kubelet knows a pod's devices by id, so a changed id could give one device to two pods.
// Its JSON is stored on hosts, and read by later releases.
type Identity struct {
	ID      string    `json:"id"`
	Bus     sysfs.Bus `json:"bus,omitempty"`
	Address string    `json:"address,omitempty"`
	// PeerPort is its address in the same socket at another speed, if it has one.
	PeerPort string `json:"peerPort,omitempty"`
	// Model is the vendor's id and the product's, with a colon between them.
	Model  string `json:"model,omitempty"`
	Serial string `json:"serial,omitempty"`
	// Before is how it appeared until it last loaded or lost its firmware.
	Before Appearance `json:"before,omitzero"`
	// HadTTY says that it is a serial device, whose driver may be yet to bind.
	HadTTY bool `json:"hadTTY,omitempty"`
	// Followed has one number for each kind of node that containers follow: the last that such a node had.
	Followed []sysfs.Number `json:"followed,omitempty"`
}

// Appearance is all that a device says of itself. Twins have the same.
type Appearance struct {
	Model  string `json:"model"`
	Serial string `json:"serial,omitempty"`
}

// identityOf returns the identity of a scanned device, without an id.
func identityOf(d sysfs.Device) Identity {
	// JSON replaces what is not UTF-8, and the stored serial must stay equal to the device's.
	return Identity{Bus: d.Bus, Address: d.Address, PeerPort: d.PeerPort, Model: d.Vendor + ":" + d.Product, Serial: string([]rune(d.Serial))}
}

func (i Identity) appearance() Appearance { return Appearance{i.Model, i.Serial} }

func (i Identity) vendor() string {
	vendor, _, _ := strings.Cut(i.Model, ":")
	return vendor
}

// knownBySerial reports whether the id stands for a serial, rather than for the port or the slot in which it was first seen.
func (i Identity) knownBySerial() bool { return strings.HasPrefix(i.ID, serialKind+"-") }

func samePlace(now, before Identity) bool {
	return now.Bus == before.Bus && now.Address == before.Address
}

func sameSocket(now, before Identity) bool {
	return samePlace(now, before) || (now.Bus == before.Bus && now.Address == before.PeerPort)
}

// looksLike reports whether a device could be one from before, with or without its firmware.
func looksLike(now, before Identity) bool {
	return now.appearance() == before.appearance() || now.appearance() == before.Before
}

func isUnmoved(now, before Identity) bool { return samePlace(now, before) && looksLike(now, before) }

// recognizer tells which of the present devices are those from before.
type recognizer struct {
	// distinct says that taking one device for another is worse than taking one for new.
	distinct bool
	// isHeld and justLeft take an id.
	isHeld, justLeft func(id string) bool
	// takers names, by a present device's address, any rule that takes it over. Such a device passes for no twin.
	takers map[string]string
}

// identify gives each present device its id, and returns the known ones that no device has.
func (r recognizer) identify(present, known []Identity) (identities, unplugged []Identity) {
	identities, unplugged = slices.Clone(present), slices.Clone(known)
	// recognize passes a known device's id to each unidentified device that is the same by the test.
	recognize := func(same func(now, before Identity) bool) {
		for i := range identities {
			now := &identities[i]
			if j := slices.IndexFunc(unplugged, func(before Identity) bool { return now.ID == "" && same(*now, before) }); j >= 0 {
				now.succeed(unplugged[j])
				unplugged = slices.Delete(unplugged, j, j+1)
			}
		}
	}
	// Cheap sticks all have one serial. It names a device only until a second device has been seen with it.
	ownsSerial := func(d Identity, allowedBefore int) bool {
		hasIt := func(other Identity) bool { return other.Serial == d.Serial }
		return d.Serial != "" && count(identities, hasIt) == 1 && count(known, hasIt) == allowedBefore
	}
	movedTwin := func(now, before Identity) bool {
		return now.Bus == sysfs.USB && looksLike(now, before) && r.takers[now.Address] == ""
	}

	// It has stayed, or is back in its socket.
	recognize(func(now, before Identity) bool {
		return samePlace(now, before) && now.appearance() == before.appearance()
	})
	recognize(func(now, before Identity) bool { return sameSocket(now, before) && looksLike(now, before) })
	// It has taken its serial to another port.
	recognize(func(now, before Identity) bool {
		return now.Serial == before.Serial && before.knownBySerial() && ownsSerial(now, 1)
	})
	if r.distinct {
		// It has moved to another port, and no twin of it has gone or come.
		recognize(func(now, before Identity) bool {
			gone := count(unplugged, func(other Identity) bool { return movedTwin(now, other) })
			come := count(identities, func(other Identity) bool { return other.ID == "" && movedTwin(other, before) })
			return movedTwin(now, before) && gone == 1 && come == 1
		})
		// Its holder has loaded its firmware, which a radio with a tty does not need.
		recognize(func(now, before Identity) bool {
			return r.isHeld(before.ID) && r.justLeft(before.ID) && !before.HadTTY && r.loadedFirmware(now, before)
		})
	} else {
		recognize(r.loadedFirmware)
		// It or a twin has moved to another port. The device that a pod misses comes first.
		recognize(func(now, before Identity) bool { return movedTwin(now, before) && r.isHeld(before.ID) })
		recognize(movedTwin)
		// A port's id goes to whatever is in that port now, unless that has a serial to go by.
		recognize(func(now, before Identity) bool {
			return before.ID == addressID(now) && samePlace(now, before) && !ownsSerial(now, 0)
		})
	}

	for i := range identities {
		if d := &identities[i]; d.ID == "" {
			d.ID = newID(*d, ownsSerial(*d, 0), slices.Concat(identities, unplugged))
		}
	}
	return identities, unplugged
}

// loadedFirmware reports whether a device has come back in its socket with other ids, as a Coral and an OAK camera do.
func (r recognizer) loadedFirmware(now, before Identity) bool {
	if !sameSocket(now, before) || now.Model == before.Model {
		return false
	}
	// One that also changes its serial could be any other device, had it not been so quick.
	changedSerial := now.Serial != "" && now.vendor() == before.vendor() && r.justLeft(before.ID)
	return before.Serial == "" || before.Serial == now.Serial || changedSerial
}

// succeed makes a present device the one from before.
func (i *Identity) succeed(before Identity) {
	i.ID, i.Followed, i.Before = before.ID, slices.Clone(before.Followed), before.Before
	if i.Model == before.Model {
		i.HadTTY = before.HadTTY
	} else {
		i.Before = before.appearance()
	}
}

// newID returns an id that none of the others has. A device that has moved still has the id of its first port.
func newID(d Identity, ownsSerial bool, others []Identity) string {
	isFree := func(id string) bool {
		return !slices.ContainsFunc(others, func(other Identity) bool { return other.ID == id })
	}
	if id := safeID(serialKind, d.Serial); ownsSerial && isFree(id) {
		return id
	}
	id := addressID(d)
	for n := 2; !isFree(id); n++ {
		id = fmt.Sprint(addressID(d), "_", n)
	}
	return id
}

func count[T any](items []T, test func(T) bool) int {
	n := 0
	for _, item := range items {
		if test(item) {
			n++
		}
	}
	return n
}

const serialKind = "serial"

func addressID(i Identity) string {
	if i.Bus == sysfs.Dev {
		return safeID(string(i.Bus), strings.ReplaceAll(strings.TrimPrefix(i.Address, "/dev/"), "/", ":"))
	}
	return safeID(string(i.Bus), i.Address)
}

// plainID leaves room for a prefix and a share in the kubelet's 63 characters. It also makes an id safe as a file's name.
var plainID = regexp.MustCompile(`^[A-Za-z0-9_.:-]{1,44}$`)

func safeID(kind, text string) string {
	if plainID.MatchString(text) {
		return kind + "-" + text
	}
	return fmt.Sprintf("%s-%.16x", kind, sha256.Sum256([]byte(text)))
}
