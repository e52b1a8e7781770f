package kmod

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// File is a module, read and decompressed.
type File struct {
	// Name is the kernel's name for it, which need not be its file's.
	Name string
	Path string
	// Compression is the file's format as /sys/module/compression names it, or "".
	Compression string
	Data        []byte
	// Kernel is the release that it was built for.
	Kernel string
	// Arch is its architecture as Kubernetes names it, or as ELF does for a rare one.
	Arch string
	// Depends, Aliases and Softdeps are what it declares for depmod.
	Depends, Aliases, Softdeps []string
	// Firmware names the files that it may ask for.
	Firmware []string
	// Parameters are those it declares, sorted.
	Parameters []string
	// stripped says that the module has parameters but no symbols for them, so Parameters may be incomplete.
	stripped bool
}

var compressions = map[string]string{".gz": "gzip", ".xz": "xz", ".zst": "zstd"}

var architectures = map[elf.Machine]string{
	elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64", elf.EM_ARM: "arm", elf.EM_PPC64: "ppc64le", elf.EM_RISCV: "riscv64", elf.EM_S390: "s390x",
}

// Read reads a module that the index has.
func (x *Index) Read(name string) (*File, error) {
	shown := path.Join(x.dir, x.files[name])
	file, err := securejoin.SecureJoin(x.root, shown)
	if err != nil {
		return nil, err
	}
	var f *File
	data, err := os.ReadFile(file)
	if err == nil {
		f, err = Parse(shown, data)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the module %s: %w; install or build it again", shown, err)
	}
	f.Path = file
	return f, nil
}

// IsModuleFile reports whether a file is named like a module.
func IsModuleFile(name string) bool { return nameOf(name) != "" }

// Parse reads a module from its file's path and content.
func Parse(file string, data []byte) (*File, error) {
	f := &File{Name: nameOf(file), Path: file, Compression: compressions[path.Ext(file)]}
	var err error
	if f.Data, err = decompress(data, f.Compression, maxUnpacked); err != nil {
		return nil, err
	}
	return f, f.inspect()
}

// maxUnpacked has room for amdgpu with its debugging information.
const maxUnpacked = 1 << 30

func decompress(data []byte, compression string, limit int64) ([]byte, error) {
	var reader io.Reader
	var err error
	switch compression {
	case "gzip":
		reader, err = gzip.NewReader(bytes.NewReader(data))
	case "xz":
		reader, err = xz.NewReader(bytes.NewReader(data))
	case "zstd":
		decoder, err := zstd.NewReader(bytes.NewReader(data), zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		defer decoder.Close()
		reader = decoder
	default:
		return data, nil
	}
	if err != nil {
		return nil, err
	}
	data, err = io.ReadAll(io.LimitReader(reader, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("it unpacks to more than %d MiB", limit>>20)
	}
	return data, err
}

func (f *File) inspect() error {
	object, err := elf.NewFile(bytes.NewReader(f.Data))
	if err != nil {
		return err
	}
	f.Arch = cmp.Or(architectures[object.Machine], object.Machine.String())
	var info []byte
	if section := object.Section(".modinfo"); section != nil {
		if info, err = section.Data(); err != nil {
			return err
		}
	}
	for entry := range strings.SplitSeq(string(info), "\x00") {
		switch key, value, _ := strings.Cut(entry, "="); key {
		case "name":
			// It becomes part of paths in sysfs.
			if CheckName(value) == nil {
				f.Name = Name(value)
			}
		case "vermagic":
			f.Kernel, _, _ = strings.Cut(value, " ")
		case "depends":
			f.Depends = strings.FieldsFunc(Name(value), func(r rune) bool { return r == ',' })
		case "alias":
			f.Aliases = append(f.Aliases, value)
		case "firmware":
			f.Firmware = append(f.Firmware, value)
		case "softdep":
			f.Softdeps = append(f.Softdeps, value)
		case "parm", "parmtype":
			name, _, _ := strings.Cut(value, ":")
			f.Parameters = append(f.Parameters, Name(name))
		}
	}

	// A parameter with its own setter and no description shows only as a symbol.
	f.stripped = object.Section("__param") != nil
	symbols, _ := object.Symbols() // Without a symbol table it is stripped.
	for _, symbol := range symbols {
		if name, ok := strings.CutPrefix(symbol.Name, "__param_str_"); ok {
			f.Parameters, f.stripped = append(f.Parameters, name), false
		}
	}
	slices.Sort(f.Parameters)
	f.Parameters = slices.Compact(f.Parameters)
	return nil
}

// Accepts reports whether the module may know a parameter. The kernel ignores an unknown one, with only a log line.
func (f *File) Accepts(parameter string) bool {
	return f.stripped || slices.Contains(f.Parameters, parameter) || parameter == "dyndbg" || parameter == "async_probe"
}
