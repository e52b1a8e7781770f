# What builds and checks the code.

install_programs() { conda_forge programs patch unzip openssl; }

install_lint() { conda_forge lint golangci-lint=2 actionlint; }

# A newer C library would mark the programs as needing a newer CPU than the guest's.
install_libusb() { conda_forge libusb gcc=15 sysroot_linux-64=2.28 pkg-config libusb; }
