package apply

import (
	"bytes"
	"compress/gzip"
	"debug/elf"
	"encoding/binary"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// ko writes a module with that modinfo under dir, compressed as its name says.
func (m *machine) ko(dir, file string, info ...string) {
	const headers = 64 + 3*64
	names, modinfo := "\x00.shstrtab\x00.modinfo\x00", strings.Join(info, "\x00")
	var out bytes.Buffer
	var w io.Writer = &out
	var err error
	switch path.Ext(file) {
	case ".gz":
		w = gzip.NewWriter(&out)
	case ".xz":
		w, err = xz.NewWriter(&out)
	case ".zst":
		w, err = zstd.NewWriter(&out)
	}
	m.must(err)
	m.must(binary.Write(w, binary.LittleEndian, elf.Header64{
		Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Type: 1, Version: 1,
		Shoff: 64, Ehsize: 64, Shentsize: 64, Shnum: 3, Shstrndx: 1,
	}))
	m.must(binary.Write(w, binary.LittleEndian, []elf.Section64{
		{},
		{Name: 1, Type: uint32(elf.SHT_STRTAB), Off: headers, Size: uint64(len(names))},
		{Name: 11, Type: uint32(elf.SHT_PROGBITS), Off: uint64(headers + len(names)), Size: uint64(len(modinfo))},
	}))
	_, err = io.WriteString(w, names+modinfo)
	m.must(err)
	if closer, ok := w.(io.Closer); ok {
		m.must(closer.Close())
	}
	m.write(dir, file, out.String())
}

// stock gives the host a small distribution kernel's modules.
func (m *machine) stock() {
	dir := filepath.Join(m.Root, "usr/lib/modules", release)
	m.ko(dir, "kernel/gasket.ko.xz", "parmtype=dma:int")
	m.ko(dir, "kernel/apex.ko.zst", "depends=gasket", "parmtype=level:int", "parmtype=flag:bool", "parm=text:Words", "parmtype=hidden:int")
	m.ko(dir, "kernel/snd-usb.ko.gz", "vermagic=5.15.0 SMP")
	m.ko(dir, "kernel/i915.ko", "parmtype=enable_guc:int")
	m.ko(dir, "kernel/xe.ko")
	m.ko(dir, "kernel/vfio.ko")
	m.ko(dir, "kernel/vfio_iommu_type1.ko", "depends=vfio")
	m.ko(dir, "kernel/vfio-pci.ko", "depends=vfio")
	m.write(dir, "modules.dep", `kernel/gasket.ko.xz:
kernel/apex.ko.zst: kernel/gasket.ko.xz
kernel/snd-usb.ko.gz:
kernel/i915.ko:
kernel/xe.ko:
kernel/vfio.ko:
kernel/vfio_iommu_type1.ko: kernel/vfio.ko
kernel/vfio-pci.ko: kernel/vfio.ko
`)
	m.write(dir, "modules.builtin", "kernel/fs/ext4.ko\n")
	m.write(dir, "modules.softdep", "softdep vfio post: vfio_iommu_type1 vfio_iommu_spapr_tce\n")
	m.write(dir, "modules.alias", `alias pci:v00008086d000046[0-9]6sv* i915
alias pci:v00008086d00009A49sv* i915
alias pci:v00008086d00009A49sv* xe
alias pci:v00008086d0000E20Bsv* xe
`)
	// An absolute link, which must be followed within the host's root.
	m.must(os.Symlink("/usr/lib", filepath.Join(m.Root, "lib")))
}
