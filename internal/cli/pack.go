package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/spf13/cobra"

	"github.com/hwrules/hwrules/internal/cli/display"
	"github.com/hwrules/hwrules/internal/desired/revision"
	"github.com/hwrules/hwrules/internal/node/bundle"
	"github.com/hwrules/hwrules/internal/release/image"
)

type packFlags struct {
	kernel, image, tarball, firmware, signKey, signCert string
	push                                                bool
}

func newPack() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pack DIR --kernel RELEASE --image REFERENCE (--push | --tarball FILE)",
		Short: "Make a driver image of built modules, and sign them",
		Long: `Check that the modules below DIR were built for a kernel, sign them if a key is given, and make
a driver image for a rule's kernelMappings. It needs no Docker, and pushes with Docker's saved logins.`,
		Example: `  hwrules pack build/ --kernel 6.8.0-51-generic --image registry.example.com/demo:6.8.0-51-generic --push
  hwrules pack build/ --kernel "$(uname -r)" --image demo:1 --tarball demo.tar --sign-key key.pem --sign-cert cert.der`,
		Args: cobra.ExactArgs(1),
	}
	var f packFlags
	cmd.Flags().StringVar(&f.kernel, "kernel", "", "the `release` that the modules are for, as uname -r prints it")
	cmd.Flags().StringVar(&f.image, "image", "", "the image's `reference`, with its tag")
	cmd.Flags().BoolVar(&f.push, "push", false, "push the image to its registry")
	cmd.Flags().StringVar(&f.tarball, "tarball", "", "write the image to this `file`, for ctr images import")
	cmd.Flags().StringVar(&f.firmware, "firmware", "", "a `directory` of firmware, for a rule with firmwarePath: "+packedFirmware)
	cmd.Flags().StringVar(&f.signKey, "sign-key", "", "a `file` with the private key, in PEM")
	cmd.Flags().StringVar(&f.signCert, "sign-cert", "", "a `file` with the key's certificate, in PEM or DER")
	cobra.CheckErr(errors.Join(cmd.MarkFlagRequired("kernel"), cmd.MarkFlagRequired("image")))
	cmd.MarkFlagsOneRequired("push", "tarball")
	cmd.MarkFlagsMutuallyExclusive("push", "tarball")
	cmd.MarkFlagsRequiredTogether("sign-key", "sign-cert")
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) }
	return cmd
}

const packedFirmware = "/firmware"

func (f packFlags) run(cmd *cobra.Command, dir string) error {
	tag, err := name.NewTag(f.image)
	if err != nil {
		return display.Usagef("--image is %q; expected a reference such as registry.example.com/demo:6.8.0. A tag has _ for the + of a kernel's release", f.image)
	}
	if !f.push && f.tarball == "" {
		return display.Usagef("give --push, or --tarball with a file's name")
	}
	modules, err := bundle.Read(os.DirFS(dir), f.kernel)
	if err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	}
	signing, err := f.sign(modules)
	if err != nil {
		return err
	}
	spec, err := f.imageOf(modules)
	if err != nil {
		return err
	}
	destination, err := f.deliver(cmd, spec, tag)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), display.Printable(fmt.Sprintf("%s: %s for %s on %s, %s",
		destination, strings.Join(modules.Names(), ", "), f.kernel, modules.Arch, signing)))
	return err
}

// sign returns a word on what it did.
func (f packFlags) sign(modules *bundle.Bundle) (string, error) {
	if f.signKey == "" && f.signCert == "" {
		return "not signed here", nil
	}
	key, keyErr := os.ReadFile(f.signKey)
	certificate, certificateErr := os.ReadFile(f.signCert)
	if err := errors.Join(keyErr, certificateErr); err != nil {
		return "", err
	}
	signer, err := bundle.NewSigner(key, certificate)
	if err != nil {
		return "", fmt.Errorf("%s and %s: %w", f.signKey, f.signCert, err)
	}
	return "signed", modules.Sign(signer)
}

func (f packFlags) imageOf(modules *bundle.Bundle) (image.Spec, error) {
	spec, files := image.Spec{Arch: modules.Arch}, modules.Files()
	for _, file := range slices.Sorted(maps.Keys(files)) {
		spec.Files = append(spec.Files, image.File{Path: path.Join(revision.DefaultDirName, file), Content: files[file]})
	}
	if f.firmware == "" {
		return spec, nil
	}
	err := fs.WalkDir(os.DirFS(f.firmware), ".", func(file string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			spec.Files = append(spec.Files, image.File{Path: path.Join(packedFirmware, file), Source: path.Join(f.firmware, file)})
			return bundle.CheckPlain(os.DirFS(f.firmware), file)
		}
		return err
	})
	if err != nil {
		return spec, fmt.Errorf("--firmware %s: %w", f.firmware, err)
	}
	return spec, nil
}

// deliver pushes or writes the image, and says where it is.
func (f packFlags) deliver(cmd *cobra.Command, spec image.Spec, tag name.Tag) (string, error) {
	if !f.push {
		var archive bytes.Buffer
		if err := spec.Write(&archive, f.image); err != nil {
			return "", err
		}
		return f.tarball, os.WriteFile(f.tarball, archive.Bytes(), 0o644)
	}
	built, err := spec.Build()
	if err != nil {
		return "", err
	}
	if err := remote.Write(tag, built, remote.WithContext(cmd.Context()), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return "", fmt.Errorf("pushing %s: %w", f.image, err)
	}
	digest, err := built.Digest()
	return f.image + "@" + digest.String(), err
}
