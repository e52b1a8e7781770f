apiVersion: hwrules.io/v1alpha1
kind: Rule
metadata: {name: coral}
spec:
  when: hasDevice('coral-tpu') && kernelAtLeast('5.10')
  workload:
    spec:
      containers: [{name: detector, image: registry.example.com/detector:1.0}]
