// Package devdir keeps the host's /dev/hwrules in step with a resource's devices. It needs CAP_MKNOD, and no other privilege.
package devdir

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/hwrules/hwrules/internal/node/expose"
)

// Dir is the host's /dev/hwrules.
type Dir struct {
	// Path is where this process finds it.
	Path string
	// DistinctPath is where it finds the host's protocol.DistinctDir, which only a distinct rule needs.
	DistinctPath string
	// Mknod is unix.Mknod, but for tests that run without the capability.
	Mknod func(path string, mode uint32, device int) error
}

// Update brings a resource's files in line with a scan, and returns its inventory.
// What must outlast this process is in the directory, so a restarted or upgraded plugin carries on where the last one stopped.
func (d Dir) Update(resource *expose.Resource, machine expose.Machine) (expose.Inventory, error) {
	// Anyone can open the nodes, so only root may reach them on the host.
	if err := os.Chmod(d.Path, 0o700); err != nil {
		return expose.Inventory{}, err
	}
	// Every resource's plugin writes here, and a rule's old and new pods may overlap.
	lock := flock.New(filepath.Join(d.Path, ".lock"))
	if err := lock.Lock(); err != nil {
		return expose.Inventory{}, fmt.Errorf("locking %s: %w", d.Path, err)
	}
	defer func() { _ = lock.Close() }()

	memory, err := d.readMemory(resource)
	if err != nil {
		return expose.Inventory{}, err
	}
	inventory := resource.Inventory(machine, memory)
	layout := resource.Layout(inventory)
	if err := d.syncFiles(resource.Resource, layout.Files); err != nil {
		return expose.Inventory{}, err
	}
	if err := d.syncLinks(resource, layout); err != nil {
		return expose.Inventory{}, err
	}
	return inventory, d.writeMemory(resource, inventory)
}

// Peek returns the inventory that Update would, and writes nothing.
func (d Dir) Peek(resource *expose.Resource, machine expose.Machine) (expose.Inventory, error) {
	memory, err := d.readMemory(resource)
	return resource.Inventory(machine, memory), err
}
