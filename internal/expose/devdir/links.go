package devdir

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/hwrules/hwrules/internal/expose"
	"github.com/hwrules/hwrules/internal/host"
)

// syncLinks keeps one resource's links in the directory that all resources share.
func (d Dir) syncLinks(resource *expose.Resource, wanted map[string]string) error {
	root := filepath.Join(d.Path, expose.USBLinksDir)
	if err := d.ensureDirectory(root); err != nil {
		return err
	}
	names, err := fs.Glob(os.DirFS(root), "*/*")
	if err != nil {
		return err
	}
	existing := map[string]string{}
	for _, name := range names {
		target, err := os.Readlink(filepath.Join(root, name))
		if err != nil {
			return err
		}
		ours := strings.HasPrefix(target, path.Join(host.DevDir, resource.Resource)+"/")
		if !ours || target == wanted[name] {
			existing[name] = target
		} else if err := os.Remove(filepath.Join(root, name)); err != nil {
			return err
		}
	}
	for name, target := range wanted {
		// Another resource's link may be left from a rule that is gone. Only a resource that follows depends on its own.
		if other, taken := existing[name]; other == target || taken && !resource.Follow {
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

func (d Dir) ensureDirectory(path string) error {
	if err := d.create(path, expose.File{Kind: expose.Directory}); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
