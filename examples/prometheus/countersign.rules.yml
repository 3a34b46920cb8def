# Alerts about Countersign itself, for a scrape job named countersign. Route them to a receiver other than Countersign.
groups:
  - name: countersign
    rules:
      - alert: CountersignDown
        expr: max(up{job="countersign"}) == 0 or absent(up{job="countersign"})
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "No Countersign server answers, so no alert opens an incident." }
      - alert: CountersignDatabaseDown
        expr: max(countersign_database_up) == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "Countersign cannot reach its database, and refuses alerts." }
      - alert: CountersignDiskNearlyFull
        expr: countersign_disk_free_bytes < 2 * 1024 ^ 3
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "Countersign's data folder has {{ $value | humanize1024 }}B left." }
      - alert: CountersignJobsWaiting
        expr: max by (lane) (countersign_jobs_due) > 0
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "Jobs in the lane {{ $labels.lane }} have been waiting for a worker for 15 minutes." }
      - alert: CountersignJobsFailing
        expr: max by (lane) (countersign_jobs_failing) > 0
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "Jobs in the lane {{ $labels.lane }} are failing. See Countersign's Deliveries page." }
      - alert: CountersignWitnessDown
        expr: max by (witness) (countersign_witness_up) == 0
        for: 1h
        labels: { severity: warning }
        annotations: { summary: "The witness {{ $labels.witness }} has not cosigned for an hour." }
      - alert: CountersignLogForked
        expr: max by (witness) (countersign_witness_sees_fork) == 1
        labels: { severity: critical }
        annotations: { summary: "The witness {{ $labels.witness }} has seen receipts that the log lacks." }
