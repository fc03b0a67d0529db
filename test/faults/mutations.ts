import type { Patch } from "./build.js";
import type { Check } from "./record.js";

export interface Mutant {
  /** What `--only` matches. */
  name: string;
  check: Check;
  flaw: string;
  /** The kinds of fault to run it under. */
  faults: RegExp;
  patches: Patch[];
}

const mild = /deliveries|cut gRPC|410/;

/** Makes a function run these statements first. */
function startWith(file: string, name: string, statements: string): Patch {
  return { file, find: new RegExp(`function\\*? ${name}\\(.*\\{\\n`), put: `$&${statements}\n` };
}

export const mutants: Mutant[] = [
  {
    name: "no-resend",
    check: "converged",
    flaw: "the hub does not send what an agent missed while it was away",
    faults: /cut gRPC|killed agent/,
    patches: [{ file: "hub/delivery/publisher.js", find: /const all = \[.*/, put: "const all = [];" }],
  },
  {
    name: "slow-redial",
    check: "in time",
    flaw: "an agent waits 36 s before it dials the hub again",
    faults: /cut gRPC/,
    patches: [{ file: "agent/link/link.js", find: /backoffMs\(failures, \w+\)/, put: "36_000" }],
  },
  {
    name: "stored-means-deleted",
    check: "delete has a cause",
    flaw: "a new leader takes the works that it finds stored for deleted",
    faults: /killed agent leader|cut gRPC/,
    patches: [
      {
        file: "agent/runtime/load-state.js",
        find: "work.observed.startIndexing();",
        put: "$& work.desired.head.tombstone ??= { orphan: false };",
      },
    ],
  },
  {
    name: "label-is-enough",
    check: "delete has a cause",
    flaw: "the label is enough to delete an object",
    faults: /cut Kubernetes|429/,
    patches: [
      startWith("agent/plan/ownership/owner.js", "isOwned", "return live.labelled;"),
      startWith("agent/plan/prune/rules.js", "uidChanged", "return undefined;"),
    ],
  },
  {
    name: "missed-keep-marks",
    check: "kept stays",
    flaw: "an agent goes by the newest generation alone, whatever those that it missed had marked or orphaned",
    faults: /cut gRPC|lost deliveries|cut NATS/,
    patches: [startWith("agent/intake/transitions.js", "takeTransition", "return;")],
  },
  {
    name: "pause-allows-creates",
    check: "pause holds",
    flaw: "a pause does not hold creates",
    faults: mild,
    patches: [
      {
        file: "agent/plan/plan.js",
        find: "if (isWrite(decision)",
        put: '$& && decision.next.action !== "create"',
      },
    ],
  },
  {
    name: "once-is-drift",
    check: "once only",
    flaw: "an apply-once object that is gone counts as drift",
    faults: mild,
    patches: [
      startWith("agent/plan/once/apply-once.js", "appliedOnceRule", "if (!item.live) return undefined;"),
    ],
  },
  {
    name: "hook-is-drift",
    check: "hook runs once",
    flaw: "a hook whose Job has vanished is started again",
    faults: mild,
    patches: [startWith("agent/plan/hooks/run-state.js", "stateOf", 'if (live === null) return "pending";')],
  },
  {
    name: "started-is-succeeded",
    check: "hooks keep order",
    flaw: "a generation is applied as soon as its pre-apply hook has started",
    faults: mild,
    patches: [
      startWith(
        "agent/plan/hooks/stages.js",
        "hasFinished",
        'if (runs.some(({ state }) => state === "running")) return true;',
      ),
    ],
  },
  {
    name: "restored-hub-wins",
    check: "never backwards",
    flaw: "whatever a restored hub holds replaces what the agent holds",
    faults: /restored/,
    patches: [
      startWith(
        "shared/work/stamp.js",
        "supersedes",
        "if (write && held && write.epoch !== hubEpoch) return !sameStamp(write, held);",
      ),
    ],
  },
  {
    name: "always-force",
    check: "no takeover",
    flaw: "every conflict is forced",
    faults: mild,
    patches: [startWith("agent/plan/ownership/conflicts.js", "conflictError", "return undefined;")],
  },
  {
    name: "always-ready",
    check: "status is true",
    flaw: "a Deployment is Ready whatever its status",
    faults: mild,
    patches: [
      startWith(
        "agent/health/readiness.js",
        "readiness",
        'if (arguments[0].kind === "Deployment") return readiness({ ...arguments[0], apiVersion: "v1", kind: "ConfigMap", status: {} });',
      ),
    ],
  },
  {
    name: "waves-do-not-wait",
    check: "ready means working",
    flaw: "a wave starts once the one before it is applied",
    faults: mild,
    patches: [{ file: "agent/plan/order/waves.js", find: " || !countsAsReady(decision)", put: "" }],
  },
  {
    name: "ready-without-evidence",
    check: "ready means working",
    flaw: "a work is Ready whatever its objects are",
    faults: mild,
    patches: [{ file: "agent/status/report.js", find: "!countsAsReady(decision)", put: "false" }],
  },
  {
    name: "undo-prunes-last",
    check: "can be undone",
    flaw: "a dropped Service is pruned only once its successor, which needs its port, has applied",
    faults: /node port/,
    patches: [startWith("agent/plan/order/blockers-first.js", "pickFirst", "return new Set();")],
  },
  {
    name: "undo-needs-state",
    check: "can be undone",
    flaw: "an agent that cannot store its state writes nothing, not even what would fix that",
    faults: /shipped webhook/,
    patches: [
      startWith("agent/state/store-first.js", "flushUnlessRefused", "return saver.flush().then(() => true);"),
    ],
  },
  {
    name: "clone-takes-name",
    check: "first keeps the name",
    flaw: "the agent that attached last speaks for the cluster",
    faults: /cloned/,
    patches: [
      startWith("hub/clusters/session-admission.js", "admit", "return { decision: admitted, presence };"),
    ],
  },
  {
    name: "unscrubbed",
    check: "no secret shown",
    flaw: "the API server's errors are not scrubbed",
    faults: /5xx/,
    patches: [{ file: "agent/kube/api-error.js", find: "scrubText(text, objects)", put: "text" }],
  },
  {
    name: "expired-watch-throws",
    check: "no crash",
    flaw: "a watch that expires throws",
    faults: /410/,
    patches: [
      {
        file: "agent/kube/watch.js",
        find: "failure.code !== 410",
        put: "failure.code !== 410 || failure.expired.at",
      },
    ],
  },
];
