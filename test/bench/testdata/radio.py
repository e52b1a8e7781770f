"""Talks to a stick, and prints the kernel's uptime at its first answer. When the port fails, it exits or hangs, as its argument says."""
import sys
import time

import serial

port = serial.Serial("/dev/zigbee", timeout=0.2)
while not port.readline():
    port.write(b"hello\n")
with open("/proc/uptime", "rb") as uptime:
    print("answered at", float(uptime.read().split()[0]), flush=True)

try:
    while True:
        port.readline()
except serial.SerialException:
    while sys.argv[1] == "hangs":
        time.sleep(60)
    raise
