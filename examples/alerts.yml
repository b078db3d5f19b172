# Prometheus rules for rp-dag. They expect its scrape job to be named rp-dag.
groups:
  - name: rp-dag
    rules:
      # Every replica gives the same list. Route on `owner` and `kind` in Alertmanager.
      - alert: RpDagProblem
        expr: max by (kind, workflow, owner) (rp_dag_problems) > 0
        for: 2m
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.workflow }}"
          description: "`rp-dag status` says more."

      # Without these two, an outage would look like an empty list of problems.
      - alert: RpDagDown
        expr: absent(up{job="rp-dag"} == 1)
        for: 2m
      - alert: RpDagDependencyDown
        expr: min by (dependency) (rp_dag_dependency_up) == 0
        for: 1m

      # A known error is no problem, however often it happens. This fires at five failures in
      # 15 minutes, if that is three times the day's average.
      - record: workflow:rp_dag_runs_failed:increase15m
        expr: max by (workflow) (increase(rp_dag_runs_ended_total{outcome="failed"}[15m]))
      - alert: RpDagFailuresRising
        expr: |
          workflow:rp_dag_runs_failed:increase15m >= 5
          unless workflow:rp_dag_runs_failed:increase15m
            <= 3 * avg_over_time(workflow:rp_dag_runs_failed:increase15m[1d] offset 15m)
        for: 5m
