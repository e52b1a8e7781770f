# What applies a Git repository, and judges the result.

# These are thousands of packages that run for a minute, so compiling fast matters more than running fast.
go_build_quickly() { go build -gcflags 'all=-N -l -dwarf=false' -ldflags '-s -w' "$@"; }

build_flux() {
	cd "$root/test/gitops/flux"
	go_build_quickly -o "$1/bin/" tool
	for controller in source kustomize; do
		mkdir -p "$1/crds"
		cp --no-preserve=mode "$(go list -m -f '{{.Dir}}' "github.com/fluxcd/$controller-controller")"/config/crd/bases/*.yaml "$1/crds"
	done
}

install_flux() { once flux "$(cksum <"$root/test/gitops/flux/go.mod")" build_flux; }

build_argocd() { (cd "$root/test/gitops/argocd" && go_build_quickly -o "$1/bin/argocd-health" .); }

install_argocd() { once argocd "$(cat "$root"/test/gitops/argocd/{go.mod,*.go} | cksum)" build_argocd; }
