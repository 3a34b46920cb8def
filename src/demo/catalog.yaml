# The demo's catalogue. CHECKOUT stands for the simulated service's address.
services:
  checkout:
    tier: critical
    owners: [payments]
    recovery: { settle: 1s, window: 4s, step: 1s }
    checks:
      p99_latency:
        title: p99 latency, in seconds
        alerts: ["*"]
        query: max(checkout_latency_p99_seconds{service="{{service}}",{{scope}}})
        below: 0.5

actions:
  reduce_concurrency:
    description: Lower the number of requests that checkout works on at once.
    targets: [checkout]
    risk: low
    params:
      limit: { type: integer, min: 1, max: 256 }
    request:
      method: POST
      url: CHECKOUT/concurrency
      body: { limit: "{{params.limit}}" }
      timeout: 5s

  restart_workers:
    description: Restart checkout's workers. Requests under way are dropped.
    targets: [checkout]
    risk: medium
    request:
      method: POST
      url: CHECKOUT/restart
      timeout: 5s

  fail_over_database:
    description: Move checkout to its standby database, by hand.
    targets: [checkout]
    risk: high
    manual: Promote the standby database of {{target}}, then point the service at it.
