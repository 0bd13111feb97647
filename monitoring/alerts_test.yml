# promtool test rules monitoring/alerts_test.yml
# In each case "ill" must raise the alert, and "well", with at most a passing fault, must not.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="sensord",instance="well"}', values: "1x10 0 1x10"}
      - {series: 'up{job="sensord",instance="ill"}', values: "1x10 0x10"}
    alert_rule_test:
      - eval_time: 20m
        alertname: SensordDown
        exp_alerts:
          - exp_labels: {severity: critical, instance: ill, job: sensord}
            exp_annotations:
              summary: "ill does not answer"
              description: Check the host, and systemctl status sensord@NAME.

  - interval: 1m
    input_series:
      - {series: 'sensord_healthy{instance="well"}', values: "1x17 0 1x2"}
      - {series: 'sensord_healthy{instance="ill"}', values: "1x10 0x10"}
    alert_rule_test:
      - eval_time: 20m
        alertname: SensordDeaf
        exp_alerts:
          - exp_labels: {severity: critical, instance: ill}
            exp_annotations:
              summary: "ill is not classifying samples"
              description: Its /healthz gives the reason.

  - interval: 1m
    input_series:
      - {series: 'sensord_healthy{instance="well"}', values: "0x7 1x12"}
      - {series: 'sensord_healthy{instance="ill"}', values: "0x20"}
      - {series: 'sensord_compiled_ratio{instance="well"}', values: "0+0.125x7 1x12"}
      - {series: 'sensord_compiled_ratio{instance="ill"}', values: "0.5x20"}
    alert_rule_test:
      - {eval_time: 6m, alertname: SensordDeaf, exp_alerts: []}
      - {eval_time: 9m, alertname: SensordDeaf, exp_alerts: []}
      - eval_time: 20m
        alertname: SensordStillCompiling
        exp_alerts:
          - exp_labels: {severity: critical, instance: ill}
            exp_annotations:
              summary: "ill is deaf, as it is still compiling its kernels"
              description: Its log shows if it keeps restarting. Check its memory and its disk.

  - interval: 1m
    input_series:
      - {series: 'sensord_input_dropped_samples_total{instance="well"}', values: "0x5 2400000x15"}
      - {series: 'sensord_input_dropped_samples_total{instance="ill"}', values: "0+1440000x20"}
      - {series: 'sensord_source_sample_rate_hertz{instance="well"}', values: "2400000x20"}
      - {series: 'sensord_source_sample_rate_hertz{instance="ill"}', values: "2400000x20"}
    alert_rule_test:
      - eval_time: 20m
        alertname: SensordDropping
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill}
            exp_annotations:
              summary: "ill drops over 0.1% of its samples"
              description: Lower the sample rate or the number of channels.

  - interval: 1m
    input_series:
      - {series: 'sensord_antenna_clipping{antenna="1",instance="well"}', values: "0x17 1 0x2"}
      - {series: 'sensord_antenna_clipping{antenna="1",instance="ill"}', values: "1x20"}
    alert_rule_test:
      - eval_time: 20m
        alertname: SensordClipping
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill, antenna: "1"}
            exp_annotations:
              summary: "ill clips on antenna 1"
              description: Lower the gain.

  - interval: 1m
    input_series:
      - {series: 'sensord_antenna_dead{antenna="1",instance="well"}', values: "0x20"}
      - {series: 'sensord_antenna_dead{antenna="1",instance="ill"}', values: "0x10 1x10"}
    alert_rule_test:
      - eval_time: 20m
        alertname: SensordDeadAntenna
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill, antenna: "1"}
            exp_annotations:
              summary: "ill has a dead antenna 1"
              description: Check that receiver, its power and its cable.

  - interval: 1m
    input_series:
      - {series: 'sensord_decision_latency_seconds_bucket{le="0.5",instance="well"}', values: "0+100x20"}
      - {series: 'sensord_decision_latency_seconds_bucket{le="0.5",instance="ill"}', values: "0+90x20"}
      - {series: 'sensord_decision_latency_seconds_bucket{le="1.0",instance="well"}', values: "0+100x20"}
      - {series: 'sensord_decision_latency_seconds_bucket{le="1.0",instance="ill"}', values: "0+100x20"}
      - {series: 'sensord_decision_latency_seconds_bucket{le="+Inf",instance="well"}', values: "0+100x20"}
      - {series: 'sensord_decision_latency_seconds_bucket{le="+Inf",instance="ill"}', values: "0+100x20"}
      - {series: 'sensord_processing_load{instance="well"}', values: "0.6x20"}
      - {series: 'sensord_processing_load{instance="ill"}', values: "0.6x20"}
    alert_rule_test:
      - eval_time: 20m
        alertname: SensordSlow
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill}
            exp_annotations:
              summary: "ill is close to falling behind"
              description: Lower the sample rate or the number of channels, or free the CPU.

  - interval: 1m
    input_series:
      - {series: 'sensord_problem{kind="low_rate",instance="well"}', values: "0x20"}
      - {series: 'sensord_problem{kind="low_rate",instance="ill"}', values: "1x20"}
      - {series: 'sensord_problem{kind="high_rate",instance="fast"}', values: "1x20"}
    alert_rule_test:
      - eval_time: 20m
        alertname: SensordBadStream
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill, kind: low_rate}
            exp_annotations:
              summary: "ill gets a bad stream: low_rate"
              description: Check the sample rate, the link to the radio, and that it covers a scan's range.
          - exp_labels: {severity: warning, instance: fast, kind: high_rate}
            exp_annotations:
              summary: "fast gets a bad stream: high_rate"
              description: Check the sample rate, the link to the radio, and that it covers a scan's range.

  - interval: 1m
    input_series:
      - {series: 'sensord_problem{kind="history",instance="well"}', values: "0x18 1x2"}
      - {series: 'sensord_problem{kind="history",instance="ill"}', values: "0x10 1x10"}
    alert_rule_test:
      - eval_time: 20m
        alertname: SensordHistoryFailing
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill, kind: history}
            exp_annotations:
              summary: "ill is not storing its history"
              description: Its log names the cause.

  - interval: 1m
    input_series:
      - {series: 'sensord_problem{kind="file_handles",instance="well"}', values: "0x20"}
      - {series: 'sensord_problem{kind="file_handles",instance="ill"}', values: "1x20"}
    alert_rule_test:
      - eval_time: 20m
        alertname: SensordOutOfHandles
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill, kind: file_handles}
            exp_annotations:
              summary: "ill is refusing subscribers"
              description: Look for a client that leaves its connections open.

  - interval: 1m
    input_series:
      - {series: 'sensord_problem{kind="mqtt",instance="well"}', values: "0x17 1 0x2"}
      - {series: 'sensord_problem{kind="mqtt",instance="ill"}', values: "1x20"}
    alert_rule_test:
      - eval_time: 20m
        alertname: SensordMqttFailing
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill, kind: mqtt}
            exp_annotations:
              summary: "ill cannot deliver to its MQTT broker"
              description: Its /status.json names the cause.

  - interval: 1m
    input_series:
      - {series: 'sensord_config_refused{instance="well"}', values: "0x20"}
      - {series: 'sensord_config_refused{instance="ill"}', values: "1x20"}
    alert_rule_test:
      - eval_time: 20m
        alertname: SensordReloadRefused
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill}
            exp_annotations:
              summary: "ill refused its new configuration"
              description: It runs on the earlier one. Its log names the mistake.
