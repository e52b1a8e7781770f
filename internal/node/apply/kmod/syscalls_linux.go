package kmod

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

var signatureErrors = []unix.Errno{unix.EKEYREJECTED, unix.ENOKEY, unix.EKEYEXPIRED, unix.EKEYREVOKED, unix.EBADMSG}

// Syscalls changes the running kernel.
type Syscalls struct {
	// Sys is where sysfs is mounted.
	Sys string
	// Keys is the host's /proc/keys. A container's own is masked.
	Keys string
}

// Load inserts a module. As kmod does, it hands the kernel the file where it can, because LoadPin and IMA require that.
func (s Syscalls) Load(f *File, arguments string) error {
	if f.Compression == "" {
		return loadFile(f.Path, arguments, 0)
	}
	if understood, _ := attribute(filepath.Join(s.Sys, "module"), "compression"); understood == f.Compression {
		// The kernel's decompressor refuses some settings, such as xz's default checksum, which a driver image may have used.
		if err := loadFile(f.Path, arguments, unix.MODULE_INIT_COMPRESSED_FILE); !errors.Is(err, unix.EINVAL) {
			return err
		}
	}
	return unix.InitModule(f.Data, arguments)
}

func loadFile(name, arguments string, flags int) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return unix.FinitModule(int(file.Fd()), arguments, flags)
}

// Unload removes a module, and never forces it.
func (Syscalls) Unload(name string) error {
	return unix.DeleteModule(name, unix.O_NONBLOCK)
}
