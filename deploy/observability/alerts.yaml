groups:
  - name: skillway
    rules:
      # A refusal is on the caller's account, so it counts neither for nor against a skill.
      - record: skill_version:skillway_judged_runs:increase10m
        expr: |
          sum by (skill, version) (increase(skillway_run_duration_seconds_count[10m]))
          - (
            sum by (skill, version) (increase(skillway_run_errors_total{refusal="true"}[10m]))
            or 0 * sum by (skill, version) (increase(skillway_run_duration_seconds_count[10m]))
          )

      - alert: SkillwayRouterDown
        expr: up{job="skillway"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."

      - alert: SkillwayCatalogueStale
        expr: skillway_catalogue_stale == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has no registry; calls with a key or an approval fail. Run skillway doctor."

      - alert: SkillwayWorkersEjected
        expr: skillway_workers{ejected="true"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach some workers. Run skillway doctor."

      - alert: SkillwaySkillFailing
        expr: |
          (sum by (skill, version) (increase(skillway_run_errors_total{refusal="false", reason!="SKILL_ERROR"}[10m])) >= 3)
          / skill_version:skillway_judged_runs:increase10m > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Over 5% of the runs of {{ $labels.skill }} fail. Run skillway review."

      - alert: SkillwaySchemaViolations
        expr: |
          (sum by (skill, version) (increase(skillway_run_errors_total{reason="SCHEMA_VIOLATION"}[10m])) >= 3)
          / skill_version:skillway_judged_runs:increase10m > 0.001
        labels: {severity: critical}
        annotations:
          summary: "Over 0.1% of the results of {{ $labels.skill }} break its schema."

      - alert: SkillwayAssertionFailures
        expr: |
          (sum by (skill, version) (increase(skillway_run_errors_total{reason=~"ASSERTION_FAILED|STATE_VIOLATION"}[10m])) >= 3)
          / skill_version:skillway_judged_runs:increase10m > 0.0005
        labels: {severity: critical}
        annotations:
          summary: "Over 0.05% of the runs of {{ $labels.skill }} fail an assertion or its state machine."

      - alert: SkillwayUndeclaredSideEffects
        # increase() does not see the step with which a series begins.
        expr: |
          sum by (skill, version) (
            increase(skillway_run_events_total{event="undeclared_side_effect"}[10m]) > 0
            or skillway_run_events_total{event="undeclared_side_effect"} unless skillway_run_events_total offset 10m
          )
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.skill }} reported a side effect that its contract does not declare."

      - alert: SkillwayOverloaded
        expr: sum by (instance) (rate(skillway_run_errors_total{reason="OVERLOADED"}[5m])) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} turns calls away as OVERLOADED. Add workers or routers."
