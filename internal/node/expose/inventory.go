package expose

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/hwrules/hwrules/internal/hardware/match"
	"github.com/hwrules/hwrules/internal/hardware/sysfs"
)

// maxUnplugged bounds how many absent devices are remembered, since a faulty one may have a new serial each time.
const maxUnplugged = 64

// alsoID is the id under which the nodes of expose.also are kept. No real device's id lacks a dash.
const alsoID = "also"

// Device is one physical device that is or was on the node.
type Device struct {
	Identity
	// Nodes are what a container gets. There are none while the device is unplugged, lacks its driver, or has an Err.
	Nodes []Node
	// Main is the host path of the node that expose.path renames, if that is clear.
	Main string
	// Found is the device as it was scanned. It is empty while the device is unplugged.
	Found match.Found
	// Err says why the rule, as it is written, cannot serve the device.
	Err error
	// Withheld says why no further pod may have a usable device, although it has shares left.
	Withheld string
	// Faulty says that the cause is a check which it fails. Not even the shares that pods hold are then on offer.
	Faulty bool
	// Holdings are the resource's own, and rivals those of other resources.
	Holdings, rivals []Holding
	History          History

	// passedOver says that another device of a distinct rule keeps the resource.
	passedOver bool
	// takenBy names the rule that gets it once its holders have gone.
	takenBy string
	// newlyFollowed says that an earlier scan knew it with no followed node, and that it has one now.
	newlyFollowed bool
	// sysfsEntries is what a container with its raw USB node finds of it in sysfs.
	sysfsEntries map[string]string
}

func (d Device) present() bool { return d.Found.Address != "" }

// Usable reports whether a container can be given the device now.
func (d Device) Usable() bool { return len(d.Nodes) > 0 }

// WhyUnusable is for a device that is not Usable.
func (d Device) WhyUnusable() error {
	return cmp.Or(d.Err, errors.New("it is unplugged, or has no driver"))
}

// Inventory is a resource's devices at one moment.
type Inventory struct {
	// Devices has those that are present, in the order of the scan, and then the unplugged ones, the latest first.
	Devices []Device
	// also holds the nodes that come with every device.
	also         Device
	numbersInUse map[sysfs.Number]bool
	// taken are remembered only so that none is mistaken for a twin that has moved.
	taken []Identity
	// Seniority is for a distinct rule.
	Seniority Seniority

	usbListing     *USBListing
	now            time.Time
	holdersUnknown bool
}

// SameAs reports whether only the time has moved on.
func (v Inventory) SameAs(other Inventory) bool {
	v.now = other.now
	return reflect.DeepEqual(v, other)
}

// Device returns the device with that id. An unknown one is not usable.
func (v Inventory) Device(id string) Device {
	if i := slices.IndexFunc(v.Devices, func(d Device) bool { return d.ID == id }); i >= 0 {
		return v.Devices[i]
	}
	return Device{}
}

// Inventory turns a scan into devices.
func (r *Resource) Inventory(machine Machine, memory Memory) Inventory {
	v := Inventory{
		also: Device{Identity: Identity{ID: alsoID}, sysfsEntries: map[string]string{}}, numbersInUse: machine.NumbersInUse,
		usbListing: newUSBListing(machine), now: machine.Now, holdersUnknown: machine.Holdings.Err != nil,
	}
	known := memory.Own.Devices
	if len(known) > 0 && known[0].ID == alsoID {
		v.also.Identity, known = known[0], known[1:]
	}
	for _, found := range machine.Also {
		nodes := r.pickNodes(found, nil)
		v.also.Nodes = append(v.also.Nodes, nodes...)
		if slices.ContainsFunc(nodes, isRawUSB) {
			maps.Copy(v.also.sysfsEntries, sysfsEntries(found.Device, machine.sysPathOf(found.Device)))
		}
	}
	v.also.rememberFollowed()

	present, unplugged, taken := r.findDevices(machine, known, memory.Own.Histories, v.also)
	v.Devices, v.taken = slices.Concat(present, unplugged), taken
	for i := range v.Devices {
		d := &v.Devices[i]
		d.Holdings = r.holdings(machine, d.ID)
		d.History = r.nextHistory(memory.Own.Histories[d.ID], *d, machine)
		if slices.ContainsFunc(d.Nodes, isRawUSB) {
			d.sysfsEntries = sysfsEntries(d.Found.Device, d.History.SysPath)
		} else if !d.present() {
			d.sysfsEntries = d.awaitedEntry(machine)
		}
	}
	r.decideOffers(&v, len(present), machine, memory)
	return v
}

// findDevices gives each device its identity and its nodes. taken are those that are left to a rule with takeOver.
func (r *Resource) findDevices(machine Machine, known []Identity, histories map[string]History, also Device) (present, unplugged []Device, taken []Identity) {
	var scanned []Identity
	takers := map[string]string{}
	for _, found := range machine.Devices {
		identity := identityOf(found.Device)
		if found.Partition > 0 {
			identity.Address += fmt.Sprint("-part", found.Partition)
		}
		scanned, takers[identity.Address] = append(scanned, identity), machine.takerOf(found, r.pickNodes(found, r.Nodes))
	}
	isHeld := func(id string) bool { return len(r.holdings(machine, id)) > 0 }
	justLeft := func(id string) bool { return histories[id].justLeft(machine.Now) }
	identities, absent := recognizer{distinct: r.Distinct, isHeld: isHeld, justLeft: justLeft, takers: takers}.identify(scanned, known)

	for i, found := range machine.Devices {
		d := r.describe(found, identities[i], also)
		d.newlyFollowed = hasID(known, d.ID) && len(identities[i].Followed) == 0 && len(d.Followed) > 0
		if d.takenBy = takers[d.Address]; d.takenBy != "" && !isHeld(d.ID) && machine.Holdings.Err == nil {
			taken = append(taken, identities[i])
		} else {
			present = append(present, d)
		}
	}
	for i, identity := range absent {
		if i < maxUnplugged || isHeld(identity.ID) {
			unplugged = append(unplugged, Device{Identity: identity})
		}
	}
	return withoutDoubles(present, isHeld), unplugged, taken
}

// withoutDoubles keeps one of the devices that have the same nodes, as the functions of an IOMMU group, the cores of an NPU
// and the nodes of a sound card do. That is the first, unless pods hold others.
func withoutDoubles(devices []Device, isHeld func(id string) bool) []Device {
	served := map[string]bool{}
	for _, d := range devices {
		if d.Usable() && isHeld(d.ID) {
			served[d.Nodes[0].Path] = true
		}
	}
	return slices.DeleteFunc(devices, func(d Device) bool {
		if !d.Usable() || isHeld(d.ID) {
			return false
		}
		isDouble := served[d.Nodes[0].Path]
		served[d.Nodes[0].Path] = true
		return isDouble
	})
}

// decideOffers finds what keeps each of the first so many devices, which are the present ones, from further pods.
func (r *Resource) decideOffers(v *Inventory, count int, machine Machine, memory Memory) {
	present := v.Devices[:count]
	if r.KeepsSeniority() {
		seniority := memory.Seniority
		if seniority.Device != r.Device {
			seniority = Seniority{Device: r.Device}
		}
		var keeps []bool
		v.Seniority, keeps = seniority.rank(present, v.taken, machine)
		for i := range present {
			present[i].passedOver = !keeps[i]
		}
	}
	records := append([]Record{r.Record(*v)}, memory.Others...)
	for i := range present {
		if d := &present[i]; d.Usable() {
			d.rivals = rivalsOf(*d, memory.Others, machine)
			d.Withheld = r.whyWithheld(*d, records, machine)
			if fault := r.faultOf(*d, machine); fault != nil {
				d.Faulty, d.Withheld = true, fault.String()
			}
		}
	}
}

// describe works out what a container gets of a device that is present.
func (r *Resource) describe(found match.Found, identity Identity, also Device) Device {
	d := Device{Identity: identity, Found: found}
	nodes := r.pickNodes(found, r.Nodes)
	hasTTY := slices.ContainsFunc(nodes, func(n Node) bool { return n.Subsystem == "tty" })
	// A stick comes back with its USB node first. That must not stand in for its tty.
	if !slices.ContainsFunc(nodes, d.standsFor) || d.HadTTY && !hasTTY && len(r.Nodes) == 0 {
		return d
	}
	d.HadTTY = hasTTY
	main, err := r.mainNode(nodes)
	if main.Path != r.Path && also.has(r.Path) {
		err = fmt.Errorf("path %s is also the name of a node from also; choose another path", r.Path)
	}
	if err != nil && r.Path != "" {
		d.Err = err
		return d
	}
	if err := r.checkRenames(Device{Nodes: slices.Concat(nodes, also.Nodes), Main: main.Path}); err != nil {
		d.Err = err
		return d
	}
	d.Nodes, d.Main = nodes, main.Path
	d.rememberFollowed()
	return d
}

// standsFor is false for a node that only comes along.
func (d Device) standsFor(node Node) bool { return !isCommon(node.Node) || node.Path == d.Address }

func (d Device) has(nodePath string) bool {
	return slices.ContainsFunc(d.Nodes, func(n Node) bool { return n.Path == nodePath })
}
