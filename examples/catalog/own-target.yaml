# With no body, the request carries the proposal and its approvals. ../action-target checks them.
actions:
  flush_cache:
    description: Empty one of the service's caches.
    targets: [checkout]
    risk: low
    params:
      cache: { type: choice, values: [prices, sessions] }
    request:
      method: POST
      url: http://127.0.0.1:8760/{{scope.env}}
