# The CrashLoopPolicy resource, which reapd obeys where CrashLoopPolicies=yes. See reapd.conf(5).
# Its names and schema are crashloop-operator's, so applying this over that definition keeps every policy.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: crashlooppolicies.crashloop-operator.lauger.de
spec:
  group: crashloop-operator.lauger.de
  scope: Cluster
  names:
    kind: CrashLoopPolicy
    listKind: CrashLoopPolicyList
    plural: crashlooppolicies
    singular: crashlooppolicy
    shortNames: [clp]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Scaled Down, type: integer, jsonPath: .status.scaledDownWorkloads}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          description: >-
            Says when to stop a workload whose pods keep failing. The annotation reapd/allow lifts guards, and
            reapd/max-actions sets a limit other than 10/1h.
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              properties:
                watchReasons:
                  description: The reasons for a container to wait that count as failing. Empty is the default.
                  type: array
                  items: {type: string}
                  default:
                    - CrashLoopBackOff
                    - ImagePullBackOff
                    - ErrImagePull
                    - CreateContainerConfigError
                    - InvalidImageName
                    - RunContainerError
                watchTerminationReasons:
                  description: >-
                    The reasons for a container to end, such as OOMKilled, that count as failing once it has
                    restartThreshold restarts.
                  type: array
                  items: {type: string}
                restartWindow:
                  description: How recent such an end must be.
                  type: string
                  pattern: &duration '^([0-9]+(\.[0-9]+)?(ns|us|ms|s|m|h))+$'
                  default: 1h
                restartThreshold:
                  description: A failing pod is due when one of its containers has this many restarts.
                  type: integer
                  format: int32
                  minimum: 1
                  default: 10
                durationThreshold:
                  description: A failing pod is also due when it has not been ready for this long.
                  type: string
                  pattern: *duration
                  default: 30m
                allReplicasFailing:
                  description: Act only if every pod of the workload is failing.
                  type: boolean
                  default: true
                failureCorrelation:
                  description: With Container, a container of the same name must be failing in every pod.
                  type: string
                  enum: [Pod, Container]
                  default: Pod
                targets:
                  description: The kinds to act on. Empty is all three.
                  type: array
                  items: {type: string, enum: [Deployment, StatefulSet, CronJob]}
                  default: [Deployment, StatefulSet, CronJob]
                namespaceSelector:
                  description: Act only in namespaces with these labels.
                  type: object
                  x-kubernetes-map-type: atomic
                  properties: &selector
                    matchLabels:
                      type: object
                      additionalProperties: {type: string}
                    matchExpressions:
                      type: array
                      x-kubernetes-list-type: atomic
                      items:
                        type: object
                        required: [key, operator]
                        properties:
                          key: {type: string}
                          operator: {type: string, description: 'In, NotIn, Exists or DoesNotExist.'}
                          values: {type: array, x-kubernetes-list-type: atomic, items: {type: string}}
                excludeNamespaces:
                  description: Never act in these. The list replaces the default, and an empty one excludes none.
                  type: array
                  items: {type: string}
                  default: [kube-system, kube-public, kube-node-lease]
                excludeWorkloadSelector:
                  description: Leave alone workloads whose own labels match. An empty selector matches all.
                  type: object
                  x-kubernetes-map-type: atomic
                  properties: *selector
                reconcileInterval:
                  description: The longest time between two evaluations of a failing workload.
                  type: string
                  pattern: *duration
                  default: 60s
                dryRun:
                  description: Only report what would be done.
                  type: boolean
                  default: false
            status:
              type: object
              properties:
                phase:
                  description: Active once the policy has been evaluated.
                  type: string
                  enum: [Pending, Active]
                observedGeneration:
                  description: The generation that this status is about.
                  type: integer
                  format: int64
                lastEvaluationTime:
                  description: When the status last changed.
                  type: string
                  format: date-time
                scaledDownWorkloads:
                  description: How often this policy has ever scaled down or suspended a workload.
                  type: integer
                  format: int32
                activeScaledDown:
                  description: The workloads that it holds now.
                  type: array
                  maxItems: 1000
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    required: [kind, namespace, name]
                    properties:
                      kind: {type: string}
                      namespace: {type: string}
                      name: {type: string}
                activeScaledDownTruncated:
                  description: How many more it holds than that list has room for.
                  type: integer
                  format: int32
                conditions:
                  description: Ready is true while the policy works without errors, and Degraded while it holds any.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type:
                        type: string
                        maxLength: 316
                        pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$'
                      status: {type: string, enum: ['True', 'False', Unknown]}
                      reason:
                        type: string
                        minLength: 1
                        maxLength: 1024
                        pattern: '^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$'
                      message: {type: string, maxLength: 32768}
                      lastTransitionTime: {type: string, format: date-time}
                      observedGeneration: {type: integer, format: int64, minimum: 0}
