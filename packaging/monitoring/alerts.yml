# Prometheus alert rules for `weft serve` and `weft pull`. List this file under `rule_files`.
# docs/monitoring.md explains each alert. `weft status` at the instance gives the figures and the remedy.
groups:
  - name: weft
    rules:
      # A process is known by its metrics, so that this works whatever its job is called.
      - alert: WeftDown
        expr: up == 0 and on (job, instance) last_over_time(weft_build_info[1d])
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "Weft at {{ $labels.instance }} does not answer"

      - alert: WeftServerUnreachable
        expr: weft_source_up == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot pull from {{ $labels.peer }}"

      - alert: WeftNmosUnreachable
        expr: weft_nmos_registry_up == 0 or weft_nmos_failed_receivers > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} may miss NMOS connections; see weft status"

      - alert: WeftListingIncomplete
        expr: weft_domain_trouble == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot offer all the flows of {{ $labels.domain }}"

      - alert: WeftFlowDown
        expr: weft_flow_state{state=~"connecting|refused|failed"} == 1
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.label }} is {{ $labels.state }} at {{ $labels.instance }}"

      - alert: WeftLinkDown
        expr: weft_link_state{direction="initiator", state=~"connecting|refused|failed"}
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot send {{ $labels.label }} to {{ $labels.peer }}"

      # Loss is shown for only 3 s, so most scrapes miss the cause. They cannot miss the counter.
      - alert: WeftMediaLost
        expr: increase(weft_flow_lost_total[2m]) > 0 or sum without (cause) (weft_flow_degraded{role="mirror", cause="loss"})
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.label }} has lost media on its way to {{ $labels.instance }}"

      - alert: WeftLinkTooSlow
        expr: weft_link_degraded{cause="slow_link"}
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "The link between {{ $labels.instance }} and {{ $labels.peer }} is too slow for {{ $labels.label }}"
          remedy: Pull fewer flows over this link or use a faster one, and check the load on both hosts.

      - alert: WeftLinkTooLong
        expr: weft_link_degraded{cause="long_link"}
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "The link between {{ $labels.instance }} and {{ $labels.peer }} is too long for the history of {{ $labels.label }}"
          remedy: Give the domains at both ends the history that `weft status` names.

      - alert: WeftPathDown
        expr: weft_flow_degraded{cause="path_down"}
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.label }} has lost one of its paths to {{ $labels.instance }}"
          remedy: Mend that path before another fails.

      - alert: WeftConcealing
        expr: increase(weft_flow_concealed_total[2m]) > 0 or sum without (cause) (weft_flow_degraded{cause="concealing"})
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has made up media for {{ $labels.label }}"
          remedy: Restore the source, or the link to it.

      - alert: WeftLagPastRing
        expr: weft_flow_degraded{role="mirror", cause="lag"}
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "Readers at {{ $labels.instance }} miss {{ $labels.label }}, which comes too late or too early"
          remedy: Check that both hosts' clocks follow PTP or NTP with the TAI offset, and that the writer keeps up.

      - alert: WeftClockSkew
        expr: abs(weft_source_clock_skew_seconds) > 0.1 + weft_source_round_trip_seconds
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The clocks of {{ $labels.instance }} and {{ $labels.peer }} differ by {{ $value | humanizeDuration }}"
          remedy: Check that both hosts' clocks follow PTP or NTP with the TAI offset.

      - alert: WeftSourceInvalid
        expr: weft_flow_degraded{cause="invalid_source"}
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "The source of {{ $labels.label }} has invalid or missing media, as seen at {{ $labels.instance }}"
          remedy: Check the input of the flow's writer, or if the source is a mirror, its puller.

      # Neither of these is a fault to Weft, but on air either may be one.
      - alert: WeftSourceStopped
        expr: weft_flow_state{role="source", state=~"source idle|ended"} == 1
        for: 30s
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.label }} has stopped at {{ $labels.instance }} ({{ $labels.state }})"
