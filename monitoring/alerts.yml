groups:
  - name: sensord
    rules:
      - alert: SensordDown
        expr: up{job="sensord"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          description: Check the host, and systemctl status sensord@NAME.

      - alert: SensordDeaf
        expr: >-
          avg_over_time(sensord_healthy[2m]) < 0.5
          unless min_over_time(sensord_compiled_ratio[2m]) < 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is not classifying samples"
          description: Its /healthz gives the reason.

      - alert: SensordStillCompiling
        expr: min_over_time(sensord_compiled_ratio[2m]) < 1
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is deaf, as it is still compiling its kernels"
          description: Its log shows if it keeps restarting. Check its memory and its disk.

      - alert: SensordDropping
        expr: >-
          rate(sensord_input_dropped_samples_total[5m])
          / sensord_source_sample_rate_hertz > 0.001
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} drops over 0.1% of its samples"
          description: Lower the sample rate or the number of channels.

      - alert: SensordClipping
        expr: avg_over_time(sensord_antenna_clipping[5m]) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} clips on antenna {{ $labels.antenna }}"
          description: Lower the gain.

      - alert: SensordDeadAntenna
        expr: sensord_antenna_dead == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has a dead antenna {{ $labels.antenna }}"
          description: Check that receiver, its power and its cable.

      - alert: SensordSlow
        expr: >-
          histogram_quantile(0.99, rate(sensord_decision_latency_seconds_bucket[5m])) > 0.5
          or avg_over_time(sensord_processing_load[5m]) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is close to falling behind"
          description: Lower the sample rate or the number of channels, or free the CPU.

      - alert: SensordBadStream
        expr: avg_over_time(sensord_problem{kind=~"low_rate|high_rate|repeated|tuning"}[5m]) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} gets a bad stream: {{ $labels.kind }}"
          description: Check the sample rate, the link to the radio, and that it covers a scan's range.

      - alert: SensordHistoryFailing
        expr: sensord_problem{kind="history"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is not storing its history"
          description: Its log names the cause.

      - alert: SensordOutOfHandles
        expr: avg_over_time(sensord_problem{kind="file_handles"}[5m]) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is refusing subscribers"
          description: Look for a client that leaves its connections open.

      - alert: SensordMqttFailing
        expr: avg_over_time(sensord_problem{kind="mqtt"}[5m]) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot deliver to its MQTT broker"
          description: Its /status.json names the cause.

      - alert: SensordReloadRefused
        expr: sensord_config_refused == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its new configuration"
          description: It runs on the earlier one. Its log names the mistake.
