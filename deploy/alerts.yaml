# Example Prometheus rules. The agents' rules suit a Prometheus in each cluster, or a central one
# that gives each series a `cluster` label.
groups:
  - name: spokework-hub
    rules:
      - alert: SpokeworkHubDown
        expr: absent(spokework_hub_ready == 1)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No hub replica is ready. Agents keep enforcing what they hold, but nothing new is delivered.
      - alert: SpokeworkHubReplicaNotReady
        expr: spokework_hub_ready == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot use its store. Run spokework doctor."
      - alert: SpokeworkClustersOutOfTouch
        expr: min(spokework_hub_clusters{state="out_of_touch"}) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} clusters are out of touch. Run spokework get clusters."
      - alert: SpokeworkWorksNotReady
        expr: min(spokework_hub_works_by_ready{ready="False"}) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} works are not Ready. Run spokework get works --condition Ready=False."
      - alert: SpokeworkRolloutHalted
        expr: max by (workset) (spokework_hub_workset_phase{phase="Halted"}) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "A rollout has halted. Run spokework rollout status {{ $labels.workset }}."
      - alert: SpokeworkRolloutAwaitsPromotion
        expr: max by (workset) (spokework_hub_workset_phase{phase="AwaitingPromotion"}) == 1
        for: 24h
        labels:
          severity: info
        annotations:
          summary: "A rollout has waited for promotion for a day. Run spokework rollout status {{ $labels.workset }}."
      - alert: SpokeworkNotifierFailing
        expr: max by (notifier) (spokework_hub_notifier_failing) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Events do not reach their receiver. Run spokework describe notifier {{ $labels.notifier }}."
      - alert: SpokeworkStoreNearlyFull
        expr: max(spokework_hub_store_used_bytes / spokework_hub_store_content_limit_bytes) > 0.8
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The store will soon refuse new content. Give NATS more room, or delete works, whose objects go too unless you pass --orphan.
      - alert: SpokeworkStoreFull
        expr: max(spokework_hub_store_used_bytes / spokework_hub_store_content_limit_bytes) > 0.98
        labels:
          severity: critical
        annotations:
          summary: The store has little or no room for new content. Give NATS more room, or delete works, whose objects go too unless you pass --orphan.
      - alert: SpokeworkStoreTamperedWith
        expr: spokework_hub_forged_records > 0
        labels:
          severity: critical
        annotations:
          summary: The store holds records that no hub with these keys wrote.
      - alert: SpokeworkHubFailingCalls
        expr: |
          sum(rate(spokework_hub_requests_total{code=~"Internal|Unavailable|DataLoss"}[5m]))
            > 0.05 * sum(rate(spokework_hub_requests_total[5m]))
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The hub fails more than 5% of its calls.
      - alert: SpokeworkHubRefusingCallers
        expr: sum by (reason) (rate(spokework_hub_refusals_total{reason!="invalid_request"}[10m])) > 0.1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The hub keeps refusing calls ({{ $labels.reason }})."
      - alert: SpokeworkAuditEntriesNotStored
        expr: increase(spokework_hub_audit_failures_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "Some audit entries are only in the log of {{ $labels.instance }}."
  - name: spokework-agent
    rules:
      - alert: SpokeworkAgentHasNoLeader
        expr: max by (cluster, namespace) (spokework_agent_leader) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No agent pod holds the Lease, so nothing is applied or repaired.
      - alert: SpokeworkAgentDisconnected
        expr: spokework_agent_hub_connected == 0 and spokework_agent_leader == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The agent cannot reach its hub. It keeps enforcing what it holds.
      - alert: SpokeworkObjectsFailing
        expr: spokework_agent_objects_failing > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} objects cannot be applied or deleted. Run spokework status."
      - alert: SpokeworkKubernetesFailingRequests
        expr: |
          sum by (cluster, namespace) (rate(spokework_agent_kube_requests_total{code=~"429|5.."}[5m]))
            > 0.1 * sum by (cluster, namespace) (rate(spokework_agent_kube_requests_total[5m]))
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The API server throttles or fails more than 10% of the agent's requests.
  - name: spokework-follower
    rules:
      - alert: SpokeworkFollowerBehind
        expr: max by (applyset) (spokework_follower_up_to_date) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The branch cannot be applied, or waits for approval. Run spokework describe applyset {{ $labels.applyset }}."
      - alert: SpokeworkFollowerGone
        expr: |
          max by (applyset) (max_over_time(spokework_follower_up_to_date[1d]))
            unless max by (applyset) (spokework_follower_up_to_date)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The follower of applyset {{ $labels.applyset }} ran in the last day, and no longer does. Nothing applies its branch."
