.PHONY: test-containerd2
SLOW_SUITES += test-containerd2

test-containerd2: ## Run test-node on the guest with containerd 2
	$(MAKE) test-node HWRULES_LAB_GUEST=containerd2
