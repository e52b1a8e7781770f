// Command image builds hwrules' container image for `make image`. Run it from the repository's root.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/hwrules/hwrules/internal/release/image"
)

type options struct {
	name, version, arches, out string
	push                       bool
}

func main() {
	var o options
	flag.StringVar(&o.name, "name", "hwrules:dev", "the image's name and tag")
	flag.StringVar(&o.version, "version", "dev", "the version that the programs report")
	flag.StringVar(&o.arches, "arch", "amd64,arm64", "architectures, separated by commas")
	flag.StringVar(&o.out, "out", "dist", "the directory for tarballs")
	flag.BoolVar(&o.push, "push", false, "push one multi-architecture image, with Docker's or Podman's saved login, instead of writing tarballs")
	flag.Parse()
	if err := run(o, compile); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run(o options, compile func(dir, arch, version string) error) error {
	tag, err := name.NewTag(o.name, name.WithDefaultRegistry(""))
	if err != nil {
		return err
	}
	if o.push && tag.RegistryStr() == "" {
		return fmt.Errorf("%s names no registry to push to; expected a name like registry.example.com/hwrules:v1", o.name)
	}
	work, err := os.MkdirTemp("", "hwrules-image-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(work) }()

	var specs []image.Spec
	for arch := range strings.SplitSeq(o.arches, ",") {
		dir := filepath.Join(work, arch)
		if err := compile(dir, arch, o.version); err != nil {
			return fmt.Errorf("compiling for %s: %w", arch, err)
		}
		specs = append(specs, image.Hwrules(dir, arch, o.version))
	}
	if o.push {
		return push(tag, specs)
	}
	for _, spec := range specs {
		if err := save(spec, o.name, o.out); err != nil {
			return err
		}
	}
	return nil
}

func compile(dir, arch, version string) error {
	cmd := exec.Command("go", "build", image.LinkerFlags(version), "-o", dir+"/")
	// With GOFLAGS=-trimpath=false, the build reuses what tests and `go install` have compiled.
	if !strings.Contains(os.Getenv("GOFLAGS"), "-trimpath") {
		cmd.Args = append(cmd.Args, "-trimpath")
	}
	for _, program := range image.Programs {
		cmd.Args = append(cmd.Args, "./cmd/"+program)
	}
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch)
	cmd.Stderr = os.Stderr
	return cmd.Run()
}

func save(spec image.Spec, reference, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	file, err := os.Create(filepath.Join(dir, "hwrules-image-"+spec.Arch+".tar"))
	if err != nil {
		return err
	}
	if err := errors.Join(spec.Write(file, reference), file.Close()); err != nil {
		return err
	}
	fmt.Printf("wrote %s to %s\n", reference, file.Name())
	return nil
}
