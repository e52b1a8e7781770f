.PHONY: test-containerd2 test-passthrough test-secureboot test-health
SLOW_SUITES += test-containerd2 test-passthrough test-secureboot test-health

test-containerd2: ## Run test-node on the guest with containerd 2
	$(MAKE) test-node HWRULES_LAB_GUEST=containerd2

test-passthrough: tools-cluster tools-passthrough ## Split a node's uplink into virtual functions, and give devices to QEMU in a pod
	HWRULES_LAB_GUEST=passthrough $(LAB_TEST) ./test/node -run 'OnTheUplink|AVMInAPod'

test-secureboot: tools-cluster tools-programs tools-secureboot ## Refuse, enrol and load signed modules under Secure Boot
	$(LAB_TEST) ./test/secureboot/...

test-health: tools-cluster tools-debian13 ## Inject PCIe errors, reset devices, and lose one to a driver's change
	HWRULES_LAB_GUEST=health $(LAB_TEST) ./test/node -run Health
