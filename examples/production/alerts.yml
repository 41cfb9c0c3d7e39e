groups:
  - name: mynah
    rules:
      - alert: MynahDown
        expr: up{job="mynah"} == 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: "mynah does not answer"}
      - alert: MynahStalled
        expr: mynah_idle_seconds > 300
        labels: {severity: page}
        annotations: {summary: "no new block has been stored for five minutes; /ready says why"}
      - alert: MynahFallingBehind
        expr: mynah_lag_blocks > 100 and deriv(mynah_lag_blocks[15m]) >= 0
        for: 15m
        labels: {severity: page}
        annotations: {summary: "indexing is behind the head and not catching up"}
      - alert: MynahTapeUnwritable
        expr: mynah_tape_writable == 0
        for: 1m
        labels: {severity: page}
        annotations: {summary: "indexing waits because the tape cannot be written"}
      - alert: MynahDiskFilling
        expr: mynah_disk_free_bytes < 2e9 or predict_linear(mynah_disk_free_bytes[6h], 86400) < 0
        for: 30m
        labels: {severity: ticket}
        annotations: {summary: "the disk for the {{ $labels.folder }} is nearly full, or will be within a day"}
      - alert: MynahEndpointFailing
        expr: >-
          sum by (instance, endpoint) (rate(mynah_requests_total{class!~"ok|unconfirmed"}[10m]))
          / sum by (instance, endpoint) (rate(mynah_requests_total[10m])) > 0.5
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "most requests to {{ $labels.endpoint }} fail"}
      - alert: MynahDocumentsUnresolved
        expr: mynah_incomplete == 1
        for: 1h
        labels: {severity: ticket}
        annotations: {summary: "sealed rows still wait for documents"}
      - alert: MynahEntityStopped
        expr: mynah_entity_faulted == 1
        labels: {severity: page}
        annotations: {summary: "entity {{ $labels.entity }} is faulted; reading it says why"}
      - alert: MynahMemoryHigh
        expr: process_resident_memory_bytes > 0.9 * mynah_memory_budget_bytes
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "memory is near --max-memory"}
