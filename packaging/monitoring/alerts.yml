# Prometheus alert rules. allocbpf's own figures come with each process's, hence "max by".
groups:
  - name: allocbpf
    rules:
      - alert: ManagedProcessNearMemoryLimit
        expr: allocbpf_memory_limit_used_bytes / allocbpf_memory_limit_bytes > 0.9
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.process }} uses {{ $value | humanizePercentage }} of its memory limit"
      - alert: ManagedProcessPausedByGc
        expr: rate(allocbpf_gc_pause_seconds_total[5m]) > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The GC stops {{ $labels.process }} for {{ $value | humanizePercentage }} of the time"
      - alert: AllocbpfKeptSegments
        expr: max by (instance) (increase(allocbpf_kept_moments_total[10m])) > 0
        labels:
          severity: info
        annotations:
          summary: "A trigger fired or a process crashed on {{ $labels.instance }}: see its .kept.txt files"
      - alert: AllocbpfLosesRecords
        expr: >-
          max by (instance) (rate(allocbpf_lost_records_total[5m])
          + rate(allocbpf_dropped_pieces_total[5m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "allocbpf on {{ $labels.instance }} cannot keep up: raise --ring-size, or lower --overhead"
      - alert: AllocbpfCannotPush
        expr: max by (instance) (rate(allocbpf_push_failures_total[5m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "allocbpf on {{ $labels.instance }} cannot push its profiles: see its log"
