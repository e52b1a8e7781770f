package install

import (
	"context"
	"io"
	"log"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"sigs.k8s.io/yaml"

	"github.com/hwrules/hwrules/internal/release/image"
	"github.com/hwrules/hwrules/test/internal/lab"
	"github.com/hwrules/hwrules/test/internal/lab/guest"
)

// SlowNFDValues is a file of chart values that lets NFD start on an emulated node.
var SlowNFDValues = lab.Root("test/internal/install/slow-nfd.yaml")

// Registry serves an empty registry on the lab's loopback until the test ends, and returns its port.
func Registry(t *testing.T) (port string) {
	t.Helper()
	lab.Check(t, lab.Isolated())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	address, err := url.Parse(server.URL)
	lab.Check(t, err)
	return address.Port()
}

// QuickBuild returns variables with which `make deploy` reuses what the tests have compiled, even under another HOME.
func QuickBuild(t *testing.T) []string {
	t.Helper()
	env := []string{"ARCH=amd64", "GOFLAGS=-trimpath=false"}
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOPROXY"} {
		value, err := lab.Output(exec.Command("go", "env", name))
		lab.Check(t, err)
		env = append(env, name+"="+strings.TrimSpace(value))
	}
	return env
}

// ImportWholeNFD stands for pulling the image that NFD's chart names. It holds the master and the collector too.
func ImportWholeNFD(ctx context.Context, g *guest.Guest) error {
	var chart struct {
		AppVersion string
		Image      struct{ Repository string }
	}
	for _, file := range []string{"Chart.yaml", "values.yaml"} {
		text, err := os.ReadFile(lab.NFDDeployment("helm/node-feature-discovery", file))
		if err != nil {
			return err
		}
		if err := yaml.Unmarshal(text, &chart); err != nil {
			return err
		}
	}
	spec := image.Spec{Config: v1.Config{Env: []string{"PATH=/usr/bin"}, User: "65534:65534"}}
	for _, program := range []string{"nfd-worker", "nfd-master", "nfd-gc"} {
		spec.Files = append(spec.Files, image.File{Path: "/usr/bin/" + program, Source: lab.Tool(program)})
	}
	return g.Import(ctx, chart.Image.Repository+":"+chart.AppVersion, spec)
}
