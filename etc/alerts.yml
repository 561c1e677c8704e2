# Prometheus alert rules for a Mezzo master whose scrape job is called "mezzo".
groups:
  - name: mezzo
    rules:
      - alert: MezzoMasterDown
        expr: up{job="mezzo"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The master at {{ $labels.instance }} does not answer. Tasks run on, but none starts.

      - alert: MezzoNoLeader
        expr: max by (job) (mezzo_leader) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No master leads. Tasks run on, but none starts. `masterctl status` gives the cause.

      - alert: MezzoDatabaseFailing
        expr: mezzo_database_failing == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The master cannot write its database. `masterctl status` gives the cause.

      - alert: MezzoAgentsAway
        expr: >
          sum without (state) (mezzo_agents{state=~"disconnected|unreachable"})
          > 0.1 * sum without (state) (mezzo_agents)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: More than a tenth of the agents are away. See `masterctl agents`.

      - alert: MezzoHostsBlacklisted
        expr: mezzo_blacklist_entries{scope="cluster",origin="automatic"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The master keeps work off {{ $value }} hosts. See `masterctl blacklist list`.

      - alert: MezzoLoopLagging
        expr: histogram_quantile(0.99, rate(mezzo_loop_lag_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The master is short of processor time, so offers come late.

      - alert: MezzoCertificateExpiring
        expr: mezzo_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: A certificate of the {{ $labels.holder }} expires within two weeks. See `masterctl doctor`.
