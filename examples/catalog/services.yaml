# How a fix to checkout is judged. Its tier, owners and dependencies come from checkout.reliability.yaml.
services:
  checkout:
    version:
      query: checkout_build_info{{{scope}}}
      label: version
    # The settle delay must outlast the rollout and the two minutes that rate() looks back.
    recovery: { settle: 5m, window: 5m, step: 15s }
    checks:
      error_ratio:
        title: Share of requests that fail
        alerts: [CheckoutErrorsHigh]
        # With no errors there may be no series for them, and no data would be inconclusive.
        query: >-
          (sum(rate(http_requests_total{service="{{service}}",code=~"5..",{{scope}}}[2m])) or vector(0))
          / sum(rate(http_requests_total{service="{{service}}",{{scope}}}[2m]))
        below: 0.01
      p99_latency:
        title: p99 latency, in seconds
        alerts: [CheckoutErrorsHigh, CheckoutLatencyHigh]
        query: >-
          histogram_quantile(0.99,
          sum by (le) (rate(http_request_duration_seconds_bucket{service="{{service}}",{{scope}}}[2m])))
        below: 0.5

  # It has no checks, so a fix is judged by whether its alerts resolve.
  inventory:
    owners: [warehouse]
