package kmod

import (
	"os"

	"golang.org/x/sys/unix"
)

// Syscalls changes the running kernel.
type Syscalls struct{}

// Load inserts a module.
func (Syscalls) Load(f *File, arguments string) error {
	if f.Compressed {
		return unix.InitModule(f.Data, arguments)
	}
	// Load from a file descriptor where possible, because LoadPin and IMA require it.
	file, err := os.Open(f.Path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return unix.FinitModule(int(file.Fd()), arguments, 0)
}

// Unload removes a module, and never forces it.
func (Syscalls) Unload(name string) error {
	return unix.DeleteModule(name, unix.O_NONBLOCK)
}
