# For `promtool test rules`. Each skill has 10,000 runs a minute.
rule_files: [../../../deploy/observability/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="skillway", instance="down"}', values: 0x20}
      - {series: 'up{job="skillway", instance="fine"}', values: 1x20}
      - {series: 'skillway_catalogue_stale{instance="cut_off"}', values: 1x20}
      - {series: 'skillway_catalogue_stale{instance="fine"}', values: 0x19 1}
      - {series: 'skillway_workers{instance="cut_off", ejected="true"}', values: 1x20}
      - {series: 'skillway_workers{instance="fine", ejected="false"}', values: 1x20}

      - {series: 'skillway_run_duration_seconds_count{skill="fine"}', values: 0+10000x20}
      - {series: 'skillway_run_errors_total{skill="fine", refusal="false", reason="SKILL_ERROR"}', values: 0+3000x20}
      - {series: 'skillway_run_errors_total{skill="fine", refusal="false", reason="SCHEMA_VIOLATION"}', values: 0+9x20}
      - {series: 'skillway_run_errors_total{skill="fine", refusal="false", reason="ASSERTION_FAILED"}', values: 0+4x20}
      - {series: 'skillway_run_events_total{skill="fine", event="undeclared_side_effect"}', values: 1x20}

      - {series: 'skillway_run_duration_seconds_count{skill="wrong"}', values: 0+10000x20}
      - {series: 'skillway_run_errors_total{skill="wrong", refusal="false", reason="SCHEMA_VIOLATION"}', values: 0+11x20}
      - {series: 'skillway_run_errors_total{skill="wrong", refusal="false", reason="STATE_VIOLATION"}', values: 0+6x20}
      - {series: 'skillway_run_events_total{skill="wrong", event="undeclared_side_effect"}', values: _x18 1 1 1}

      # Refusals do not water its failures down.
      - {series: 'skillway_run_duration_seconds_count{skill="busy"}', values: 0+10000x20}
      - {series: 'skillway_run_errors_total{skill="busy", refusal="true", reason="RATE_LIMITED"}', values: 0+9000x20}
      - {series: 'skillway_run_errors_total{skill="busy", instance="full", refusal="false", reason="OVERLOADED"}', values: 0+60x20}
    promql_expr_test:
      - expr: count by (alertname, skill, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {value: 1, labels: '{alertname="SkillwayRouterDown", instance="down"}'}
          - {value: 1, labels: '{alertname="SkillwayCatalogueStale", instance="cut_off"}'}
          - {value: 1, labels: '{alertname="SkillwayWorkersEjected", instance="cut_off"}'}
          - {value: 1, labels: '{alertname="SkillwaySkillFailing", skill="busy"}'}
          - {value: 1, labels: '{alertname="SkillwaySchemaViolations", skill="wrong"}'}
          - {value: 1, labels: '{alertname="SkillwayAssertionFailures", skill="wrong"}'}
          - {value: 1, labels: '{alertname="SkillwayUndeclaredSideEffects", skill="wrong"}'}
          - {value: 1, labels: '{alertname="SkillwayOverloaded", instance="full"}'}
