package revision

import (
	"strings"
	"testing"
)

// stored is a DaemonSet's annotation as releases have written it, with the nulls and empty objects of older Kubernetes types.
const stored = `{"rule":"coral","driver":{"kernel":"6.1.0","modules":[{"name":"apex","parameters":{"a":"1"}}],"image":"gasket:1"},` +
	`"workload":{"metadata":{"creationTimestamp":null},"spec":{"containers":[{"name":"c","image":"app","resources":{}}]}},"waitFor":["base"]}`

const storedID = "084888d13f"

func TestStoredContentStillOpens(t *testing.T) {
	rev, err := Parse(stored, storedID)
	if err != nil {
		t.Fatal(err)
	}
	if rev.Driver.Modules[0].Parameters["a"] != "1" || rev.Workload.Spec.Containers[0].Image != "app" || rev.StartsAfter[0] != "base" {
		t.Errorf("read %+v", rev.Content)
	}
}

func TestEditedContentIsRefused(t *testing.T) {
	for _, edited := range []string{strings.Replace(stored, "gasket:1", "gasket:2", 1), "", "{"} {
		if _, err := Parse(edited, storedID); err == nil {
			t.Errorf("%q passed for revision %s", edited, storedID)
		}
	}
}
