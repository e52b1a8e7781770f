package expose

import "slices"

// Seniority says which of a distinct rule's devices has the resource. Its JSON is stored on hosts, and outlasts a reboot.
type Seniority struct {
	// Device is the name of the Device that it is about. A rule that exposes another starts afresh.
	Device string `json:"device"`
	// First has one device, unless pods held several when the rule became distinct.
	First []Identity `json:"first,omitempty"`
	// Beside are the devices that have been seen beside it, and so never take its place.
	Beside []Identity `json:"beside,omitempty"`
}

// rank returns the seniority after a scan, and which of the present devices keep the resource. Those that are taken over count as absent.
func (s Seniority) rank(present []Device, taken []Identity, machine Machine) (next Seniority, keeps []bool) {
	var scanned []Identity
	for _, d := range present {
		scanned = append(scanned, identityOf(d.Found.Device))
	}
	// A first device that is plugged in, and that the Device no longer matches, has been left out on purpose.
	isLeftOut := func(first Identity) bool {
		return machine.hasInItsPort(first) && !slices.ContainsFunc(slices.Concat(scanned, taken), func(i Identity) bool { return isUnmoved(i, first) })
	}
	if len(s.First) > 0 && count(s.First, isLeftOut) == len(s.First) {
		s = Seniority{Device: s.Device}
	}
	identities, absent := recognizer{distinct: true, isHeld: never, justLeft: never}.identify(scanned, slices.Concat(s.First, s.Beside))
	wasFirst := func(i Identity) bool { return hasID(s.First, i.ID) }
	// A twin of a device that was passed over may be that very device, in another port.
	wasBeside := func(i Identity) bool {
		return hasID(s.Beside, i.ID) || slices.ContainsFunc(absent, func(gone Identity) bool { return hasID(s.Beside, gone.ID) && looksLike(i, gone) })
	}

	keeps = make([]bool, len(present))
	newlyHeld := false
	for i, d := range present {
		newlyHeld = newlyHeld || (len(d.Holdings) > 0 && !wasFirst(identities[i]))
	}
	// What pods hold outranks the record, as when the field has just been added.
	for i, d := range present {
		keeps[i] = len(d.Holdings) > 0 || (wasFirst(identities[i]) && !newlyHeld)
	}
	succeeded := newlyHeld
	if !slices.Contains(keeps, true) {
		if heir := slices.IndexFunc(identities, func(i Identity) bool { return !wasBeside(i) }); heir >= 0 {
			keeps[heir], succeeded = true, true
		}
	}

	next = Seniority{Device: s.Device}
	for i, identity := range identities {
		if keeps[i] {
			next.First = append(next.First, identity)
		} else {
			next.Beside = append(next.Beside, identity)
		}
	}
	for _, identity := range absent {
		switch {
		case wasFirst(identity) && !succeeded:
			next.First = append(next.First, identity)
		case !wasFirst(identity) && len(next.Beside) < maxUnplugged:
			next.Beside = append(next.Beside, identity)
		}
	}
	return next, keeps
}

func never(string) bool { return false }

func hasID(identities []Identity, id string) bool {
	return slices.ContainsFunc(identities, func(i Identity) bool { return i.ID == id })
}
