package plan

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// imageFor is an image as one architecture would pull it.
type imageFor struct{ reference, arch string }

// check asks the image's registry for it. A node that reports no architecture takes any image.
func (i imageFor) check(ctx context.Context) error {
	reference, err := name.ParseReference(i.reference)
	if err != nil {
		return fmt.Errorf("%s is not a valid reference", i.reference)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	// The keychain has the logins that Docker or Podman has saved.
	platform := v1.Platform{OS: "linux", Architecture: i.arch}
	found, err := remote.Get(reference, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain), remote.WithPlatform(platform))
	if refusal, ok := errors.AsType[*transport.Error](err); ok && refusal.StatusCode == http.StatusNotFound {
		return fmt.Errorf("the registry has no image %s", i.reference)
	}
	if err != nil {
		return fmt.Errorf("%s cannot be checked: %w", i.reference, err)
	}
	var config *v1.ConfigFile
	forArch, err := found.Image()
	if err == nil {
		config, err = forArch.ConfigFile()
	}
	if err != nil {
		return fmt.Errorf("%s cannot be used on %s: %w", i.reference, i.arch, err)
	}
	if i.arch != "" && config.Architecture != i.arch {
		return fmt.Errorf("%s is for %s, not %s", i.reference, config.Architecture, i.arch)
	}
	return nil
}
