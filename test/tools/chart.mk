.PHONY: test-prometheus test-snippets
SLOW_SUITES += test-prometheus test-snippets

test-prometheus: tools-cluster tools-prometheus ## Have Prometheus and its operator watch an install, and cause each alert
	$(LAB_TEST) ./test/prometheus

test-snippets: tools-cluster tools-helm3 ## Install in each way that the manual gives, and with Helm 3, and edit a rule
	$(LAB_TEST) ./test/snippets
