package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

func checkImage(t *testing.T, image, arch string) (string, error) {
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/rule.yaml", fmt.Appendf(nil, `{apiVersion: hwrules.io/v1alpha1, kind: Rule, metadata: {name: demo}, spec: {when: "true",
  driver: {modules: [{name: demo}], kernelMappings: [{regexp: ., image: %q}]}}}`, image), 0o644))
	must(t, os.WriteFile(dir+"/nodes", fmt.Appendf(nil, "---\n{kind: Node, metadata: {name: worker}, status: {nodeInfo: {kernelVersion: 6.1.0, architecture: %q}}}", arch), 0o644))
	return execute("plan", "-f", dir+"/rule.yaml", "--nodes", dir+"/nodes", "--check-images")
}

func TestAnIndexServesItsArchitecturesAndANodeThatNamesNone(t *testing.T) {
	image := startRegistry(t) + "/demo:1"
	forARM, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: "arm64"})
	must(t, err)
	reference, err := name.ParseReference(image)
	must(t, err)
	entry := mutate.IndexAddendum{Add: forARM, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "arm64"}}}
	must(t, remote.WriteIndex(reference, mutate.AppendManifests(empty.Index, entry)))

	for arch, says := range map[string]string{"": "No node would be left", "arm64": "No node would be left", "amd64": "has no image for amd64"} {
		if output, err := checkImage(t, image, arch); (err != nil) != (arch == "amd64") || !strings.Contains(output, says) {
			t.Errorf("on %q: %v\n%s", arch, err, output)
		}
	}
}

func TestARegistryThatDoesNotSayIsNoMissingDriver(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	for _, status := range []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusTooManyRequests} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/v2/" {
				w.WriteHeader(status)
			}
		}))
		t.Cleanup(server.Close)
		output, err := checkImage(t, server.Listener.Addr().String()+"/demo:1", "amd64")
		if err == nil || !strings.Contains(err.Error(), "could not be checked") || !strings.Contains(output, fmt.Sprint(status)) || strings.Contains(output, "without a driver") {
			t.Errorf("after %d: %v\n%s", status, err, output)
		}
	}
}
