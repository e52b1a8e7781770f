apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: installer}
spec:
  nodeSelector: {matchLabels: {lab.test/installer: "on"}}
  vars:
    URL:
      expression: annotation('lab.test/driver', 'https://drivers.example.com/default.run')
      pattern: 'https://drivers\.example\.com/[a-z]+\.run'
  driver:
    installer:
      image: lab.test/busybox:1
      command: [sh, -c, 'echo "$DRIVER_URL" >>/host/run/installs']
      env: [{name: DRIVER_URL, value: $(URL)}]
