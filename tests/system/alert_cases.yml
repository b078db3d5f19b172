# Cases for `promtool test rules`, with one scrape a minute. `stale` is a scrape that lacks the series.
rule_files: [../../examples/alerts.yml]
tests:
  - name: Steady or muted failures raise nothing on a new Prometheus
    interval: 1m
    input_series:
      - &up {series: 'up{job="rp-dag"}', values: 1x60}
      - &known {series: rp_dag_problems_known, values: 1x60}
      - &database {series: 'rp_dag_dependency_up{dependency="database"}', values: 1x60}
      - {series: 'rp_dag_runs_ended_total{workflow="steady",outcome="failed"}', values: 500+1x60}
      - {series: 'rp_dag_runs_ended_total{workflow="muted",outcome="failed"}', values: 0x30 0+50x30}
    promql_expr_test:
      - {expr: "count_over_time(ALERTS[1h])", eval_time: 1h, exp_samples: []}

  - name: Replicas raise one alert for a problem, which ends when it leaves the gauge
    interval: 1m
    input_series:
      - *up
      - *known
      - {series: 'rp_dag_problems{instance="a",kind="failing",severity="critical",workflow="w",owner="o"}', values: 1x4 stale}
      - {series: 'rp_dag_problems{instance="b",kind="failing",severity="critical",workflow="w",owner="o"}', values: 1x4 stale}
    alert_rule_test:
      - {alertname: RpDagProblem, eval_time: 1m, exp_alerts: []}
      - alertname: RpDagProblem
        eval_time: 2m
        exp_alerts: &failing
          - exp_labels: {kind: failing, severity: critical, workflow: w, owner: o}
            exp_annotations:
              summary: failing w
              description: "`rp-dag status` says more, and `rp-dag snooze` ends this alert for a time."
      - {alertname: RpDagProblem, eval_time: 5m, exp_alerts: []}

  - name: A problem fires and stays although every other scrape lacks the list
    interval: 1m
    input_series:
      - *up
      - {series: rp_dag_problems_known, values: 1 0 1 0 1 0}
      - {series: 'rp_dag_problems{kind="failing",severity="critical",workflow="w",owner="o"}', values: 1 stale 1 stale 1 stale}
    alert_rule_test:
      - {alertname: RpDagProblem, eval_time: 2m, exp_alerts: *failing}
      - {alertname: RpDagProblem, eval_time: 5m, exp_alerts: *failing}
      - {alertname: RpDagProblemsUnknown, eval_time: 5m, exp_alerts: []}

  - name: A list that cannot be worked out is an alert, although all else is up
    interval: 1m
    input_series: [*up, *database, {series: rp_dag_problems_known, values: 1 0x5}]
    alert_rule_test:
      - {alertname: RpDagProblemsUnknown, eval_time: 3m, exp_alerts: [{exp_labels: {severity: critical}}]}

  - name: A database that is down raises one alert
    interval: 1m
    input_series:
      - *up
      - {series: rp_dag_problems_known, values: 0x5}
      - {series: 'rp_dag_dependency_up{dependency="database"}', values: 0x5}
    alert_rule_test:
      - {alertname: RpDagDependencyDown, eval_time: 3m, exp_alerts: [{exp_labels: {dependency: database, severity: critical}}]}
      - {alertname: RpDagProblemsUnknown, eval_time: 3m, exp_alerts: []}

  - name: The service is down only when its last replica is
    interval: 1m
    input_series:
      - {series: 'up{job="rp-dag",instance="a"}', values: 0x10}
      - {series: 'up{job="rp-dag",instance="b"}', values: 1x4 0x5}
    alert_rule_test:
      - {alertname: RpDagDown, eval_time: 4m, exp_alerts: []}
      - {alertname: RpDagDown, eval_time: 7m, exp_alerts: [{exp_labels: {severity: critical}}]}
