VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
IMAGE ?= hwrules:$(VERSION)

# Images and guests need static programs. With one setting, one build cache serves builds, tests and labs.
# Only the demo keeps the caller's, and so reuses what a plain `go run` has compiled.
demo: export CGO_ENABLED := $(CGO_ENABLED)
export CGO_ENABLED := 0
WITH_LIBUSB := export CGO_ENABLED=1 PATH='$(CURDIR)/.tools/libusb/bin':"$$PATH"

# For the tests of drivers' builds and for a release, on a machine that lacks these.
export PATH := $(PATH):$(CURDIR)/.tools/programs/bin:$(CURDIR)/.tools/kubernetes/bin

# The node suite's guest: debian13 or debian12.
export HWRULES_LAB_GUEST ?= debian13

STAMP := -X github.com/hwrules/hwrules/internal/version.Version=$(VERSION)
GOLANGCI := $(CURDIR)/.tools/lint/bin/golangci-lint run --allow-serial-runners --config $(CURDIR)/.golangci.yml
# The labs build what they test, which Go's test cache cannot see, and each wants the whole machine.
LAB_TEST := go test -count=1 -p=1 -timeout=45m
# The packages that have files under the libusb build tag.
LIBUSB = $(shell grep -rlE --include='*.go' '^//go:build.*libusb' cmd internal pkg test | xargs -r -n1 dirname | sort -u | sed 's|^|./|')
OUT ?= dist
# Only the command line sets these, since a shell may well have variables of such names.
NAMESPACE := hwrules
RULES :=
VALUES :=
DIST := linux_amd64 linux_arm64 darwin_amd64 darwin_arm64
TOOLS := $(shell sed -n 's/^install_\([a-z0-9-]*\).*/tools-\1/p' test/tools/*.sh)

.NOTPARALLEL:
.PHONY: help tools $(TOOLS) build test test-short test-unit test-cluster test-nfd test-libusb test-node \
	test-programs test-reboots test-debian12 test-talos test-arm64 test-build test-manual test-release test-upgrade test-all lint demo bench image chart deploy dist release

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-16s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

tools: $(TOOLS) ## Install what the labs and the linter need into .tools/

$(TOOLS):
	@test/install-tools.sh $(@:tools-%=%)

build: ## Build the programs into bin/
	go build -ldflags '$(STAMP)' -o bin/ ./cmd/...

# The tools come first, so that a machine which cannot get them hears so at once.
test: tools-cluster tools-promtool tools-libusb tools-usb-programs tools-$(HWRULES_LAB_GUEST) test-short test-libusb test-manual test-node ## Run the tests that CI runs

test-short: tools-programs test-unit test-nfd test-cluster ## Run the tests that need neither QEMU nor libusb

test-unit: ## Run the tests that need only Go
	go test $$(go list ./... | grep -v '/hwrules/test/')

test-cluster: tools-cluster ## Run the tests against a real control plane
	$(LAB_TEST) $$(go list ./test/... | grep -vE '/test/(node|talos|arm64|build|manual|release|gitops|prometheus|secureboot|snippets)')
	$(LAB_TEST) ./test/snippets -run EverySnippet

test-nfd: ## Compare with NFD's own rule evaluator
	$(if $(wildcard test/nfd/*.go test/nfd/*/*.go),cd test/nfd && go test -count=1 ./...)

test-libusb: tools-libusb ## Test the libusb scanner
	$(WITH_LIBUSB) && go test -tags libusb $(LIBUSB)

test-node: tools-cluster tools-libusb tools-usb-programs tools-$(HWRULES_LAB_GUEST) ## Run the tests on a real kernel and kubelet, in QEMU
	$(LAB_TEST) -timeout=1h ./test/node/...

test-programs: tools-cluster tools-usb-programs tools-$(HWRULES_LAB_GUEST) ## Replug devices under NUT, pyserial, dfu-util and rtl_test
	$(LAB_TEST) ./test/node -run RealPrograms -all-stories

test-reboots: tools-cluster tools-usb-programs tools-$(HWRULES_LAB_GUEST) ## Reboot a node with two Zigbee sticks, several times
	$(LAB_TEST) ./test/node -run AfterEachReboot -reboots=3

test-debian12: ## Run test-node on the guest without systemd
	$(MAKE) test-node HWRULES_LAB_GUEST=debian12

test-talos: tools-cluster tools-debian12 ## Run the tests on a guest that withholds what Talos does
	$(LAB_TEST) ./test/talos/...

test-arm64: tools-arm64 ## Run the arm64 image's programs on an arm64 kernel
	$(LAB_TEST) ./test/arm64/...

test-build: tools-cluster tools-programs tools-debian13 tools-builder tools-usb-programs ## Compile and sign drivers on a real node
	$(LAB_TEST) -timeout=1h ./test/build/...

test-manual: tools-cluster tools-$(HWRULES_LAB_GUEST) ## Follow the manual's walk-throughs, and compare their output
	$(LAB_TEST) ./test/manual/...

test-release: tools-cluster tools-$(HWRULES_LAB_GUEST) ## Make a release to a registry in the lab, and install from it
	$(LAB_TEST) ./test/release/...

# The suites that run other projects' programs, each beside the script that installs them.
include $(wildcard test/tools/*.mk)

# The releases.
FROM ?= 2c5c4df 0c62852

test-upgrade: tools-cluster ## Let this controller finish a rollout that the one of FROM=<commit> began
	@# A lab has no network, and that commit may need other versions of modules.
	set -e; for from in $(FROM); do \
		dir=$$(mktemp -d); git archive $$from go.mod go.sum | tar -xC $$dir; go -C $$dir mod download; rm -r $$dir; \
		HWRULES_FROM=$$from $(LAB_TEST) -run EarlierRelease ./test/cluster; \
	done

test-all: test test-programs test-reboots test-debian12 test-talos test-arm64 test-build test-release test-upgrade $(SLOW_SUITES) ## Run every suite, then the long simulations and the fuzzer of node state
	go test ./test/sim -timeout 0 -run 'TestHistories$$|WithFaults|VendorsStack|TestRuleSets|TestPlanNever' -rapid.checks=10000 -rapid.seed=2
	go test ./test/sim -timeout 0 -run 'TestPromotion$$' -rapid.checks=100000 -rapid.seed=2
	go test ./internal/rollout -run '^$$' -fuzz FuzzNodeState -fuzztime 2m -fuzzminimizetime 1x

lint: tools-lint tools-libusb ## Run gofmt, go vet, golangci-lint and actionlint
	@unformatted=$$(gofmt -l */) && test -z "$$unformatted" || { echo "needs gofmt: $$unformatted"; exit 1; }
	go vet ./...
	$(GOLANGCI) ./...
	$(if $(wildcard test/nfd/*.go test/nfd/*/*.go),cd test/nfd && go vet ./... && $(GOLANGCI) ./...)
	$(WITH_LIBUSB) && go vet -tags libusb $(LIBUSB) && $(GOLANGCI) --build-tags libusb $(LIBUSB)
	.tools/lint/bin/actionlint .github/workflows/*.yaml

demo: tools-cluster ## Plug in a sample Coral, and watch a real control plane give it a pod
	go run ./test/demo

bench: tools-cluster tools-debian12 tools-debian13 tools-builder tools-usb-programs tools-peer ## Run the benchmarks
	$(LAB_TEST) -timeout=2h -run '^$$' -bench . -benchtime=1x ./test/bench ./test/build ./test/dra

image: ## Write dist/hwrules-image-<arch>.tar; with PUSH=1 IMAGE=<reference>, push instead
	go run ./hack/image -version '$(VERSION)' -name '$(IMAGE)' $(if $(PUSH),-push) $(if $(ARCH),-arch '$(ARCH)')

chart: ## Write the chart, with NFD's inside it, into dist/chart
	rm -rf '$(OUT)/chart'
	hack/chart.sh '$(OUT)/chart'

deploy: ## With IMAGE=<reference>, push the image, and install or upgrade hwrules in kubectl's cluster, with NFD if that has none
	@IMAGE='$(IMAGE)' VERSION='$(VERSION)' ARCH='$(ARCH)' NAMESPACE='$(NAMESPACE)' RULES='$(RULES)' VALUES='$(VALUES)' hack/deploy.sh

release: ## With REGISTRY=<host/path> VERSION=<tag>, push the image and the chart, and write install.yaml and the archives
	REGISTRY='$(REGISTRY)' ARCH='$(ARCH)' VERSION='$(VERSION)' PLAIN_HTTP='$(PLAIN_HTTP)' OUT='$(OUT)' hack/release.sh

dist: $(DIST:%=dist-%) ## Write release archives of the command line, and their checksums, into dist/
	cd $(OUT) && sha256sum $(DIST:%=hwrules_$(VERSION)_%.tar.gz) $(ALSO_SUMMED) > hwrules_$(VERSION)_checksums.txt

dist-%:
	GOOS=$(word 1,$(subst _, ,$*)) GOARCH=$(word 2,$(subst _, ,$*)) \
		go build -trimpath -ldflags '-s -w $(STAMP) -X github.com/hwrules/hwrules/internal/version.Image=$(PINNED_IMAGE)' -o $(OUT)/$*/hwrules ./cmd/hwrules
	ln -sf hwrules $(OUT)/$*/kubectl-hwrules
	tar -czf $(OUT)/hwrules_$(VERSION)_$*.tar.gz --owner=0 --group=0 -C $(OUT)/$* hwrules kubectl-hwrules -C $(CURDIR) $(wildcard README.md LICENSE)
	rm -r $(OUT)/$*
