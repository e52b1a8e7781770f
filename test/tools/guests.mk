.PHONY: test-containerd2 test-passthrough test-secureboot
SLOW_SUITES += test-containerd2 test-passthrough test-secureboot

test-containerd2: ## Run test-node on the guest with containerd 2
	$(MAKE) test-node HWRULES_LAB_GUEST=containerd2

test-passthrough: tools-cluster tools-passthrough ## Split a node's uplink into virtual functions, and give devices to QEMU in a pod
	HWRULES_LAB_GUEST=passthrough $(LAB_TEST) ./test/node -run 'OnTheUplink|AVMInAPod'

test-secureboot: tools-cluster tools-programs tools-secureboot ## Refuse, enrol and load signed modules under Secure Boot
	$(LAB_TEST) ./test/secureboot/...
