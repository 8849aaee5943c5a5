version: 1
clouds:
  main:
    provider: ec2
    settings: {owner: ci, region: eu-west-1}
pools:
  - name: ci
    max: 10
    groups:
      - name: workers
        machineTypes: [m7i.large, m6i.large]
        locations: [eu-west-1a, eu-west-1b]
        settings:
          launchTemplate: workers
          subnets: {eu-west-1a: subnet-0123456789abcdef0, eu-west-1b: subnet-0fedcba9876543210}
