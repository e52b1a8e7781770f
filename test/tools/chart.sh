# What installs the chart and monitors it.

# conda-forge's Prometheus lacks this program.
install_promtool() { debian promtool promtool; }
