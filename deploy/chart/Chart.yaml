apiVersion: v2
name: hwrules
description: Labels nodes by their devices, loads their drivers and runs the pods that go with them
type: application
version: 0.1.0
