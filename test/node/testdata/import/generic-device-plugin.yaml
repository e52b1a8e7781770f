domain: squat.ai
devices:
  - name: tun
    groups:
      - count: 10
        paths: [{path: /dev/net/tun}]
