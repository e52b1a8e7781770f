.PHONY: test-gitops
SLOW_SUITES += test-gitops

test-gitops: tools-cluster tools-flux tools-argocd ## Run beside Flux's controllers, and Argo CD's health library
	$(LAB_TEST) ./test/gitops/...
