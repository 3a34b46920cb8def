# An OpenSRM manifest. Countersign reads the tier, the teams, the dependencies and the objectives.
apiVersion: opensrm/v1
kind: ServiceReliabilityManifest
metadata:
  name: checkout
  team: payments
  tier: critical
spec:
  type: api
  slos:
    availability:
      target: 0.999
      window: 30d
  dependencies:
    - name: inventory
      critical: true
  ownership:
    team: payments
    runbook: https://wiki.example.com/checkout
