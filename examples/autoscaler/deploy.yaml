# The autoscaler in a cluster, as two replicas of which one leads. Before you apply it, name your
# image and write your policy. docs/deploying.md has the steps.
apiVersion: v1
kind: Namespace
metadata:
  name: nodescale
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: nodescale-policy, namespace: nodescale}
data:
  policy.yaml: |
    version: 1
    clouds:
      hetzner:
        provider: hetzner
        settings: {owner: my-cluster}
        secrets:
          token: {file: /etc/autoscaler/secrets/token}
    pools:
      - name: workers
        workload: {source: kubernetes}
        max: 10
        groups:
          - &worker
            name: ccx23-nbg1
            machineType: ccx23
            location: nbg1
            priority: 20
            settings: {image: ubuntu-24.04, userDataFile: /etc/autoscaler/secrets/join.yaml}
          - {<<: *worker, name: ccx23-fsn1, location: fsn1, priority: 10}
---
# The state, the status and the lease are made here, so that the autoscaler may touch no others.
apiVersion: v1
kind: ConfigMap
metadata: {name: nodescale-state, namespace: nodescale}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: nodescale-status, namespace: nodescale}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: nodescale, namespace: nodescale}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: nodescale, namespace: nodescale}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: nodescale, namespace: nodescale}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [nodescale-state, nodescale-status], verbs: [get, update]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [nodescale], verbs: [get, update]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]} # so that the election outlives a deleted lease
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: nodescale, namespace: nodescale}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nodescale}
subjects: [{kind: ServiceAccount, name: nodescale, namespace: nodescale}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: nodescale}
rules:
  - {apiGroups: [""], resources: [pods, persistentvolumeclaims, persistentvolumes, namespaces], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch, delete]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses, csinodes], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: nodescale}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nodescale}
subjects: [{kind: ServiceAccount, name: nodescale, namespace: nodescale}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: nodescale, namespace: nodescale}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: nodescale}
  template:
    metadata:
      labels: {app.kubernetes.io/name: nodescale}
      # If it runs on a node of its own pools, it must not drain that node and leave nobody to buy the next.
      annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}
    spec:
      serviceAccountName: nodescale
      priorityClassName: system-cluster-critical
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference:
                matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: nodescale}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: autoscaler
          image: registry.example.com/nodescale:1
          args:
            - -policy=/etc/autoscaler/policy/policy.yaml
            - -state=configmap:nodescale/nodescale-state
            - -listen=:9470
          ports: [{name: http, containerPort: 9470}]
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /healthz, port: http}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          # It holds every pod in memory, so no one limit suits all clusters.
          resources:
            requests: {cpu: 100m, memory: 300Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: policy, mountPath: /etc/autoscaler/policy, readOnly: true}
            - {name: secrets, mountPath: /etc/autoscaler/secrets, readOnly: true}
      volumes:
        - {name: policy, configMap: {name: nodescale-policy}}
        - {name: secrets, secret: {secretName: nodescale, optional: true}}
