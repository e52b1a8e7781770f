package expose

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
)

// Identity is what is remembered of a device, so that it keeps its id when it comes back.
// The kubelet knows a pod's devices by id, so a changed id could give one device to two pods.
// Its JSON is stored on hosts, and read by later releases.
type Identity struct {
	ID      string    `json:"id"`
	Bus     sysfs.Bus `json:"bus,omitempty"`
	Address string    `json:"address,omitempty"`
	// Model is the vendor's id and the product's, with a colon between them.
	Model  string `json:"model,omitempty"`
	Serial string `json:"serial,omitempty"`
	// HadTTY says that it is a serial device, whose driver may be yet to bind.
	HadTTY bool `json:"hadTTY,omitempty"`
	// Followed has one number for each kind of node that containers follow: the last that such a node had.
	Followed []sysfs.Number `json:"followed,omitempty"`
}

// tiedToAddress reports whether the id stands for a port or a slot, rather than for a serial that can move.
func (i Identity) tiedToAddress() bool { return i.ID == addressID(i) }

// identify gives each present device its identity, and returns the known ones that no device has.
func identify(present []match.Found, known []Identity) (identities, unplugged []Identity) {
	for _, d := range present {
		identities = append(identities, Identity{Bus: d.Bus, Address: d.Address, Model: d.Vendor + ":" + d.Product, Serial: d.Serial})
	}
	unplugged = slices.Clone(known)
	// recognize passes a known device's id to each unidentified device that is the same by the test.
	recognize := func(same func(now, before Identity) bool) {
		for i := range identities {
			now := &identities[i]
			j := slices.IndexFunc(unplugged, func(before Identity) bool { return now.ID == "" && same(*now, before) })
			if j >= 0 {
				now.ID, now.Followed = unplugged[j].ID, slices.Clone(unplugged[j].Followed)
				now.HadTTY = unplugged[j].HadTTY && now.Model == unplugged[j].Model
				unplugged = slices.Delete(unplugged, j, j+1)
			}
		}
	}
	samePlace := func(now, before Identity) bool { return now.Bus == before.Bus && now.Address == before.Address }
	// Cheap sticks all have one serial. It names a device only until a second device has been seen with it.
	ownsSerial := func(d Identity, allowedBefore int) bool {
		return d.Serial != "" && countSerial(identities, d.Serial) == 1 && countSerial(known, d.Serial) == allowedBefore
	}

	// It has stayed, or is back in its port.
	recognize(func(now, before Identity) bool { return samePlace(now, before) && now.Serial == before.Serial })
	// It has moved to another port.
	recognize(func(now, before Identity) bool {
		return now.Serial == before.Serial && !before.tiedToAddress() && ownsSerial(now, 1)
	})
	// It has loaded its firmware, which gave it other ids and a serial. The other way round it could be any device.
	recognize(func(now, before Identity) bool {
		return samePlace(now, before) && now.Model != before.Model && before.Serial == ""
	})

	for i := range identities {
		d := &identities[i]
		if d.ID != "" {
			continue
		}
		d.ID = safeID("serial", d.Serial)
		if !ownsSerial(*d, 0) || slices.ContainsFunc(known, func(before Identity) bool { return before.ID == d.ID }) {
			d.ID = addressID(*d)
		}
		// A port's id goes to whatever is in that port now.
		if j := slices.IndexFunc(unplugged, func(before Identity) bool { return before.ID == d.ID }); j >= 0 {
			d.Followed = slices.Clone(unplugged[j].Followed)
			unplugged = slices.Delete(unplugged, j, j+1)
		}
	}
	return identities, unplugged
}

func countSerial(identities []Identity, serial string) int {
	count := 0
	for _, identity := range identities {
		if identity.Serial == serial {
			count++
		}
	}
	return count
}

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
