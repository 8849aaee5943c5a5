# The keys that version 1 has gained since version-1.yaml was written. This file must always load too.
version: 1
totals:
  account: {nodes: 50, resources: {cpu: 200}, hourlyCost: 12}
clouds:
  eu: {provider: demo}
pools:
  - name: scarce
    max: 10
    expander: [fewest-losses]
    hedge: true
    probation: 15m
    groups:
      - {name: dear, useAfter: 10m, node: {resources: {slots: 1}}}
  - name: lasting
    max: 10
    totals: [account]
    paused: true
    noShrink: true
    maxAge: 7d
    replace:
      outdated: true
      createdBefore: 2027-01-04T12:00:00+01:00
      budget: 20%
      windows: [{cron: 0 2 * * SAT, length: 4h, zone: Europe/Berlin}]
      deleteFirst: true
      forceAfter: 2h
    headroom: {resources: {slots: 1}, share: 25%}
    schedule:
      - {name: day, cron: 0 8 * * *, length: 10h, zone: UTC, headroom: 4}
      - {name: release, cron: 0 0 20 12 *, length: 14d, zone: UTC, noShrink: true}
      - {name: move, cron: 0 0 1 1 *, length: 1h, zone: UTC, paused: true}
    groups:
      - {name: priced, price: 0.5, node: {resources: {cpu: 4, slots: 1}}}
  - name: many
    max: 10
    groups:
      - {name: any, machineTypes: [small, large], locations: [a, b], max: 3, node: {resources: {slots: 1}}}
