# promtool test rules alerts.test.yml
rule_files: [alerts.yml]

tests:
  - name: ready workers do not hide that no coordinator is ready
    interval: 1m
    input_series:
      - { series: 'headcount_role{job="headcount", instance="c", role="coordinator"}', values: 1x10 }
      - { series: 'headcount_ready{job="headcount", instance="c"}', values: 1x4 0x5 }
      - { series: 'headcount_ready{job="headcount", instance="w"}', values: 1x10 }
    alert_rule_test:
      - { alertname: HeadcountCannotAnswer, eval_time: 4m, exp_alerts: [] }
      - alertname: HeadcountCannotAnswer
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No coordinator can answer queries. `headcount status` says why.

  - name: users' own mistakes page nobody, and one damaged object does
    interval: 1m
    input_series:
      - { series: 'headcount_requests_total{instance="c", method="Query", code="INVALID_ARGUMENT"}', values: 0+60x60 }
      - { series: 'headcount_requests_total{instance="c", method="Query", code="DATA_LOSS"}', values: _x20 1x40 }
    alert_rule_test:
      - { alertname: HeadcountQueriesFailing, eval_time: 19m, exp_alerts: [] }
      - alertname: HeadcountDataDamaged
        eval_time: 22m
        exp_alerts:
          - exp_labels: { severity: critical, instance: c, method: Query, code: DATA_LOSS }
            exp_annotations:
              summary: c met a damaged or missing object. The query's error names it.
      - { alertname: HeadcountDataDamaged, eval_time: 50m, exp_alerts: [] }
