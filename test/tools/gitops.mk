.PHONY: test-gitops
SLOW_SUITES += test-gitops

test-gitops: tools-cluster tools-flux tools-argocd ## Run beside Flux's controllers, and Argo CD's health library
	@# This module is too large for `make lint`. The flags reuse what its build has compiled.
	cd test/gitops/argocd && go vet -gcflags 'all=-N -l -dwarf=false' .
	$(LAB_TEST) ./test/gitops/...
