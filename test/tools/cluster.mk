.PHONY: test-kubernetes-oldest test-kubernetes-newest
SLOW_SUITES += test-kubernetes-oldest test-kubernetes-newest

test-kubernetes-oldest: tools-cluster tools-kubernetes-oldest ## Run the tests of the controller and the chart on Kubernetes 1.30
	HWRULES_LAB_KUBERNETES=oldest $(LAB_TEST) ./test/cluster ./test/deploy

test-kubernetes-newest: tools-cluster tools-kubernetes-newest ## Run those, and the tests of DRA, on Kubernetes 1.37
	HWRULES_LAB_KUBERNETES=newest $(LAB_TEST) ./test/cluster ./test/deploy ./test/dra
