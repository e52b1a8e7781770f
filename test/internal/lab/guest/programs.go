package guest

import (
	"context"
	"debug/elf"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/hwrules/hwrules/internal/release/image"
	"github.com/hwrules/hwrules/test/internal/lab"
)

const (
	// ProgramsImage is there after ImportPrograms. It is BusyboxImage with Debian 13's NUT, rtl_test, pyserial, dfu-util and lsusb.
	ProgramsImage = "lab.test/programs:1"
	// HouseholdImage is there after ImportHouseholdPrograms. It is BusyboxImage with Debian 13's aplay, v4l2-ctl, sg_inq and i2cdetect.
	HouseholdImage = "lab.test/household:1"
	// LauncherImage is there after ImportLauncher. It is BusyboxImage with QEMU 10.
	LauncherImage = "lab.test/launcher:1"
	// ProgramsUser is the id of the user nut in ProgramsImage.
	ProgramsUser = 1234

	libraryDir = "usr/lib/x86_64-linux-gnu"
	loader     = "usr/lib64/ld-linux-x86-64.so.2"
)

// programFiles are the parts of the packages that run. An emulator imports the whole too slowly.
var programFiles = []string{
	"usr/bin/lsusb", "usr/bin/rtl_test", "usr/bin/dfu-util",
	"usr/bin/upsc", "usr/sbin/upsd", "usr/sbin/upsdrvctl", "usr/lib/nut/upsd", "usr/lib/nut/usbhid-ups", "etc/nut/upsd.*",
	"usr/bin/python3", "usr/lib/python3/dist-packages/serial/*.py",
}

// pythonFiles are those of the standard library that pyserial needs.
var pythonFiles = []string{
	"os.py", "struct.py", "__future__.py", "linecache.py", "keyword.py", "operator.py", "reprlib.py", "lib-dynload/termios.*",
	"collections/__init__.py", "importlib/__init__.py", "encodings/__init__.py", "encodings/aliases.py", "encodings/utf_8.py",
}

// nutSetup is what the package's installer and NUT's manual have one write.
var nutSetup = []image.File{
	{Path: "/etc/passwd", Content: fmt.Appendf(nil, "root:x:0:0::/:/bin/sh\nnut:x:%d:%[1]d::/:/bin/sh\n", ProgramsUser)},
	{Path: "/etc/group", Content: fmt.Appendf(nil, "root:x:0:\nnut:x:%d:\n", ProgramsUser)},
	{Path: "/etc/nut/nut.conf", Content: []byte("MODE=standalone\n")},
	{Path: "/etc/nut/ups.conf", Content: []byte("[ups]\ndriver = usbhid-ups\nport = auto\n")},
}

var householdFiles = []string{
	"usr/bin/v4l2-ctl", "usr/bin/sg_inq", "usr/sbin/i2cdetect",
	"usr/bin/aplay", "usr/share/alsa/alsa.conf", "usr/share/alsa/cards/aliases.conf", "usr/share/alsa/ctl/*", "usr/share/alsa/pcm/*",
}

// ImportPrograms gives the guest ProgramsImage.
func (g *Guest) ImportPrograms(ctx context.Context) error {
	patterns := slices.Clone(programFiles)
	for _, file := range pythonFiles {
		patterns = append(patterns, "usr/lib/python3.*/"+file)
	}
	return g.importDebianFiles(ctx, ProgramsImage, programs{"usb-programs", patterns}, nutSetup)
}

// ImportHouseholdPrograms gives the guest HouseholdImage.
func (g *Guest) ImportHouseholdPrograms(ctx context.Context) error {
	// ALSA's mixer looks this group up, as it is in any distribution's image. The pod's user need not be in it.
	return g.importDebianFiles(ctx, HouseholdImage, programs{"usb-programs", householdFiles}, []image.File{{Path: "/etc/group", Content: []byte("audio:x:29:\n")}})
}

// ImportLauncher gives the guest LauncherImage.
func (g *Guest) ImportLauncher(ctx context.Context) error {
	return g.importDebianFiles(ctx, LauncherImage, programs{qemu10.tools, []string{"usr/bin/qemu-system-x86_64", "usr/share/seabios/bios-256k.bin", "usr/share/qemu/kvmvapic.bin"}}, nil)
}

func (g *Guest) importDebianFiles(ctx context.Context, imageName string, from programs, setup []image.File) error {
	if err := lab.Installed(from.tools); err != nil {
		return err
	}
	root := lab.Root(".tools", from.tools, "root")
	names, err := withLibraries(root, append([]string{loader}, from.files...))
	if err != nil {
		return err
	}
	spec, err := Busybox()
	if err != nil {
		return err
	}
	spec.Files = slices.DeleteFunc(spec.Files, func(applet image.File) bool { return slices.Contains(names, applet.Path) })
	spec.Files = slices.Concat(spec.Files, setup, []image.File{{Path: "/lib", Link: "usr/lib"}, {Path: "/lib64", Link: "usr/lib64"}})
	for _, name := range names {
		spec.Files = append(spec.Files, image.File{Path: name, Source: filepath.Join(root, name)})
	}
	return g.Import(ctx, imageName, spec)
}

// withLibraries returns the files below root that fit the patterns, and the libraries that those load.
func withLibraries(root string, patterns []string) (names []string, err error) {
	for _, pattern := range patterns {
		matches, _ := fs.Glob(os.DirFS(root), pattern)
		if len(matches) == 0 {
			return nil, fmt.Errorf("%s has no %s", root, pattern)
		}
		names = append(names, matches...)
	}
	for i := 0; i < len(names); i++ {
		program, err := elf.Open(filepath.Join(root, names[i]))
		if err != nil {
			continue // It is text.
		}
		libraries, err := program.ImportedLibraries()
		_ = program.Close()
		if err != nil {
			return nil, err
		}
		for _, library := range libraries {
			if name := path.Join(libraryDir, library); !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names, nil
}
