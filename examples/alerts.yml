# Prometheus rules for rp-dag. They expect its scrape job to be named rp-dag.
groups:
  - name: rp-dag
    rules:
      # Every replica gives the same list. Route on `severity`, `owner` and `kind` in Alertmanager.
      # A scrape without the list says nothing of a problem, so the last list holds for two minutes.
      - alert: RpDagProblem
        expr: |
          max by (kind, severity, workflow, owner) (
            rp_dag_problems
            or (last_over_time(rp_dag_problems[2m]) unless on () rp_dag_problems_known == 1)
          ) > 0
        for: 2m
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.workflow }}"
          description: "`rp-dag status` says more, and `rp-dag snooze` ends this alert for a time."

      # Without these three, an outage would look like an empty list of problems.
      - alert: RpDagDown
        expr: absent(up{job="rp-dag"} == 1)
        for: 2m
        labels: {severity: critical}
      - alert: RpDagDependencyDown
        expr: min by (dependency) (rp_dag_dependency_up) == 0
        for: 1m
        labels: {severity: critical}
      - alert: RpDagProblemsUnknown
        expr: max(rp_dag_problems_known) == 0 unless on () rp_dag_dependency_up{dependency="database"} == 0
        for: 2m
        labels: {severity: critical}
