// Command argocd-health prints the health that Argo CD's library gives to the object on standard input.
// Its argument is the script, as it stands in argocd-cm under resource.customizations.health.<kind>.
package main

import (
	"encoding/json"
	"log"
	"os"

	"github.com/argoproj/argo-cd/v3/util/lua"
	"github.com/argoproj/gitops-engine/pkg/health"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: argocd-health SCRIPT <object.json")
	}
	var object unstructured.Unstructured
	if err := json.NewDecoder(os.Stdin).Decode(&object); err != nil {
		log.Fatal(err)
	}
	overrides := lua.ResourceHealthOverrides{lua.GetConfigMapKey(object.GroupVersionKind()): {HealthLua: os.Args[1]}}
	status, err := health.GetResourceHealth(&object, overrides)
	if err != nil {
		log.Fatal(err)
	}
	if err := json.NewEncoder(os.Stdout).Encode(status); err != nil {
		log.Fatal(err)
	}
}
