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

// syncLinks keeps one resource's links in the directory that all resources share.
func (d Dir) syncLinks(resource *expose.Resource, layout expose.Layout) error {
	root := filepath.Join(d.Path, expose.USBLinksDir)
	if err := d.ensureDirectory(root); err != nil {
		return err
	}
	existing, err := readLinks(root)
	if err != nil {
		return err
	}
	wanted := wantedLinks(existing, resource, layout)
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
		if err := d.putInPlace(link, func(staged string) error { return os.Symlink(target, staged) }); err != nil {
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

func readLinks(root string) (map[string]string, error) {
	names, err := fs.Glob(os.DirFS(root), "*/*")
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
