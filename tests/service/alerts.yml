# Unit tests of the alert rules, for `promtool test rules`. Each lists every alert that fires.
rule_files: [../../packaging/monitoring/alerts.yml]
evaluation_interval: 10s

tests:
  - name: All is well
    interval: 10s
    input_series:
      - {series: 'up{job="j", instance="gallery"}', values: 1x30}
      - {series: 'up{job="j", instance="not weft"}', values: 0x30}
      - {series: 'weft_build_info{job="j", instance="gallery"}', values: 1x30}
      - {series: 'weft_source_up{instance="gallery"}', values: 1x30}
      - {series: 'weft_domain_trouble{instance="studio"}', values: 0x30}
      - {series: 'weft_flow_state{instance="gallery", label="Camera", role="mirror", state="live"}', values: 1x30}
      - {series: 'weft_flow_state{instance="gallery", label="Camera", role="mirror", state="failed"}', values: 0x30}
      - {series: 'weft_flow_state{role="source", state="ended"}', values: 0x30}
      - {series: 'weft_link_state{instance="gallery", label="Camera", peer="studio", direction="target", state="standby"}', values: 1x30}
      - {series: 'weft_flow_lost_total{instance="gallery", label="Camera", role="mirror"}', values: 7x30}
      - {series: 'weft_flow_concealed_total{instance="gallery", label="Camera", role="mirror"}', values: 7x30}
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples: []

  - name: A far server only seems to have another time
    interval: 10s
    input_series:
      - {series: 'weft_source_clock_skew_seconds{peer="studio"}', values: 0.15x30}
      - {series: 'weft_source_round_trip_seconds{peer="studio"}', values: 0.4x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples: []

  - name: The process dies
    interval: 10s
    input_series:
      - {series: 'up{job="j", instance="gallery"}', values: 1 0x30}
      - {series: 'weft_build_info{job="j", instance="gallery"}', values: 1 stale}
    promql_expr_test:
      - expr: *firing
        eval_time: 20s
        exp_samples: []
      - expr: *firing
        eval_time: 3m
        exp_samples: [{labels: '{alertname="WeftDown"}', value: 1}]

  - name: A server does not answer
    interval: 10s
    input_series:
      - {series: 'weft_source_up{instance="gallery"}', values: 0x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 20s
        exp_samples: []
      - expr: *firing
        eval_time: 3m
        exp_samples: [{labels: '{alertname="WeftServerUnreachable"}', value: 1}]

  - name: An NMOS registry or Node does not answer
    interval: 10s
    input_series:
      - {series: 'weft_nmos_registry_up{instance="gallery"}', values: 0x12 1x30}
      - {series: 'weft_nmos_failed_receivers{instance="gallery"}', values: 0x20 2x22}
    promql_expr_test:
      - expr: *firing
        eval_time: 90s
        exp_samples: [{labels: '{alertname="WeftNmosUnreachable"}', value: 1}]
      - expr: *firing
        eval_time: 3m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples: [{labels: '{alertname="WeftNmosUnreachable"}', value: 1}]

  - name: A domain cannot be listed
    interval: 10s
    input_series:
      - {series: 'weft_domain_trouble{instance="studio"}', values: 1x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 20s
        exp_samples: []
      - expr: *firing
        eval_time: 3m
        exp_samples: [{labels: '{alertname="WeftListingIncomplete"}', value: 1}]

  - name: A flow is refused
    interval: 10s
    input_series:
      - {series: 'weft_flow_state{instance="gallery", label="Camera", role="mirror", state="refused"}', values: 1x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 20s
        exp_samples: []
      - expr: *firing
        eval_time: 3m
        exp_samples: [{labels: '{alertname="WeftFlowDown"}', value: 1}]

  - name: A server cannot reach a puller
    interval: 10s
    input_series:
      - {series: 'weft_link_state{direction="initiator", state="connecting"}', values: 1x30}
      - {series: 'weft_flow_degraded{role="source", cause="link_down"}', values: 1x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 20s
        exp_samples: []
      - expr: *firing
        eval_time: 3m
        exp_samples: [{labels: '{alertname="WeftLinkDown"}', value: 1}]

  - name: A frame is lost between two scrapes
    interval: 10s
    input_series:
      - {series: 'weft_flow_lost_total{instance="gallery", label="Camera", role="mirror"}', values: 0x10 1x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20s
        exp_samples: []
      - expr: *firing
        eval_time: 3m
        exp_samples: [{labels: '{alertname="WeftMediaLost"}', value: 1}]

  - name: Loss that both the counter and the cause show is one alert
    interval: 10s
    input_series:
      - {series: 'weft_flow_lost_total{instance="gallery", label="Camera", role="mirror"}', values: 0+1x30}
      - {series: 'weft_flow_degraded{instance="gallery", label="Camera", role="mirror", cause="loss"}', values: 1x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples: [{labels: '{alertname="WeftMediaLost"}', value: 1}]

  - name: A link is too slow
    interval: 10s
    input_series:
      - {series: 'weft_link_degraded{instance="gallery", label="Camera", peer="studio", direction="target", cause="slow_link"}', values: 1x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 20s
        exp_samples: []
      - expr: *firing
        eval_time: 3m
        exp_samples: [{labels: '{alertname="WeftLinkTooSlow"}', value: 1}]

  - name: A link is too long
    interval: 10s
    input_series:
      - {series: 'weft_link_degraded{instance="gallery", label="Camera", peer="studio", direction="target", cause="long_link"}', values: 1x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 20s
        exp_samples: []
      - expr: *firing
        eval_time: 3m
        exp_samples: [{labels: '{alertname="WeftLinkTooLong"}', value: 1}]

  - name: One of two paths is down, and no media is lost
    interval: 10s
    input_series:
      - {series: 'weft_flow_degraded{instance="gallery", label="Camera", role="mirror", cause="path_down"}', values: 1x30}
      - {series: 'weft_link_state{instance="gallery", label="Camera", peer="studio", direction="target", state="connecting"}', values: 1x30}
      - {series: 'mxl_grains_lost{instance="gallery", label="Camera", peer="studio", direction="target"}', values: 0+500x30}
      - {series: 'weft_flow_lost_total{instance="gallery", label="Camera", role="mirror"}', values: 0x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 20s
        exp_samples: []
      - expr: *firing
        eval_time: 3m
        exp_samples: [{labels: '{alertname="WeftPathDown"}', value: 1}]

  - name: A mirror conceals an outage between two scrapes
    interval: 10s
    input_series:
      - {series: 'weft_flow_concealed_total{instance="gallery", label="Camera", role="mirror"}', values: 0x10 25x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20s
        exp_samples: []
      - expr: *firing
        eval_time: 3m
        exp_samples: [{labels: '{alertname="WeftConcealing"}', value: 1}]

  - name: Lag is past the ring
    interval: 10s
    input_series:
      - {series: 'weft_flow_degraded{instance="gallery", label="Camera", role="mirror", cause="lag"}', values: 1x30}
      - {series: 'weft_flow_degraded{role="source", cause="lag"}', values: 1x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 20s
        exp_samples: []
      - expr: *firing
        eval_time: 3m
        exp_samples: [{labels: '{alertname="WeftLagPastRing"}', value: 1}]

  - name: A clock is 37 s out
    interval: 10s
    input_series:
      - {series: 'weft_source_clock_skew_seconds{peer="studio"}', values: -37x30}
      - {series: 'weft_source_round_trip_seconds{peer="studio"}', values: 0.001x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 20s
        exp_samples: []
      - expr: *firing
        eval_time: 3m
        exp_samples: [{labels: '{alertname="WeftClockSkew"}', value: 1}]

  - name: A source is invalid
    interval: 10s
    input_series:
      - {series: 'weft_flow_degraded{role="source", cause="invalid_source"}', values: 1x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 20s
        exp_samples: []
      - expr: *firing
        eval_time: 3m
        exp_samples: [{labels: '{alertname="WeftSourceInvalid"}', value: 1}]

  - name: A writer ends
    interval: 10s
    input_series:
      - {series: 'weft_flow_state{role="source", state="ended"}', values: 1x30}
      - {series: 'weft_flow_state{instance="gallery", label="Camera", role="mirror", state="ended"}', values: 1x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 20s
        exp_samples: []
      - expr: *firing
        eval_time: 3m
        exp_samples: [{labels: '{alertname="WeftSourceStopped"}', value: 1}]

  - name: An alert says which flow and where, and what to do
    interval: 10s
    input_series:
      - {series: 'weft_link_degraded{instance="gallery", label="Camera", peer="studio", direction="target", cause="slow_link"}', values: 1x30}
    alert_rule_test:
      - alertname: WeftLinkTooSlow
        eval_time: 1m
        exp_alerts:
          - exp_labels:
              {severity: critical, instance: gallery, label: Camera, peer: studio, direction: target, cause: slow_link}
            exp_annotations:
              summary: The link between gallery and studio is too slow for Camera
              remedy: Pull fewer flows over this link or use a faster one, and check the load on both hosts.
