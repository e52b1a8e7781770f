apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: radio}
spec:
  when: hasDevice('conbee')
  nodeSelector: {matchLabels: {lab.test/radio: "on"}}
  driver:
    # The stick's own cdc_acm has no parameter to check.
    modules: [{name: loop, parameters: {max_loop: 3}}]
  rollout: {unload: true}
---
apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: radio-app}
spec:
  when: hasDevice('conbee')
  requires: [radio]
  workload:
    spec:
      containers:
        - name: main
          image: lab.test/busybox:1
          command: [sh, -c, "cat /sys/module/loop/parameters/max_loop >/max_loop; exec pause"]
