# Every option of the sandboxes.
sandboxes:
  enabled: true
  podTemplate: {metadata: {labels: {team: ops}}}
  quota: {pods: 100, limits.memory: 500Gi}
  disruptionBudget: true
  networkPolicy:
    egress: [{to: [{ipBlock: {cidr: 10.1.2.3/32}}], ports: [{port: 443}]}]
