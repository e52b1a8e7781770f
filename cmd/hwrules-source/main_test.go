package main

import (
	"os/exec"
	"strings"
	"testing"
)

// The source runs on every node, and each of these would add megabytes to its memory.
func TestLinksNothingHeavy(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil || !strings.Contains(string(out), "internal/node/source") {
		t.Fatalf("go list: %v\n%s", err, out)
	}
	for _, pkg := range strings.Fields(string(out)) {
		for _, heavy := range []string{"k8s.io/client-go", "k8s.io/api/", "k8s.io/apimachinery/pkg/runtime", "github.com/google/cel-go", "google.golang.org/"} {
			if strings.HasPrefix(pkg, heavy) {
				t.Errorf("links %s", pkg)
			}
		}
	}
}
