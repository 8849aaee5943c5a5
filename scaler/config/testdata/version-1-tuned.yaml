# As tuning wrote it. This file must always load.
version: 1
clouds: {lab: {provider: fake}}
pools:
  - name: ci
    max: 9
    min: 1
    idleTimeout: 2m
    headroom: {resources: {slots: 1}, count: 3, share: 25%, whileBusy: true}
    schedule:
      - {name: office, cron: "0 8 * * *", length: 9h, zone: UTC, max: 5}
      - {name: tuned-09-12, cron: "0 9 * * *", length: 3h, zone: UTC, headroom: 8}
    groups: [{name: a, node: {resources: {slots: 1}}}]
