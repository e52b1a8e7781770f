package plan

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// imageFor is an image as one architecture would pull it.
type imageFor struct{ reference, arch string }

// errUnchecked marks an answer that says nothing of the image, as when the registry wants a login or limits requests.
var errUnchecked = errors.New("cannot be checked")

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
	if err != nil || i.arch == "" {
		return i.explain(err)
	}
	if found.MediaType.IsIndex() {
		index, err := v1.ParseIndexManifest(bytes.NewReader(found.Manifest))
		if err != nil {
			return i.explain(err)
		}
		// An entry without a platform may be for any.
		fits := func(entry v1.Descriptor) bool { return entry.Platform == nil || entry.Platform.Satisfies(platform) }
		if !slices.ContainsFunc(index.Manifests, fits) {
			return fmt.Errorf("%s has no image for %s", i.reference, i.arch)
		}
	}
	forArch, err := found.Image()
	if err != nil {
		return i.explain(err)
	}
	config, err := forArch.ConfigFile()
	if err == nil && config.Architecture != i.arch {
		return fmt.Errorf("%s is for %s, not %s", i.reference, config.Architecture, i.arch)
	}
	return i.explain(err)
}

// explain takes only a 404 as proof that the image is missing.
func (i imageFor) explain(err error) error {
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[*transport.Error](err); ok && refusal.StatusCode == http.StatusNotFound {
		return fmt.Errorf("the registry has no image %s", i.reference)
	}
	return fmt.Errorf("%s %w: %w", i.reference, errUnchecked, err)
}
