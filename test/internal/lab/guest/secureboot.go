package guest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/hwrules/hwrules/test/internal/lab"
)

func (m *Machine) firmwareFile(name string) string {
	return lab.Root(".tools", m.OS.extra.tools, "root/usr", name)
}

func (m *Machine) secureBootArgs() []string {
	return []string{
		"-global", "driver=cfi.pflash01,property=secure,value=on",
		"-drive", "if=pflash,format=raw,readonly=on,file=" + m.firmwareFile("share/OVMF/OVMF_CODE_4M.secboot.fd"),
		// The enrolled keys last for as long as QEMU runs.
		"-drive", "if=pflash,format=raw,snapshot=on,file=" + m.firmwareFile("share/OVMF/OVMF_VARS_4M.ms.fd"),
		"-drive", "if=none,id=efi,format=raw,readonly=on,file=fat:" + m.file("efi"),
		"-device", "virtio-blk-pci,addr=05.0,drive=efi,bootindex=0",
		"-chardev", "socket,id=console,server=on,wait=off,logfile=/dev/stdout,logappend=on,path=" + m.file("console.sock"),
		"-serial", "chardev:console",
	}
}

// makeEFIPartition lays out Debian's signed boot chain, in a directory that QEMU shows as a disk.
func (m *Machine) makeEFIPartition(kernelArgs string) error {
	dir := m.file("efi")
	errs := []error{os.MkdirAll(filepath.Join(dir, "EFI/BOOT"), 0o755), os.MkdirAll(filepath.Join(dir, "EFI/debian"), 0o755)}
	for name, source := range map[string]string{
		"EFI/BOOT/BOOTX64.EFI": m.firmwareFile("lib/shim/shimx64.efi.signed"),
		"EFI/BOOT/mmx64.efi":   m.firmwareFile("lib/shim/mmx64.efi.signed"),
		"EFI/BOOT/grubx64.efi": m.firmwareFile("lib/grub/x86_64-efi-signed/grubx64.efi.signed"),
		"vmlinuz":              m.kernelImage(),
		"initrd":               m.file("initramfs.cpio"),
	} {
		errs = append(errs, cp(source, filepath.Join(dir, name)))
	}
	menu := fmt.Appendf(nil, "linux /vmlinuz %s\ninitrd /initrd\nboot\n", kernelArgs)
	return errors.Join(append(errs, os.WriteFile(filepath.Join(dir, "EFI/debian/grub.cfg"), menu, 0o644))...)
}

// Prompt is a text on the console, and the keys that answer it.
type Prompt struct{ Text, Keys string }

// RebootAndAnswer reboots SecureBoot, and answers each prompt in turn as someone at its console would.
func (m *Machine) RebootAndAnswer(ctx context.Context, prompts ...Prompt) error {
	console, err := net.Dial("unix", m.file("console.sock"))
	if err != nil {
		return err
	}
	defer func() { _ = console.Close() }()
	// The log has the same text, but the guest stalls unless it is read here too.
	go func() { _, _ = io.Copy(io.Discard, console) }()

	seen := len(m.QEMU.Log())
	if _, err := m.Exec(ctx, "systemctl", "reboot", "--no-block"); err != nil {
		return err
	}
	for _, prompt := range prompts {
		err := lab.Poll(ctx, bootTimeout, func() error {
			since := m.QEMU.Log()[seen:]
			before, _, shown := strings.Cut(since, prompt.Text)
			if !shown {
				return fmt.Errorf("the console has not shown %q, and ends in %q", prompt.Text, since[max(0, len(since)-1000):])
			}
			seen += len(before) + len(prompt.Text)
			return nil
		})
		if err == nil {
			_, err = io.WriteString(console, prompt.Keys)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
