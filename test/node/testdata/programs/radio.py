"""Talks to a stick once a second, and prints its answers.

usage: radio.py PORT exit|hang|reopen [reset]

The second word is what it does when the port fails. With reset, it first resets the stick, as Z-Wave JS does.
"""
import sys
import time

import serial

path, on_failure, *reset = sys.argv[1:]
# A failed port stays open, so its stick returns under another name.
ports = [serial.Serial(path, timeout=1)]
if reset:
    ports[0].write(b"reset\n")

while True:
    try:
        ports[-1].write(b"%d\n" % time.time())
        if answer := ports[-1].readline():
            print("answer:", answer.decode().strip(), flush=True)
    except serial.SerialException as failure:
        print("failure:", failure, flush=True)
        if on_failure == "exit":
            sys.exit(1)
        while on_failure == "hang":
            time.sleep(60)
        try:
            ports.append(serial.Serial(path, timeout=1))
        except serial.SerialException:
            pass
    time.sleep(1)
