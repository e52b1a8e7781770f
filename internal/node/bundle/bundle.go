// Package bundle checks and signs built kernel modules, and lays them out as a driver image has them.
// A build on a node and `hwrules pack` both end here.
package bundle

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hwrules/hwrules/internal/node/apply/kmod"
)

// Bundle is a set of modules for one kernel.
type Bundle struct {
	Kernel string
	// Arch is the modules' architecture, as Kubernetes names it.
	Arch string
	// Modules are sorted by name.
	Modules []*kmod.File
}

// MaxSize bounds a bundle's modules together, once unpacked, since all are held in memory.
const MaxSize int64 = 2 << 30

// ErrNoModules means that a directory has no module's file.
var ErrNoModules = errors.New("there is no .ko file")

// Read collects the modules below a directory, and checks that all are for that kernel. It follows links to files, as far as dir does.
func Read(dir fs.FS, kernel string) (*Bundle, error) {
	byName := map[string]*kmod.File{}
	room := MaxSize
	err := fs.WalkDir(dir, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !kmod.IsModuleFile(name) {
			return err
		}
		module, err := readModule(dir, name, room)
		if err != nil {
			return err
		}
		room -= int64(len(module.Data))
		if other := byName[module.Name]; other != nil && !slices.Equal(other.Data, module.Data) {
			return fmt.Errorf("%s and %s are different builds of module %s; keep one", other.Path, name, module.Name)
		}
		byName[module.Name] = module
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(byName) == 0 {
		return nil, ErrNoModules
	}
	b := &Bundle{Kernel: kernel}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		b.Modules = append(b.Modules, byName[name])
	}
	b.Arch = b.Modules[0].Arch
	return b, b.check()
}

func readModule(dir fs.FS, name string, room int64) (*kmod.File, error) {
	if err := CheckPlain(dir, name); err != nil {
		return nil, err
	}
	tooLarge := fmt.Errorf("with %s, the modules have more than %d GiB; strip their debugging information", name, MaxSize>>30)
	if info, err := fs.Stat(dir, name); err == nil && info.Size() > room {
		return nil, tooLarge
	}
	data, err := fs.ReadFile(dir, name)
	if err != nil {
		return nil, err
	}
	module, err := kmod.Parse(name, data)
	if err != nil {
		return nil, fmt.Errorf("%s is not a kernel module: %w", name, err)
	}
	if int64(len(module.Data)) > room {
		return nil, tooLarge
	}
	return module, nil
}

// CheckPlain refuses a pipe or a device, whose reading might never end, and a link that leads to no file.
func CheckPlain(dir fs.FS, name string) error {
	info, err := fs.Stat(dir, name)
	if err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is no plain file, nor a link to one", name)
	}
	return err
}

func (b *Bundle) check() error {
	for _, module := range b.Modules {
		switch {
		case module.Kernel == "":
			return fmt.Errorf("%s is not a kernel module: it does not say which kernel it is for", module.Path)
		case module.Kernel != b.Kernel:
			return fmt.Errorf("%s was built for kernel %s, not %s; build it against that kernel's headers", module.Path, module.Kernel, b.Kernel)
		case module.Arch != b.Arch:
			return fmt.Errorf("%s is for %s, and %s for %s; keep one architecture", b.Modules[0].Path, b.Arch, module.Path, module.Arch)
		}
	}
	return nil
}

// Names returns the modules' names.
func (b *Bundle) Names() []string {
	var names []string
	for _, module := range b.Modules {
		names = append(names, module.Name)
	}
	return names
}

// Sign signs every module, in place of any signature that it had.
func (b *Bundle) Sign(signer *Signer) error {
	for _, module := range b.Modules {
		signed, err := signer.Sign(module.Data)
		if err != nil {
			return fmt.Errorf("signing %s: %w", module.Path, err)
		}
		module.Data = signed
	}
	return nil
}

// Files returns what a driver image holds below its dirName, by path: the modules uncompressed, and depmod's lists of their
// aliases and soft dependencies. There is no modules.dep, since that would have to name the host's modules too.
func (b *Bundle) Files() map[string][]byte {
	dir := path.Join("lib/modules", b.Kernel)
	files := map[string][]byte{}
	var aliases, softdeps strings.Builder
	for _, module := range b.Modules {
		files[path.Join(dir, "extra", module.Name+".ko")] = module.Data
		for _, alias := range module.Aliases {
			fmt.Fprintf(&aliases, "alias %s %s\n", alias, module.Name)
		}
		for _, softdep := range module.Softdeps {
			fmt.Fprintf(&softdeps, "softdep %s %s\n", module.Name, softdep)
		}
	}
	files[path.Join(dir, "modules.alias")] = []byte(aliases.String())
	files[path.Join(dir, "modules.softdep")] = []byte(softdeps.String())
	return files
}
