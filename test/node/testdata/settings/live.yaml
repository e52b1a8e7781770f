apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: live-settings}
spec:
  when: hasDevice('tuned-stick')
  vars:
    DELAY: {expression: "annotation('lab.test/delay', '900000')", pattern: "[0-9]+"}
    CONTROL: {expression: "annotation('lab.test/control', 'auto')", pattern: "[a-z]+"}
  settings:
    - {device: tuned-stick, attribute: power/autosuspend_delay_ms, value: $(DELAY)}
    - {device: tuned-stick, attribute: power/control, value: $(CONTROL)}
  expose: {device: tuned-stick}
