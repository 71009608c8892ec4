groups:
  - name: headcount
    rules:
      - alert: HeadcountNodeDown
        expr: up{job="headcount"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."

      - alert: HeadcountCannotAnswer
        expr: absent(headcount_ready{job="headcount"} == 1 and on (instance) headcount_role{role="coordinator"})
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No coordinator can answer queries. `headcount status` says why.

      - alert: HeadcountQueriesFailing
        expr: |
          sum(rate(headcount_requests_total{method="Query", code=~"UNKNOWN|INTERNAL|UNAVAILABLE"}[5m]))
            / sum(rate(headcount_requests_total{method="Query"}[5m])) > 0.01
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value | humanizePercentage }} of queries fail through no fault of their own."

      - alert: HeadcountDataDamaged
        # A counter's series appears with its first event, which increase() alone would miss.
        expr: |
          increase(headcount_requests_total{code="DATA_LOSS"}[15m]) > 0
            or (headcount_requests_total{code="DATA_LOSS"}
              unless headcount_requests_total{code="DATA_LOSS"} offset 15m)
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} met a damaged or missing object. The query's error names it."

      - alert: HeadcountOverloaded
        expr: sum(rate(headcount_requests_total{method="Query", code="RESOURCE_EXHAUSTED"}[5m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Queries are being refused for want of room in the queue, or of memory.

      - alert: HeadcountQueriesSlow
        expr: histogram_quantile(0.95, sum by (le) (rate(headcount_request_seconds_bucket{method="Query"}[5m]))) > 2
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "One query in twenty takes over {{ $value | humanizeDuration }}."

      - alert: HeadcountCommitsSlow
        expr: histogram_quantile(0.95, sum by (le) (rate(headcount_commit_seconds_bucket[5m]))) > 2
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Commits are slow. Look at the object store and at etcd.

      - alert: HeadcountOverMemoryLimit
        expr: headcount_memory_bytes > 1.15 * headcount_memory_limit_bytes
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is over its memory limit."
