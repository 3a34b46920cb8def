# Unleash's admin API. The alert's env label names the Unleash environment.
actions:
  turn_off_flag:
    description: Turn one of checkout's feature flags off in this environment.
    targets: [checkout]
    risk: low
    params:
      flag: { type: choice, values: [one-click-pay, live-stock-check] }
    request:
      method: POST
      url: https://flags.example.com/api/admin/projects/default/features/{{params.flag}}/environments/{{scope.env}}/off
      # Unleash takes its token with no "Bearer" in front.
      secret_headers:
        Authorization: { env: UNLEASH_TOKEN }
      # With no body here, the proposal and its approvals would be sent.
      body: {}
