# yaml-language-server: $schema=../../scaler/config/schema.json
# Runners on EC2: spot instances of three types in three zones, and on-demand ones when those run out.
# docs/aws.md explains it. The prices and the subnets' IDs are made up.
version: 1
clouds:
  aws:
    provider: ec2
    settings: {owner: ci, region: eu-west-1}
pools:
  - name: runners
    workload: {source: http, settings: {url: "http://127.0.0.1:8080/demand"}}
    min: 6
    max: 50
    expander: [priority, fewest-losses, balance]
    moveBack: 3 # go back to spot when there is stock again
    groups:
      - &spot
        name: spot
        machineTypes: [m7i.large, m6i.large, m6a.large]
        locations: [eu-west-1a, eu-west-1b, eu-west-1c]
        priority: 1
        price: 0.04 # for rehearsals; without it, a run reads each spot price from EC2
        node: {spot: true, resources: {cpu: 2, memory: 8Gi, slots: 1}}
        settings:
          launchTemplate: runners
          subnets:
            eu-west-1a: subnet-0aaaaaaaaaaaaaaaa
            eu-west-1b: subnet-0bbbbbbbbbbbbbbbb
            eu-west-1c: subnet-0cccccccccccccccc
      - <<: *spot
        name: on-demand
        machineTypes: [m7i.large]
        priority: 0
        price: 0.11
        node: {resources: {cpu: 2, memory: 8Gi, slots: 1}}
