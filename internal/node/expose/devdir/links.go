package devdir

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/hwrules/hwrules/internal/node/expose"
)

// syncLinks keeps one resource's links in the directories that all resources share.
func (d Dir) syncLinks(resource *expose.Resource, layout expose.Layout) error {
	err := d.syncSharedDir(expose.USBLinksDir, "*/*", func(existing map[string]string) map[string]string { return wantedLinks(existing, resource, layout) })
	if err != nil || layout.USBListing == nil {
		return err
	}
	// This comes second, so that a program which finds a device also finds its node.
	return d.syncSharedDir(expose.USBListingDir, "*", func(existing map[string]string) map[string]string {
		return layout.USBListing.Wanted(existing, resource)
	})
}

// syncSharedDir replaces the links that fit a glob with those that want makes of them.
func (d Dir) syncSharedDir(dir, glob string, want func(existing map[string]string) map[string]string) error {
	root := filepath.Join(d.Path, dir)
	if err := d.ensureDirectory(root); err != nil {
		return err
	}
	existing, err := readLinks(root, glob)
	if err != nil {
		return err
	}
	wanted := want(existing)
	for name := range existing {
		if wanted[name] == "" {
			if err := os.Remove(filepath.Join(root, name)); err != nil {
				return err
			}
		}
	}
	for name, target := range wanted {
		if existing[name] == target {
			continue
		}
		link := filepath.Join(root, name)
		if err := d.ensureDirectory(filepath.Dir(link)); err != nil {
			return err
		}
		if err := d.create(link, expose.File{Kind: expose.Link, Target: target}); err != nil {
			return err
		}
	}
	return nil
}

// wantedLinks returns the target of every link that the directory should have, by name.
func wantedLinks(existing map[string]string, resource *expose.Resource, layout expose.Layout) map[string]string {
	wanted := map[string]string{}
	// The runtime gives a privileged container each of the host's nodes, and fails unless it finds a link to make it through.
	for _, name := range layout.USBNodes {
		wanted[name] = path.Join(expose.UnservedUSBDir, name)
	}
	if !resource.Follow {
		maps.Copy(wanted, layout.USBLinks)
	}
	for name, target := range existing {
		if !strings.HasPrefix(target, resource.ContainerDir()+"/") && !strings.HasPrefix(target, expose.UnservedUSBDir+"/") {
			wanted[name] = target
		}
	}
	// Another resource's link may be left from a rule that is gone. A resource that follows cannot do without its own.
	if resource.Follow {
		maps.Copy(wanted, layout.USBLinks)
	}
	return wanted
}

func readLinks(root, glob string) (map[string]string, error) {
	names, err := fs.Glob(os.DirFS(root), glob)
	if err != nil {
		return nil, err
	}
	links := map[string]string{}
	for _, name := range names {
		if links[name], err = os.Readlink(filepath.Join(root, name)); err != nil {
			return nil, err
		}
	}
	return links, nil
}

func (d Dir) ensureDirectory(path string) error {
	if err := d.create(path, expose.File{Kind: expose.Directory}); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
