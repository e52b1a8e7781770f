package snippets_test

import (
	"errors"
	"fmt"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/hwrules/hwrules/internal/hardware/sysfs/sysfstest"
	"github.com/hwrules/hwrules/internal/node/reportdir"
	"github.com/hwrules/hwrules/pkg/label"
	"github.com/hwrules/hwrules/test/internal/kubelets"
	"github.com/hwrules/hwrules/test/internal/lab"
)

const firstImage = "registry.example.com/hwrules:0.1.0"

func followQuickStart(r *reader) {
	// The snippet adopts a device from this node's report, so its source and NFD are real.
	_, err := r.StartNFDMaster(r.t.Context())
	lab.Check(r.t, errors.Join(err, r.fleet.AddNode(r.t.Context(), "attic", nil, kubelets.DevicesOnly)))
	_, err = r.Client.CoreV1().Nodes().PatchStatus(r.t.Context(), "attic", fmt.Appendf(nil, `{"status": {"nodeInfo": {"bootID": %q}}}`, reportdir.BootID()))
	lab.Check(r.t, err)
	attic, err := r.StartMachine("attic")
	lab.Check(r.t, err)
	lab.Check(r.t, attic.Plug(sysfstest.USB("1-2", "1209", "00ad")))
	lab.Eventually(r.t, patience, r.NodeLabel("attic", label.Scanned, "true"))

	r.sh(r.take(quickStart))
	r.runs(garage, "coral-usb", firstImage)
	// The kubelet would bring the new Device into the source's volume.
	lab.Eventually(r.t, patience, func() error {
		r.sh(`kubectl get -n hwrules configmap/hwrules-devices --ignore-not-found -o 'jsonpath={.data.devices\.yaml}' >` + attic.DevicesDir + "/devices.yaml")
		return r.NodeLabel("attic", label.DevicePrefix+"printer", "true")()
	})
	r.runs("attic", "printer", firstImage)

	adopted := strings.TrimSpace(r.sh("kubectl get configmaps -n hwrules -l hwrules.io/rules=true,app.kubernetes.io/managed-by!=Helm -o name"))
	r.sh(`KUBE_EDITOR="sed -i '/^ *expose:/i\      workload: {spec: {containers: [{name: edited, image: \"` + editedImage + `\"}]}}'" kubectl edit -n hwrules ` + adopted)
	r.runs("attic", "printer", editedImage)
}

func followClone(r *reader) {
	r.sh(r.take(fromAClone))
	r.runs(garage, "coral-usb", firstImage)

	values, err := yaml.Marshal(map[string]any{"rules": map[string]string{"coral": edited(r.take(readmeRule))}})
	lab.Check(r.t, err)
	r.save("values.yaml", string(values))
	r.sh("make deploy IMAGE=" + firstImage + " RULES=zigbee VALUES=$HOME/values.yaml")
	r.runs(garage, "coral-usb", editedImage)
}

func followRelease(r *reader) {
	const image = "registry.example.com/team/hwrules:v0.2.0@sha256:"
	// One archive is enough here, and the registry has no TLS.
	r.sh("make release REGISTRY=registry.example.com/team VERSION=v0.2.0 PLAIN_HTTP=1 OUT=$HOME DIST=linux_amd64")
	r.sh(strings.Replace(r.take(fromARelease), "oci://", "--plain-http oci://", 1))
	r.runs(garage, "coral-usb", image)
	r.editByHelm("--plain-http oci://registry.example.com/team/charts/hwrules --version 0.2.0 -n hwrules")
	r.sh(r.take(uninstall))
	r.isClean()

	r.sh("cd $HOME; " + r.take(plainRelease))
	r.writeAndEditAConfigMap("hwrules", image)
}

func followChart(r *reader) {
	r.installEditAndUpgrade()
	r.sh(r.take(uninstall))
	r.isClean()
}

func followChartWithHelm3(r *reader) {
	lab.Check(r.t, lab.Installed("helm3"))
	r.link("bin/helm", lab.Root(".tools/helm3/bin/helm"))
	if version := r.sh("helm version --short"); !strings.HasPrefix(version, "v3.") {
		r.t.Fatalf("this is Helm %s", version)
	}
	r.installEditAndUpgrade()
	r.sh("helm uninstall hwrules -n hwrules")
	r.isClean()
}

func (r *reader) installEditAndUpgrade() {
	r.sh(r.take(stepByStep))
	r.sh("kubectl get validatingadmissionpolicy hwrules-node-keys")
	r.sh("kubectl get namespaces -l pod-security.kubernetes.io/enforce=privileged -o name | grep -x namespace/hwrules")
	r.save("values.yaml", r.take(chartValues))
	r.sh("helm upgrade hwrules deploy/chart -n hwrules --reset-then-reuse-values -f $HOME/values.yaml")
	r.runs(garage, "coral-usb", firstImage)
	r.sh("kubectl get configmap hwrules-devices -n hwrules -o yaml | grep 0bda")
	r.editByHelm("deploy/chart -n hwrules")

	r.sh(r.take(upgrade))
	r.runs(garage, "coral-usb", "registry.example.com/hwrules:0.2.0", editedImage)
}

// editByHelm gives an edited rule of the reader's own in place of the shipped one.
func (r *reader) editByHelm(chart string) {
	r.save("coral.yaml", edited(r.take(readmeRule)))
	r.sh("helm upgrade hwrules " + chart + " --reset-then-reuse-values --set 'shippedRules={zigbee}' --set-file rules.coral=$HOME/coral.yaml")
	r.runs(garage, "coral-usb", editedImage)
}

func followNFDValues(r *reader) {
	r.save("your-nfd-values.yaml", "{}")
	r.link("deploy", lab.Root("deploy"))
	r.env = append(r.env, "NFD_CHART="+lab.NFDDeployment("helm/node-feature-discovery"))
	r.sh("kubectl create namespace " + lab.NFDNamespace)
	r.sh("cd $HOME; " + r.take(nfdValues))
	r.hasOnlyTheSidecar()

	r.save("coral.yaml", r.take(readmeRule))
	r.sh("helm upgrade hwrules deploy/chart -n " + lab.NFDNamespace + " --reset-then-reuse-values --set-file rules.coral=$HOME/coral.yaml")
	r.runs(garage, "coral-usb", firstImage)
	r.editByHelm("deploy/chart -n " + lab.NFDNamespace)
}
