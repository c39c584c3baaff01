# Prometheus alert rules for reapd. List this file under rule_files, and name the scrape job "reapd".
groups:
  - name: reapd
    rules:
      - alert: ReapdDown
        expr: up{job="reapd"} == 0 or absent(up{job="reapd"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "reapd cannot be scraped. See: systemctl status reapd"

      - alert: ReapdCannotRecord
        expr: reapd_store_writable == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "reapd cannot write its database, so it begins no action. Make room in its state directory."

      - alert: ReapdReloadRefused
        expr: reapd_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "reapd runs on its previous settings, and may not start again. See: reapctl status"

      - alert: ReapdClusterStale
        expr: reapd_cluster_fresh == 0 unless reapd_cluster_mismatch == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "reapd cannot read all of {{ $labels.cluster }}. See: reapctl check"

      - alert: ReapdWrongCluster
        expr: reapd_cluster_mismatch == 1
        labels: {severity: critical}
        annotations:
          summary: "The name {{ $labels.cluster }} now points to another cluster. See: reapctl status"

      - alert: ReapdNoLeader
        expr: max by (cluster) (reapd_leader) == 0 and max by (cluster) (reapd_cluster_connected) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "No host holds the Lease of {{ $labels.cluster }}, so none acts. See: reapctl check"

      - alert: ReapdCredentialExpiring
        expr: reapd_credential_expiry_timestamp_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The credential for {{ $labels.cluster }} has under 14 days left. See: reapctl enroll --help"

      - alert: ReapdActionsFailing
        expr: sum by (cluster, action) (increase(reapd_actions_total{result=~"failed|unknown"}[30m])) > 2
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.action }} keeps failing in {{ $labels.cluster }}. See: reapctl history --result failed,unknown"

      # The guards left out are either meant, or have an alert of their own.
      - alert: ReapdActionWithheld
        expr: reapd_withheld_objects{guard!~"paused|window|finalizer|stale-view|wrong-cluster|mass-failure"} > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The guard {{ $labels.guard }} holds reapd back in {{ $labels.cluster }}. See: reapctl status"

      - alert: ReapdMassFailure
        expr: reapd_mass_failure == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Too many nodes of {{ $labels.cluster }} are down for reapd to touch any. See: reapctl status"

      - alert: ReapdPausedTooLong
        expr: reapd_cluster_paused == 1
        for: 12h
        labels: {severity: warning}
        annotations:
          summary: "All of {{ $labels.cluster }} has been paused for 12 hours. If that is forgotten: reapctl resume"

      - alert: ReapdNodeAway
        expr: reapd_nodes_away > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A node of {{ $labels.cluster }} waits for a person ({{ $labels.state }}). See: reapctl status"

      - alert: ReapdManyScaleDowns
        expr: sum by (cluster) (increase(reapd_actions_total{action=~"scale-down|suspend",result="done"}[30m])) >= 5
        labels: {severity: critical}
        annotations:
          summary: "reapd has stopped five workloads of {{ $labels.cluster }} in 30 minutes. See: reapctl history --held"

      - alert: ReapdStrandedPods
        expr: reapd_stranded_pods > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Stateful pods in {{ $labels.cluster }} wait for a silent node. See: reapctl status"

      - alert: ReapdWitnessDown
        expr: reapd_prometheus_up == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "No node of {{ $labels.cluster }} is removed, for want of Prometheus's answer. See: reapctl check"

      - alert: ReapdNotificationsFailing
        expr: >-
          min_over_time(reapd_notices_queued[15m]) > 0
            and on (instance, notify) increase(reapd_notifications_total{result="retried"}[15m]) > 2
          or sum without (result) (increase(reapd_notifications_total{result="dropped"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Messages do not reach [Notify {{ $labels.notify }}]. See: reapctl check --notify"

  # The first two keep the names that crashloop-operator's manual gives them.
  - name: reapd-workloads
    rules:
      - alert: CrashLoopPolicyDegraded
        expr: crashloop_policy_ready == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The policy {{ $labels.policy }} cannot do its work in {{ $labels.cluster }}. See: reapctl status"

      - alert: WorkloadScaledDownTooLong
        expr: crashloop_workloads_scaled_down > 0
        for: 24h
        labels: {severity: warning}
        annotations:
          summary: "Workloads in {{ $labels.cluster }} have been held for a day. See: reapctl history --held"

      - alert: TerminatingPodsBlocked
        expr: terminating_pod_reaper_pods_finalizer_blocked > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Finalizers hold overdue pods in {{ $labels.namespace }} of {{ $labels.cluster }}."
