rule_files: [../../../examples/production/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: mynah_idle_seconds, values: 0+60x30}
      - {series: mynah_tape_writable, values: 1x9 0x20}
      - {series: 'mynah_lag_blocks{instance="catching-up"}', values: 9000-100x30}
      - {series: 'mynah_lag_blocks{instance="stuck"}', values: 200+5x30}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing"}) or vector(0)', eval_time: 4m, exp_samples: [{value: 0}]}
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="MynahStalled"}', value: 1}
          - {labels: '{alertname="MynahTapeUnwritable"}', value: 1}
          - {labels: '{alertname="MynahFallingBehind", instance="stuck"}', value: 1}
